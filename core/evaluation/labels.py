"""A table of labelled images, as people and spreadsheets save it. Paths in it are relative to the table."""

import copy
import hashlib
import math
import os
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import RefusedError, TriscopeError
from ..fundus.findings import grade_named
from ..intake.files import File, refusing
from ..intake.gather import read_one
from ..intake.scan import Scan
from ..tables import read_table
from ..terms import Array

SPLITS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}


def split_named(text: str) -> str:
    name = unicodedata.normalize("NFKC", text).strip(" .").lower()
    return next((split for split, spellings in SPLITS.items() if name in spellings), name)


def read_mask(path: Path) -> Array:
    """The label image. A palette's indices are the labels."""
    with refusing(f"mask {path}"), Image.open(path) as image:
        return np.array(image if image.mode == "P" else image.convert("L"))


@dataclass(frozen=True, eq=False)
class Row:
    table: Path
    line: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        """Empty where the cell is, or where the table has no such column."""
        return self.cells.get(column, "")

    @property
    def file(self) -> Path:
        return self.path("file")

    @property
    def patient(self) -> str:
        """An image with no patient counts as one of its own."""
        return self["patient"] or self["file"]

    @property
    def split(self) -> str:
        if split_named(self["split"]) not in SPLITS:
            raise self.error("split", "is not train, val or test")
        return split_named(self["split"])

    @property
    def grade(self) -> int:
        if (grade := grade_named(self["grade"])) is None:
            raise self.error("grade", "is not 0, 1, 2, 3 or 4")
        return grade

    def number(self, column: str) -> float:
        """A comma is a decimal mark: no number in these tables reaches a thousand."""
        try:
            value = float(self[column].replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(column, "is not a number")
        return value

    def path(self, column: str) -> Path:
        path = Path(os.path.normpath(self.table.parent / self[column].replace("\\", "/")))
        if not path.is_file():
            raise self.error(column, "is not a file")
        return path

    def scan(self) -> Scan:
        try:
            return read_one([File.at(self.file)])
        except RefusedError as error:
            raise self.error("file", f"cannot be used. {str(error).rstrip('.')}") from error

    def mask(self) -> Array:
        return read_mask(self.path("mask"))

    def error(self, column: str, problem: str) -> TriscopeError:
        if column not in self.cells:
            return TriscopeError(f"{self.table} has no column named {column}.")
        return TriscopeError(f"{self.table}, line {self.line}: the {column} {self[column]!r} {problem}.")


class LabelledSet:
    """The header is the first row with a column named `file`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            content = path.read_bytes()
        except OSError as error:
            raise TriscopeError(f"{path} cannot be read: {error.strerror}.") from error
        lines = read_table(str(path), content, lambda header: "file" in header, "column named file")
        self.rows = [Row(path, line.number, line.cells) for line in lines]
        self.sha256 = hashlib.sha256(content).hexdigest()

    def split(self, name: str) -> list[Row]:
        return [row for row in self.rows if row.split == name]

    def without(self, source: str) -> "LabelledSet":
        """The same set with a source's train and val rows as its only test rows."""
        own = [row for row in self.rows if row["source"].lower() == source.lower()]
        if not own:
            raise TriscopeError(f"{self.path} has no rows whose source is {source}.")
        subset = copy.copy(self)
        subset.rows = [row for row in self.rows if row not in own and row.split != "test"]
        subset.rows += [replace(row, cells={**row.cells, "split": "test"}) for row in own if row.split != "test"]
        subset.sha256 = f"{self.sha256} without {source.lower()}"
        return subset

    def validation_as_training(self, most: int) -> "LabelledSet":
        subset, rows = copy.copy(self), self.split("val")
        subset.rows = [
            replace(row, cells={**row.cells, "split": "train"}) for row in rows[:: -(-len(rows) // most) or 1]
        ]
        return subset

    def beside(self, name: str) -> "LabelledSet | None":
        path = self.path.parent / name
        return LabelledSet(path) if path.is_file() else None

    def check_splits(self) -> None:
        """Training needs train and val rows, and figures mean nothing if a patient is on both sides."""
        splits: dict[str, str] = {}
        for row in self.rows:
            if splits.setdefault(row.patient, row.split) != row.split:
                raise row.error("split", f"is not that of the other images of {row.patient}, {splits[row.patient]}")
        for needed in ("train", "val"):
            if needed not in splits.values():
                raise TriscopeError(f"{self.path} has no rows whose split is {needed}.")
