"""A labels table: one row an image."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...assessment import square_pixels
from ...ct.findings import ANY_STONE
from ...errors import TriscopeError
from ...geometry import Box
from ...tables import read_table
from ...terms import bare
from ..ct_truth import stone_box
from ..data_set import DataSet, Example, Problem, check_count
from ..labels import LabelledSet, Row, split_named
from .tree import NotFoundError, Tree

# For each role, its sure names, and then others that serve when there is just one of them.
ROLES = {
    "file": ("file", "filename|filepath|path|image|imagename|imagepath|imageid|imagefile|idcode|picture|photo"),
    "label": (
        "grade|label",
        "class|category|diagnosis|level|target|truth|(dr|retinopathy|icdr)(grade|level)?|referable",
    ),
    "mask": ("mask", "mask(file|path|name)|segmentation"),
    "patient": ("patient", "patientid|subject(id)?|participant(id)?"),
    "split": ("split", "set|subset|partition"),
}
NUMBERS = ("mm_per_pixel", "slice", "slice_mm")


class UnclearColumnsError(TriscopeError):
    """The user has to say which column is which."""

    def __init__(self, name: str, role: str, columns: Sequence[str]) -> None:
        super().__init__(f"In {name} it is not clear which column holds the {role}. There are: {', '.join(columns)}.")
        self.role, self.columns = role, list(columns)


def read_labels(path: Path, tree: Tree, chosen: Mapping[str, str]) -> DataSet:
    """`chosen` gives the column for some of the `ROLES`. An empty name says that there is none."""
    chosen = {role: "_".join(name.lower().split()) for role, name in chosen.items()}
    content = path.read_bytes()

    def is_header(names: Sequence[str]) -> bool:
        return chosen["file"] in names if "file" in chosen else bool(_candidates("file", names))

    try:
        lines = read_table(path.name, content, is_header, f"column named {chosen.get('file', 'file')}")
    except TriscopeError:
        # Either this fails for the same cause, or the header only lacks a known name.
        others = read_table(path.name, content, lambda names: sum(map(bool, names)) > 1, "row of column names")
        if not others or is_header(list(others[0].cells)):
            raise
        raise UnclearColumnsError(path.name, "file", list(filter(None, others[0].cells))) from None
    if not lines:
        raise TriscopeError(f"{path.name} has no rows under its header.")
    check_count(path.name, len(lines))
    roles = _roles(path.name, list(filter(None, lines[0].cells)), chosen)
    stones, unsure = _stones(path, tree)
    examples, problems = [], []
    for line in lines:
        cells = {role: line.cells[column] if column else "" for role, column in roles.items()}
        row, split = Row(Path(path.name), line.number, line.cells), split_named(cells["split"])
        where = f"{split}: " * bool(split) + f"line {line.number}, {cells['file']}"
        try:
            file = tree.find(cells["file"])
            numbers = {name: row.number(name) for name in NUMBERS if row[name]}
            square_pixels(numbers.get("mm_per_pixel", 1))
            examples.append(
                Example(
                    file=file,
                    patient=cells["patient"],
                    split=split,
                    label=cells["label"],
                    mask=_mask(tree, cells["mask"]),
                    boxes=tuple(stones[file]) if stones else None,
                    unsure=(ANY_STONE,) * (file in unsure),
                    series=f"{cells['patient']} {row['series']}".strip() if row["slice"] else "",
                    columns={
                        name: text for name, text in line.cells.items() if name and text and name not in roles.values()
                    },
                    **numbers,
                )
            )
        except TriscopeError as error:
            problems.append(Problem(where, str(error)))
    name = f"{path.absolute().parent.name}/{path.name}"
    return DataSet(
        name=name, folder=str(tree.folder), examples=examples, problems=problems, label_column=roles["label"]
    )


def _candidates(role: str, names: Sequence[str]) -> list[str]:
    found = ([name for name in names if re.fullmatch(spellings, bare(name))] for spellings in ROLES[role])
    return next(filter(None, found), [])


def _roles(name: str, columns: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    roles = {}
    for role in ROLES:
        options = (
            [chosen[role]]
            if role in chosen
            else _candidates(role, [each for each in columns if each not in chosen.values()])
        )
        if len(options) > 1 or not set(options) <= {*columns, ""}:
            raise UnclearColumnsError(name, role, columns)
        roles[role] = options[0] if options else ""
    if not roles["label"] and not roles["mask"]:
        raise UnclearColumnsError(name, "label", columns)
    return roles


def _mask(tree: Tree, name: str) -> str:
    try:
        return tree.find(name) if name else ""
    except NotFoundError as error:
        raise NotFoundError(f"Its mask {name} is not found. {error}") from error


def _stones(path: Path, tree: Tree) -> tuple[dict[str, list[tuple[str, Box]]], set[str]]:
    """The boxes of a `stones.csv` beside the table, and the files on which it is unsure."""
    boxes, unsure, beside = defaultdict(list), set(), path.with_name("stones.csv")
    for row in LabelledSet(beside).rows if beside.is_file() and beside != path else ():
        try:
            file = tree.find(row["file"])
        except NotFoundError:
            # The table's own row for that file is listed as missing.
            continue
        boxes[file].append((ANY_STONE, stone_box(row)))
        if row["confidence"].lower() == "possible":
            unsure.add(file)
    return boxes, unsure
