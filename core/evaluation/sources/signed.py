"""This site's signed cases. Their truth is what the clinician signed, and they carry no name, ID or date."""

from collections.abc import Iterator

from ...ct.findings import CtFindings
from ...fundus.findings import FundusFindings
from ...records.cases import Case
from ...records.store import Store
from ...records.worklist import signed
from ...terms import Modality
from ...ultrasound.findings import UltrasoundFindings
from ..data_set import DataSet, Example, Problem

ANCHORED = "The clinicians saw a model's answer before they signed, so these labels flatter that model."


def signed_cases(store: Store, modality: Modality) -> DataSet:
    examples, problems, patients = [], [], dict[str, str]()
    for entry in reversed(signed(store)):
        case = entry.case
        if case.result.modality is modality:
            patient = patients.setdefault(case.patient_id, f"Patient {len(patients) + 1}")
            own = (
                []
                if case.is_rejected
                else list(_examples(case, Example(file=f"Case {case.case_id}", patient=patient, case_id=case.case_id)))
            )
            examples += own
            problems += (
                [] if own else [Problem(f"Case {case.case_id}", "It was rejected, or signed without an answer.")]
            )
    name = f"Signed {modality.label} cases"
    return DataSet(
        name=name, folder="", examples=examples, label_column="grade", problems=problems, warnings=[ANCHORED]
    ).checked()


def _examples(case: Case, blank: Example) -> Iterator[Example]:
    found = case.result.findings
    spacing = case.request.spacing
    blank = blank.model_copy(
        update={
            "mm_per_pixel": spacing and spacing.x_mm,
            "columns": {"verdict": str(case.signature and case.signature.verdict)},
        }
    )
    if isinstance(found, FundusFindings) and found.grade is not None:
        yield blank.model_copy(update={"label": str(found.grade), "slice": float(found.frame)})
    elif isinstance(found, UltrasoundFindings):
        yield blank.model_copy(update={"outline": found.outline or (), "slice": float(found.frame)})
    elif isinstance(found, CtFindings):
        for index in range(found.slice_count):
            boxes = tuple((each.label.value, each.box) for each in found.detections if each.slice == index)
            own = {
                "file": f"{blank.file}, slice {index + 1}",
                "series": case.case_id,
                "slice": float(index),
                "boxes": boxes,
            }
            yield blank.model_copy(update=own)
