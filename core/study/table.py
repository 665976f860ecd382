"""A cohort from a table, whatever its columns are called and whichever units they state."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import TriscopeError
from ..tables import Line, read_table
from ..terms import Array, View
from ..ultrasound.examination import Feature, volume_ml
from .cohort import MOST_PATIENTS, Cohort, eccentricity

OUTCOME, PATIENT, SIMULATED = "outcome", "patient", "simulated"
OTHER_NAMES = {
    OUTCOME: {"outcome", "cholecystitis", "acute cholecystitis", "acute", "diagnosis", "label", "class"},
    PATIENT: {"patient", "patient id", "id", "mrn"},
    SIMULATED: {"simulated"},
}
AXES = (Feature.LONGITUDINAL_LONG, Feature.LONGITUDINAL_SHORT, Feature.TRANSVERSE_LONG, Feature.TRANSVERSE_SHORT)
# For each of our units: what a column may state, and the factor to ours.
UNITS: dict[str, dict[str, float]] = {
    "mm": {"mm": 1, "cm": 10},
    "mm²": {"mm2": 1, "cm2": 100},
    "mL": {"ml": 1, "cc": 1, "cm3": 1, "mm3": 0.001},
}
STATED = {unit for factors in UNITS.values() for unit in factors}
YES = {"1", "1.0", "yes", "y", "true", "positive", "acute", "cholecystitis", "acute cholecystitis"}
NO = {"0", "0.0", "no", "n", "false", "negative", "normal", "control", "no cholecystitis", "not acute"}
BLANK = {"", "na", "n/a", "nan", "null", "none", "-", "?", "unknown", "#n/a"}
AXIS_RANGE_MM, LEAST_MEDIAN_MM = (3, 250), 10


@dataclass(frozen=True)
class _Column:
    header: str
    factor: float = 1
    unit: str = ""


def from_table(name: str, content: bytes) -> Cohort:
    """Eccentricities and the volume are computed where the table has none. Areas are used if it has them."""
    wanted = f"row of column names with an outcome and the axes, such as {AXES[0]}"
    lines = read_table(name, content, lambda header: {OUTCOME, *AXES} & set(map(_role, header)) > {OUTCOME}, wanted)
    if not 0 < len(lines) <= MOST_PATIENTS:
        raise TriscopeError(f"{name} has {len(lines):,} rows. A study takes from 30 to {MOST_PATIENTS:,}.")
    columns = _columns(name, list(lines[0].cells))
    given = [feature for feature in Feature if feature in columns]

    def cell(line: Line, role: str) -> str:
        return " ".join(line.cells[columns[role].header].lower().split()) if role in columns else ""

    for role in (OUTCOME, *given):
        if all(cell(line, role) in BLANK for line in lines):
            raise TriscopeError(f"{name}: the column {columns[role].header} is empty. Fill it in, or remove it.")
    whole = [line for line in lines if all(cell(line, role) not in BLANK for role in (OUTCOME, *given))]
    gaps = sorted({line.number for line in lines} - {line.number for line in whole})
    notes = [f"Left out for a missing value: line{'s' * (len(gaps) > 1)} {', '.join(map(str, gaps))}."] * bool(gaps)
    if twice := [who for who, count in Counter(cell(line, PATIENT) for line in whole).items() if who and count > 1]:
        raise TriscopeError(f"{name} has the patient {twice[0]} twice. A study needs one row for each patient.")
    for line in whole:
        if cell(line, OUTCOME) not in YES | NO:
            raise TriscopeError(f"{name}, line {line.number}: the outcome {cell(line, OUTCOME)!r} is not yes or no.")

    mark = _decimal_mark(
        [_plain(cell(line, feature)).removesuffix(columns[feature].unit) for line in whole for feature in given]
    )
    values = {feature: np.array([_number(name, line, columns[feature], mark) for line in whole]) for feature in given}
    values = _completed(name, whole, values) if whole else values
    features = tuple(feature for feature in Feature if feature in values)
    return Cohort(
        name,
        features,
        np.column_stack([values[feature] for feature in features]).round(6),
        np.array([cell(line, OUTCOME) in YES for line in whole], bool),
        simulated=any(cell(line, SIMULATED) in YES for line in lines),
        notes=tuple(notes),
    )


def as_csv(cohort: Cohort) -> str:
    """A simulated cohort says so in every row, so that it stays simulated when it comes back."""
    text = io.StringIO()
    table, marked = csv.writer(text), cohort.simulated
    table.writerow([*cohort.features, OUTCOME, *[SIMULATED] * marked])
    for values, acute in zip(cohort.values.tolist(), cohort.acute, strict=True):
        table.writerow([*values, "yes" if acute else "no", *["yes"] * marked])
    return text.getvalue()


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("^", "")


def _words(header: str) -> list[str]:
    return re.findall(r"[a-z]+\d?", _plain(header))


def _role(header: str) -> str | None:
    words = [word for word in _words(header) if word not in STATED]
    for role, names in OTHER_NAMES.items():
        if " ".join(word for word in words if word not in ("yes", "no")) in names:
            return role
    joined = "".join(words).replace("gallbladder", "").replace("view", "").replace("axis", "")
    for other, ours in (("sagittal", "longitudinal"), ("major", "long"), ("minor", "short")):
        joined = joined.replace(other, ours)
    for feature in Feature:
        first, *rest = [word for word in feature.label.lower().split() if word != "axis"]
        if joined in (first + "".join(rest), "".join(rest) + first):
            return feature
    return None


def _columns(name: str, headers: Sequence[str]) -> dict[str, _Column]:
    columns: dict[str, _Column] = {}
    for header in headers:
        if (role := _role(header)) is None:
            continue
        if role in columns:
            raise TriscopeError(f"{name} has two columns for the {role}: {columns[role].header} and {header}.")
        factors = UNITS.get(role.unit, {}) if isinstance(role, Feature) else {}
        unit = next((word for word in _words(header) if word in STATED), None)
        if unit and unit not in factors:
            raise TriscopeError(f"{name}: {unit} is not a unit for the column {header}.")
        columns[role] = _Column(header, factors[unit] if unit else 1, unit or next(iter(factors), ""))
    if missing := [feature.value for feature in AXES if feature not in columns]:
        raise TriscopeError(f"{name} lacks these columns: {', '.join(missing)}.")
    return columns


def _decimal_mark(cells: Sequence[str]) -> str | None:
    """The one mark that the table's numbers show to be decimal. In 1,234 and 1.234 it could be either."""
    last = (re.search(r"([.,])\d*(\D*)$", cell) for cell in cells if not _is_ambiguous(cell))
    marks = {found[1] for found in last if found}
    return marks.pop() if len(marks) == 1 else None


