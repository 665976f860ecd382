"""A gallbladder examination: a longitudinal and a transverse view, what the clinician knows, and what follows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from pydantic import Field

from ..assessment import Value
from ..terms import View
from .findings import UltrasoundFindings


class Feature(StrEnum):
    """The value is the column's name in a cohort."""

    LONGITUDINAL_LONG = "longitudinal_long_axis_mm"
    LONGITUDINAL_SHORT = "longitudinal_short_axis_mm"
    LONGITUDINAL_AREA = "longitudinal_area_mm2"
    LONGITUDINAL_ECCENTRICITY = "longitudinal_eccentricity"
    TRANSVERSE_LONG = "transverse_long_axis_mm"
    TRANSVERSE_SHORT = "transverse_short_axis_mm"
    TRANSVERSE_AREA = "transverse_area_mm2"
    TRANSVERSE_ECCENTRICITY = "transverse_eccentricity"
    VOLUME = "volume_ml"

    @property
    def unit(self) -> str:
        return {"mm": "mm", "mm2": "mm²", "ml": "mL"}.get(self.value.rpartition("_")[2], "")

    @property
    def label(self) -> str:
        return (self.value.rpartition("_")[0] if self.unit else self.value).replace("_", " ").capitalize()


class Sign(StrEnum):
    MURPHY = "murphy"
    RIGHT_UPPER_QUADRANT = "right_upper_quadrant"
    FEVER = "fever"
    CRP = "crp"
    WHITE_COUNT = "white_count"
    WALL = "wall"
    LONG_AXIS = "long_axis"
    SHORT_AXIS = "short_axis"
    IMPACTED_STONE = "impacted_stone"
    DEBRIS = "debris"
    FLUID = "fluid"


TOKYO: dict[str, dict[Sign, str]] = {
    "A. Local signs": {
        Sign.MURPHY: "Murphy's sign",
        Sign.RIGHT_UPPER_QUADRANT: "Right upper quadrant mass, pain or tenderness",
    },
    "B. Systemic signs": {Sign.FEVER: "Fever", Sign.CRP: "Raised CRP", Sign.WHITE_COUNT: "Raised white count"},
    "C. Imaging": {
        Sign.WALL: "Wall from 4 mm",
        Sign.LONG_AXIS: "Long axis from 8 cm",
        Sign.SHORT_AXIS: "Short axis from 4 cm",
        Sign.IMPACTED_STONE: "Impacted stone",
        Sign.DEBRIS: "Debris",
        Sign.FLUID: "Fluid around the gallbladder",
    },
}


class Checklist(Value):
    """What the clinician has recorded. None, or a sign that is not listed, is unknown."""

    signs: dict[Sign, bool] = Field(default_factory=dict)
    fasted: bool | None = None
    cholecystitis: bool | None = None
    """The confirmed outcome, for a study. It plays no part in the assessment."""


class Tokyo(StrEnum):
    DEFINITE = "definite"
    SUSPECTED = "suspected"
    OPEN = "open"
    NOT_MET = "not_met"

    @property
    def label(self) -> str:
        names = {Tokyo.OPEN: "cannot tell yet", Tokyo.NOT_MET: "criteria not met"}
        return names.get(self, f"{self} acute cholecystitis")


def tokyo(signs: Mapping[Sign, bool]) -> Tokyo:
    """A and B are suspected, and with C definite. A group is absent only when each of its signs is known to be."""
    local, systemic, imaging = ([signs.get(sign) for sign in group] for group in TOKYO.values())
    if any(local) and any(systemic):
        return Tokyo.DEFINITE if any(imaging) else Tokyo.SUSPECTED
    return Tokyo.NOT_MET if {False} in (set(local), set(systemic)) else Tokyo.OPEN


def volume_ml(length_mm: float, width_mm: float, depth_mm: float) -> float:
    return math.pi / 6 * length_mm * width_mm * depth_mm / 1000


@dataclass(frozen=True)
class Examination:
    views: dict[View | None, UltrasoundFindings]
    """Of each view, the last one that was outlined. None stands for a view that nobody named."""

    @classmethod
    def of(cls, found: Sequence[UltrasoundFindings]) -> "Examination":
        return cls({each.view: each for each in found if each.outline})

    @property
    def features(self) -> dict[Feature, float]:
        """Those that the views and their scales give."""
        values = {}
        for view in View:
            for name in ("long_axis_mm", "short_axis_mm", "area_mm2", "eccentricity"):
                if (value := getattr(self.views.get(view), name, None)) is not None:
                    values[Feature(f"{view}_{name}")] = value
        axes = [
            values.get(each) for each in (Feature.LONGITUDINAL_LONG, Feature.TRANSVERSE_LONG, Feature.TRANSVERSE_SHORT)
        ]
        return values | ({} if None in axes else {Feature.VOLUME: round(volume_ml(*filter(None, axes)), 2)})

    def is_lower_bound(self, feature: Feature) -> bool:
        views = [view for view in View if feature is Feature.VOLUME or feature.startswith(view)]
        return any(view in self.views and self.views[view].runs_off_sector for view in views)

    @property
    def distended(self) -> bool | None:
        """The widest view decides. One that is cut off or has no scale could be the widest."""
        answers = [each.distended for each in self.views.values()]
        return True if any(answers) else False if set(answers) == {False} else None

    @property
    def is_whole(self) -> bool:
        return len(self.features) == len(Feature) and not self.is_lower_bound(Feature.VOLUME)
