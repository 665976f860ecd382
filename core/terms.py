"""The words that every layer shares."""

import re
from enum import StrEnum
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


class Modality(StrEnum):
    FUNDUS = "fundus"
    CT = "ct"
    ULTRASOUND = "ultrasound"

    @property
    def label(self) -> str:
        return "CT" if self is Modality.CT else self.value.capitalize()

    @property
    def noun(self) -> str:
        """One such image, as a sentence names it."""
        return {
            Modality.FUNDUS: "a fundus photograph",
            Modality.CT: "an abdominal CT",
            Modality.ULTRASOUND: "an ultrasound image",
        }[self]


class Status(StrEnum):
    OK = "ok"
    NOT_ASSESSED = "not_assessed"
    REFUSED = "refused"


class Eye(StrEnum):
    LEFT = "left"
    RIGHT = "right"


class View(StrEnum):
    LONGITUDINAL = "longitudinal"
    TRANSVERSE = "transverse"


def bare(text: str) -> str:
    """A name without its case, spaces and punctuation, so that "No_DR" is "no DR". Signs, as in "ER+", stay."""
    return re.sub(r"[\s_.:,()]|-(?!$)", "", text.casefold())