def _is_ambiguous(cell: str) -> bool:
    return bool(re.match(r"\+?[1-9]\d{0,2}[.,]\d{3}(?![\d.,e])", cell))


def _number(name: str, line: Line, column: _Column, mark: str | None) -> float:
    cell = line.cells[column.header]
    where, digits = (
        f"{name}, line {line.number}: the {column.header} {cell!r}",
        re.sub(r"[\s'’]", "", _plain(cell)).removesuffix(column.unit),
    )
    if mark is None and _is_ambiguous(digits):
        raise TriscopeError(f"{where} could have a decimal or a thousands mark. Use one decimal mark, and no other.")
    own = mark or next((each for each in reversed(digits) if each in ".,"), ".")
    try:
        value = float(digits.replace("," if own == "." else ".", "").replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise TriscopeError(f"{where} is not a number from 0 up, in the column's unit.")
    return value * column.factor


def _completed(name: str, lines: Sequence[Line], values: dict[Feature, Array]) -> dict[Feature, Array]:
    """A wrong unit would give a classifier that misreads every measured case, so sizes must fit each other."""

    def check(feature: Feature, fits: Array, problem: str) -> None:
        if not fits.all():
            index = int(fits.argmin())
            found = f"{feature.label.lower()} of {values[feature][index]:g} {feature.unit}".strip()
            raise TriscopeError(f"{name}, line {lines[index].number}: a {found} {problem}")

    low, high = AXIS_RANGE_MM
    other_unit = "If the column is in another unit, put that in its name."
    for feature in AXES:
        plausible = (low <= values[feature]) & (values[feature] <= high)
        check(feature, plausible & (np.median(values[feature]) >= LEAST_MEDIAN_MM), f"is not plausible. {other_unit}")
    axes = (values[each] for each in (Feature.LONGITUDINAL_LONG, Feature.TRANSVERSE_LONG, Feature.TRANSVERSE_SHORT))
    expected = {Feature.VOLUME: np.vectorize(volume_ml)(*axes)}
    computed = dict(expected)
    for view in View:
        long_axis, short_axis, area, shape = (feature for feature in Feature if feature.startswith(view))
        check(short_axis, values[short_axis] <= values[long_axis], "is longer than the long axis.")
        expected[area] = math.pi / 4 * values[long_axis] * values[short_axis]
        computed[shape] = eccentricity(values[long_axis], values[short_axis])
        if shape in values:
            check(shape, values[shape] <= 1, "is above 1.")
    for feature in expected.keys() & values.keys():
        ratio = values[feature] / expected[feature]
        check(feature, (ratio > 1 / 3) & (ratio < 3), f"does not fit the axes. {other_unit}")
    return computed | values
