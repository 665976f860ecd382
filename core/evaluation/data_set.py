"""Labelled images, whatever layout they came in."""

from collections import Counter, defaultdict
from typing import NamedTuple

from pydantic import Field

from ..assessment import Value
from ..errors import TriscopeError
from ..geometry import Box, Outline
from .labels import split_named

MOST_EXAMPLES = 200_000
MOST_GROUPS = 50
NAMED = 5


class Problem(NamedTuple):
    """Something that was left out, and why."""

    where: str
    reason: str


class Example(Value):
    """One image with what is true of it. A model's task decides which truth is used."""

    file: str
    """Relative to the set's folder."""
    patient: str = ""
    split: str = ""
    label: str = ""
    mask: str = ""
    outline: Outline | None = None
    boxes: tuple[tuple[str, Box], ...] | None = None
    size: tuple[float, float] | None = None
    """The width and height in the boxes' units, where these are not the image's pixels."""
    unsure: tuple[str, ...] = ()
    """Classes of box that are not scored on this image."""
    mm_per_pixel: float | None = None
    series: str = ""
    slice: float = 0
    slice_mm: float | None = None
    case_id: str = ""
    """For a case of this site, whose `file` is only a name and whose `slice` is the frame."""
    columns: dict[str, str] = Field(default_factory=dict)

    @property
    def owner(self) -> str:
        """An image with no patient counts as one of its own."""
        return self.patient or self.series or self.file


class DataSet(Value):
    name: str
    folder: str
    examples: tuple[Example, ...]
    label_column: str = ""
    problems: tuple[Problem, ...] = ()
    warnings: tuple[str, ...] = ()

    def checked(self) -> "DataSet":
        """With the warnings that follow from its examples."""
        if not self.examples:
            causes = "".join(f" {each.where}: {each.reason}" for each in self.problems[:NAMED])
            raise TriscopeError(f"{self.name} holds no usable image.{causes}")
        check_count(self.name, len(self.examples))
        splits = defaultdict(set)
        for example in self.examples:
            splits[example.owner].add(example.split)
        leaked = [patient for patient, own in splits.items() if len(own - {""}) > 1]
        repeated = [file for file, times in Counter(each.file for each in self.examples).items() if times > 1]
        warnings = [
            *[f"Patients in more than one split: {some(leaked)}."] * bool(leaked),
            *[f"Files that are listed more than once, and count each time: {some(repeated)}."] * bool(repeated),
        ]
        if not any(each.patient for each in self.examples):
            warnings.append("No patients are named, so the intervals take each image as a patient of its own.")
        return self.model_copy(update={"warnings": (*self.warnings, *warnings)})

    @property
    def splits(self) -> list[str]:
        return sorted({each.split for each in self.examples} - {""})

    def only(self, split: str) -> "DataSet":
        chosen = tuple(each for each in self.examples if each.split == split_named(split))
        if not chosen:
            known = f"There are: {', '.join(self.splits)}." if self.splits else "It names no splits."
            raise TriscopeError(f"{self.name} has no usable image in the split {split!r}. {known}")
        # A problem's place starts with its split, where it has one.
        others = tuple(f"{each}: " for each in self.splits if each != split_named(split))
        problems = tuple(each for each in self.problems if not each.where.startswith(others))
        return self.model_copy(
            update={"name": f"{self.name}, {split_named(split)}", "examples": chosen, "problems": problems}
        )

    def values(self, column: str) -> list[str]:
        if column in ("patient", "split"):
            return [getattr(each, column) for each in self.examples]
        return [each.columns.get(column, "") for each in self.examples]

    @property
    def column_names(self) -> list[str]:
        """Those that can make subgroups."""
        names = dict.fromkeys(name for example in self.examples for name in example.columns)
        return [*names, *(name for name in ("split", "patient") if any(self.values(name)))]


def check_count(name: str, count: int) -> None:
    if count > MOST_EXAMPLES:
        raise TriscopeError(f"{name} has {count:,} images. The limit is {MOST_EXAMPLES:,}.")


def some(names: list[str]) -> str:
    return ", ".join(names[:NAMED]) + (f" and {len(names) - NAMED:,} more" if len(names) > NAMED else "")
