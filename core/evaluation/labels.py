"""A table of labelled images, as people and spreadsheets save it. Paths in it are relative to the table."""

import copy
import csv
import hashlib
import io
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import RefusedError, TriscopeError
from ..intake.files import File, refusing
from ..intake.gather import read_one
from ..intake.scan import Scan
from ..terms import Array

SEPARATORS = ",;\t|"
SPLITS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}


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
        for split, spellings in SPLITS.items():
            if self["split"].lower() in spellings:
                return split
        raise self.error("split", "is not train, val or test")

    @property
    def grade(self) -> int:
        if self.number("grade") not in range(5):
            raise self.error("grade", "is not 0, 1, 2, 3 or 4")
        return int(self.number("grade"))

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
        """The label image. A palette's indices are the labels."""
        path = self.path("mask")
        with refusing(f"mask {path}"), Image.open(path) as image:
            return np.array(image if image.mode == "P" else image.convert("L"))

    def error(self, column: str, problem: str) -> TriscopeError:
        if column not in self.cells:
            return TriscopeError(f"{self.table} has no column named {column}.")
        return TriscopeError(f"{self.table}, line {self.line}: the {column} {self[column]!r} {problem}.")


class LabelledSet:
    """The header is the first row with a column named `file`. Titles above it and empty rows are passed over."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            content = path.read_bytes()
            text = content.decode("utf-8-sig")
            self.rows = _rows(path, text)
        except OSError as error:
            raise TriscopeError(f"{path} cannot be read: {error.strerror}.") from error
        except (UnicodeDecodeError, csv.Error) as error:
            raise TriscopeError(f"{path} is not a CSV file in UTF-8. Save it as CSV UTF-8.") from error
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


def _rows(path: Path, text: str) -> list[Row]:
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        headers = [[cell.lower().replace(" ", "_") for cell in cells] for _, cells in lines]
        start = next((index for index, header in enumerate(headers) if "file" in header), None)
        if start is None:
            continue
        header = headers[start]
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise TriscopeError(f"{path} has two columns named {twice[0]}.")
        rows = []
        for (line, cells), as_header in zip(lines[start + 1 :], headers[start + 1 :], strict=True):
            if any(cells[len(header) :]):
                raise TriscopeError(f"{path}, line {line}: there are more cells than the header has columns.")
            if any(cells) and as_header != header:
                rows.append(Row(path, line, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))))
        return rows
    raise TriscopeError(f"{path} has no column named file.")
