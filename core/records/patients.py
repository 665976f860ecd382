"""A patient, and the check that a scan is theirs."""

import unicodedata
from dataclasses import asdict
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, StringConstraints, ValidationError

from ..assessment import Value
from ..errors import TriscopeError
from ..intake.scan import Identity

NO_CONTROLS = r"^[^\x00-\x1f\x7f]*$"
SEXES = ("female", "male", "other")


class Patient(Value):
    model_config = ConfigDict(from_attributes=True, str_strip_whitespace=True)
    patient_id: Annotated[str, StringConstraints(min_length=1, max_length=64, pattern=NO_CONTROLS)]
    name: Annotated[str, StringConstraints(max_length=200, pattern=NO_CONTROLS)] = ""
    birth_date: date | None = None
    sex: Literal["female", "male", "other"] | None = None
    height_cm: float | None = Field(default=None, ge=20, le=280)
    weight_kg: float | None = Field(default=None, ge=0.2, le=700)

    @classmethod
    def of(cls, identity: Identity) -> Self:
        try:
            return cls(**asdict(identity))
        except ValidationError as error:
            first = error.errors()[0]
            field = str(first["loc"][0]).replace("patient_id", "ID").replace("_", " ")
            problem = "It holds a control character" if first["type"] == "string_pattern_mismatch" else first["msg"]
            raise TriscopeError(f"The patient's {field} cannot be used. {problem}.") from error

    @property
    def label(self) -> str:
        return f"{self.name} ({self.patient_id})" if self.name else self.patient_id

    @property
    def details(self) -> str:
        parts = (
            self.birth_date and f"born {self.birth_date}",
            self.sex,
            self.height_cm and f"{self.height_cm:g} cm",
            self.weight_kg and f"{self.weight_kg:g} kg",
        )
        return ", ".join(str(part) for part in parts if part)

    def mismatch(self, identity: Identity | None) -> str | None:
        """Why a scan with this identity may be someone else's."""
        if identity is None:
            return None
        if identity.patient_id and identity.patient_id != self.patient_id:
            return f"The scan belongs to the patient ID {identity.patient_id}, not {self.patient_id}."
        if identity.birth_date and self.birth_date and identity.birth_date != self.birth_date:
            return f"The scan's patient was born on {identity.birth_date}, and {self.patient_id} on {self.birth_date}."
        names = [set(searchable(name).replace(",", " ").split()) for name in (identity.name, self.name)]
        if all(names) and not (names[0] <= names[1] or names[1] <= names[0]):
            return f"The scan's patient is named {identity.name}, and {self.patient_id} is named {self.name}."
        return None


def searchable(text: str) -> str:
    """Without case or accents, so that "muller" finds "Müller"."""
    return "".join(each for each in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(each))
