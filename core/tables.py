"""A table as people and spreadsheets save it: CSV with any usual separator, or Excel."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from .errors import TriscopeError

SEPARATORS = ",;\t|"
MOST_BYTES = 64_000_000
Grid = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Line:
    number: int
    cells: Mapping[str, str]
    """By the column's name, in lower case and with underscores for spaces."""


def read_table(name: str, content: bytes, is_header: Callable[[Sequence[str]], bool], wanted: str) -> list[Line]:
    """The lines under the first row that `is_header` accepts. Titles above it, and empty rows, are passed over.

    `wanted` says what such a row has, for the message when there is none.
    """
    if len(content) > MOST_BYTES:
        raise TriscopeError(f"{name} is past the limit of {MOST_BYTES // 1_000_000} MB for a table.")
    for grid in _sheets(name, content) if zipfile.is_zipfile(io.BytesIO(content)) else _separated(name, content):
        names = [["_".join(cell.lower().split()) for cell in cells] for _, cells in grid]
        start = next((index for index, header in enumerate(names) if is_header(header)), None)
        if start is None:
            continue
        header = names[start]
        if twice := [each for each in header if each and header.count(each) > 1]:
            raise TriscopeError(f"{name} has two columns named {twice[0]}.")
        lines = []
        for (number, cells), as_header in zip(grid[start + 1 :], names[start + 1 :], strict=True):
            if any(cells[len(header) :]):
                raise TriscopeError(f"{name}, line {number}: there are more cells than the header has columns.")
            if any(cells) and as_header != header:
                lines.append(Line(number, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))))
        return lines
    raise TriscopeError(f"{name} has no {wanted}.")


def as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def safe(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n")) else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(safe, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _separated(name: str, content: bytes) -> Iterator[Grid]:
    try:
        text = content.decode("utf-8-sig")
        for separator in SEPARATORS:
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
            yield [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except (UnicodeDecodeError, csv.Error) as error:
        raise TriscopeError(f"{name} is neither CSV in UTF-8 nor .xlsx. Save it as CSV UTF-8, or as .xlsx.") from error


def _sheets(name: str, content: bytes) -> Iterator[Grid]:
    from openpyxl import load_workbook

    def text(value: object) -> str:
        # Six decimals, so that no reader takes the point for a thousands mark.
        if isinstance(value, float):
            return str(int(value)) if value.is_integer() else f"{value:f}"
        return "" if value is None else str(value).strip()

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(each.file_size for each in archive.infolist()) > MOST_BYTES:
                raise TriscopeError(f"{name} unpacks past the limit of {MOST_BYTES // 1_000_000} MB for a table.")
        for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True):
            # Some programs write a wrong size, which would cut the sheet short.
            sheet.reset_dimensions()
            yield [(number, list(map(text, row))) for number, row in enumerate(sheet.iter_rows(values_only=True), 1)]
    except TriscopeError:
        raise
    except Exception as error:
        raise TriscopeError(f"{name} is not a readable Excel workbook. Save it as .xlsx, or as CSV UTF-8.") from error
