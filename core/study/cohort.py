"""Patients with the nine features and a known outcome."""

import hashlib
from dataclasses import dataclass

import numpy as np

from ..errors import TriscopeError
from ..terms import Array
from ..ultrasound.examination import Feature, volume_ml

LEAST_PATIENTS, LEAST_OF_EACH, MOST_PATIENTS = 30, 10, 5000
SIMULATED_PATIENTS = 127


@dataclass(frozen=True, eq=False)
class Cohort:
    name: str
    features: tuple[Feature, ...]
    values: Array
    """A row for each patient, and a column for each feature."""
    acute: Array
    simulated: bool = False
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        count, acute = len(self.acute), int(self.acute.sum())
        if count > MOST_PATIENTS:
            raise TriscopeError(f"{self.name} has {count:,} patients, past the limit of {MOST_PATIENTS:,}.")
        if count and acute in (0, count):
            who = "Every" if acute else "No"
            raise TriscopeError(f"{who} patient in {self.name} has acute cholecystitis. A study needs both outcomes.")
        if count < LEAST_PATIENTS or min(acute, count - acute) < LEAST_OF_EACH:
            too_small = (
                f"{self.name} is too small: {acute} patients with acute cholecystitis and {count - acute} without. "
                f"A study needs {LEAST_PATIENTS}, with at least {LEAST_OF_EACH} of each."
            )
            raise TriscopeError(" ".join([too_small, *self.notes]))

    @property
    def sha256(self) -> str:
        return hashlib.sha256(np.column_stack([self.values, self.acute]).astype("<f8").tobytes()).hexdigest()

    def __str__(self) -> str:
        marked = " They are simulated, and the figures say nothing about real patients." * self.simulated
        return f"{self.name}: {len(self.acute)} patients, {self.acute.sum()} with acute cholecystitis.{marked}"

    def column(self, feature: Feature) -> Array:
        return self.values[:, self.features.index(feature)]


def eccentricity(long_axis: Array, short_axis: Array) -> Array:
    return np.asarray(np.sqrt(1 - np.square(short_axis / long_axis)))


def simulated() -> Cohort:
    """Invented patients, for trying the study. Their sizes are plausible, and come from no data."""
    random = np.random.default_rng(0)
    acute = random.random(SIMULATED_PATIENTS) < 0.45
    size = random.normal(0, 0.2, SIMULATED_PATIENTS) + 0.36 * acute
    length, width, across, depth = (
        usual_mm * np.exp(share * size + random.normal(0, 0.07, SIMULATED_PATIENTS))
        for usual_mm, share in ((68, 0.65), (27, 1), (31, 0.9), (26, 1))
    )
    across, depth = np.maximum(across, depth), np.minimum(across, depth)
    columns = [
        column
        for long_axis, short_axis in ((length, width), (across, depth))
        for column in (long_axis, short_axis, 0.76 * long_axis * short_axis, eccentricity(long_axis, short_axis))
    ]
    values = np.column_stack([*columns, np.vectorize(volume_ml)(length, across, depth)]).round(2)
    return Cohort("Simulated cohort", tuple(Feature), values, acute, simulated=True)
