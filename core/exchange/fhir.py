"""A report as a FHIR R4 DiagnosticReport that contains what it refers to."""

import json
import uuid
from typing import Any

from ..terms import Modality
from .report import UNITS, Fact, Report

CASE_SYSTEM = "urn:ietf:rfc:3986"
SECTIONS = "http://terminology.hl7.org/CodeSystem/v2-0074"
CATEGORIES = {
    Modality.FUNDUS: ("OTH", "Other"),
    Modality.CT: ("CT", "CAT Scan"),
    Modality.ULTRASOUND: ("RUS", "Radiology Ultrasound"),
}


def as_fhir(report: Report) -> bytes:
    case, patient, signed = report.case, report.patient, report.case.signature
    if report.replaced or case.is_rejected:
        status = "entered-in-error" if report.replaced else "cancelled"
    else:
        status = "preliminary" if not signed else "amended" if report.follows_signed else "final"
    common = {"status": status, "subject": {"reference": "#patient"}, "effectiveDateTime": case.taken_on.isoformat()}
    facts = [*report.facts, *report.of_day, *(Fact(*passage) for passage in report.passages.items())]
    observations = [
        {
            "resourceType": "Observation",
            "id": f"finding-{number}",
            **common,
            "code": {"text": fact.name},
            **_value(fact),
        }
        for number, fact in enumerate(facts, 1)
    ]
    person = {
        "resourceType": "Patient",
        "id": "patient",
        "identifier": [{"value": patient.patient_id}],
        "name": patient.name and [{"text": patient.name}],
        "gender": patient.sex,
        "birthDate": patient.birth_date and patient.birth_date.isoformat(),
    }
    code, display = CATEGORIES[report.modality]
    resource = {
        "resourceType": "DiagnosticReport",
        "id": case.case_id,
        "contained": [_filled(person), *observations],
        "identifier": [{"system": CASE_SYSTEM, "value": f"urn:uuid:{uuid.UUID(case.case_id)}"}],
        **common,
        "category": [{"coding": [{"system": SECTIONS, "code": code, "display": display}]}],
        "code": {"text": report.title},
        "issued": (signed.signed_at if signed else case.saved_at).isoformat(timespec="seconds"),
        "performer": report.site and [{"display": report.site}],
        "resultsInterpreter": signed and [{"display": signed.signer}],
        "result": [{"reference": f"#{each['id']}"} for each in observations],
        "conclusion": report.conclusion,
    }
    return json.dumps(_filled(resource), indent=1, ensure_ascii=False).encode()


def _value(fact: Fact) -> dict[str, Any]:
    if isinstance(fact.value, str):
        return {"valueString": fact.value}
    quantity = {
        "value": fact.value,
        "unit": UNITS[fact.unit] or "1",
        "system": "http://unitsofmeasure.org",
        "code": fact.unit,
    }
    return {"valueQuantity": quantity | ({"comparator": ">="} if fact.at_least else {})}


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    """FHIR allows no empty value."""
    return {name: value for name, value in fields.items() if value}
