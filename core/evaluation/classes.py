"""The classes on which a model's answers and a data set's labels can be compared."""

from collections.abc import Collection
from enum import StrEnum
from functools import cached_property

from ..assessment import Value
from ..ct.findings import ANY_STONE, Label, label_named
from ..errors import TriscopeError
from ..fundus.findings import FIRST_REFERABLE, GRADES, grade_named
from ..runtime.manifest import Manifest, Task
from ..terms import bare
from .ct_truth import ORGANS
from .data_set import DataSet, some

GRADE_LABELS = tuple(map(str, range(len(GRADES))))
REFERABLE, HEALTH = ("not referable", "referable"), ("healthy", "unhealthy")
FIRST_POSITIVE = {REFERABLE: FIRST_REFERABLE, HEALTH: 1}
SPELLINGS = {
    REFERABLE: ({"notreferable", "nonreferable", "nrdr"}, {"referable", "rdr"}),
    HEALTH: ({"healthy", "normal", "nodr"}, {"unhealthy", "abnormal", "dr"}),
}
NO_AND_YES = ({"0", "00", "no", "n", "false"}, {"1", "10", "yes", "y", "true"})
GALLBLADDER = Label.GALLBLADDER.value


class Kind(StrEnum):
    CLASSES = "classes"
    BOXES = "boxes"
    OUTLINES = "outlines"


class Classes(Value):
    kind: Kind
    labels: tuple[str, ...]
    """For boxes and outlines, an empty label also stands for nothing there."""
    meanings: dict[str, str]
    """The label that each of the data set's own stands for. An odd one has no entry."""

    @cached_property
    def of_grade(self) -> tuple[int, ...]:
        first = FIRST_POSITIVE.get(self.labels) if len(self.labels) == 2 else None
        return tuple(grade if first is None else int(grade >= first) for grade in range(len(GRADES)))

    @property
    def positive(self) -> tuple[str, tuple[int, ...]] | None:
        """The name and the classes of the yes-or-no question, where there is an obvious one."""
        if self.labels == GRADE_LABELS:
            return "referable", tuple(range(FIRST_REFERABLE, len(GRADES)))
        return (self.labels[1], (1,)) if self.kind is Kind.CLASSES and len(self.labels) == 2 else None

    def of_box(self, name: str) -> str | None:
        label = label_named(name)
        label = ANY_STONE if label and label.endswith(ANY_STONE) and ANY_STONE in self.labels else label
        return label if label in self.labels else None


def classes_for(manifest: Manifest, data: DataSet) -> Classes:
    """Raises an error that names the cause if the set has no truth for this model."""
    if manifest.task is Task.SEGMENT:
        if not any(each.mask or each.outline is not None for each in data.examples):
            raise TriscopeError(f"{manifest.id} draws outlines, and {data.name} has no masks.")
        return Classes(kind=Kind.OUTLINES, labels=(GALLBLADDER,), meanings={})
    if manifest.task is Task.DETECT:
        return _of_boxes(manifest, data)
    texts = {each.label for each in data.examples} - {""}
    if manifest.task is Task.LABEL:
        labels = manifest.labels
        labels = next((each for each in SPELLINGS if _are(labels, each)), labels)
    else:
        coarse = [
            each for each, (_, yes) in SPELLINGS.items() if yes & {bare(text) for text in (*texts, data.label_column)}
        ]
        # A column named "DR" may hold grades as well as yes and no.
        coarse = [each for each in coarse if not any((grade_named(text) or 0) > 1 for text in texts)]
        labels = HEALTH if manifest.task is Task.TREE else coarse[0] if coarse else GRADE_LABELS
    meanings = {
        text: labels[index] for text in texts if (index := _index(text, labels, texts, data.label_column)) is not None
    }
    if not meanings:
        has = f"has {some(sorted(texts))}" if texts else "has none"
        raise TriscopeError(f"{manifest.id} gives the labels {some(list(labels))}, and {data.name} {has}.")
    return Classes(kind=Kind.CLASSES, labels=labels, meanings=meanings)


def _are(labels: tuple[str, ...], coarse: tuple[str, str]) -> bool:
    return len(labels) == 2 and all(
        bare(label) in names for label, names in zip(labels, SPELLINGS[coarse], strict=True)
    )


def _index(text: str, labels: tuple[str, ...], texts: Collection[str], column: str) -> int | None:
    spellings = SPELLINGS.get(labels) if len(labels) == 2 else None
    if not spellings and labels != GRADE_LABELS:
        names = list(map(bare, labels))
        numbered = not any(name.isdigit() for name in names)
        names = list(map(str, range(len(labels)))) if numbered and text.isdigit() else names
        return names.index(bare(text)) if bare(text) in names else None
    yes_or_no = all(bare(each) in NO_AND_YES[0] | NO_AND_YES[1] for each in texts)
    if spellings:
        asked = bare(column) in spellings[1] and not any((grade_named(each) or 0) > 1 for each in texts)
        for index, known in enumerate(spellings):
            if bare(text) in known | (NO_AND_YES[index] if asked else set()):
                return index
    if yes_or_no and len(texts) > 1 and not any(word in column for word in ("grade", "level")):
        raise TriscopeError(
            f"The labels {some(sorted(texts))} could be grades, or no and yes. "
            "Name the column grade or referable, or use labels such as mild and referable."
        )
    grade = grade_named(text)
    return grade if grade is None or not spellings else int(grade >= FIRST_POSITIVE[labels[0], labels[1]])


def _of_boxes(manifest: Manifest, data: DataSet) -> Classes:
    """The classes that the set has any box of: it says nothing about others."""
    texts = {name for each in data.examples for name, _ in each.boxes or ()}
    texts |= set(ORGANS) if any(each.mask for each in data.examples) else set()
    names = {label_named(text) for text in texts}
    if ANY_STONE in names or (
        Label.MUDDY_STONE not in manifest.labels and any(Label(each).is_stone for each in names if each)
    ):
        names = {ANY_STONE, *(each for each in names if each and not each.endswith(ANY_STONE))}
    classes = Classes(
        kind=Kind.BOXES, labels=[each for each in (*map(str, Label), ANY_STONE) if each in names], meanings={}
    )
    if not classes.labels:
        has = f"has boxes of {some(sorted(texts))}" if texts else "has neither boxes nor masks"
        raise TriscopeError(f"{manifest.id} finds {', '.join(manifest.labels)}, and {data.name} {has}.")
    return classes.model_copy(update={"meanings": {text: label for text in texts if (label := classes.of_box(text))}})
