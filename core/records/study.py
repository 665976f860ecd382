"""What the records give to the cholecystitis study."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from ..study.cohort import Cohort
from ..ultrasound.examination import Checklist, Examination, Feature
from ..ultrasound.findings import UltrasoundFindings
from .cases import Case, current
from .store import Store


def examination_of(cases: Sequence[Case], day: date) -> Examination:
    """`cases` are one patient's history."""
    found = (case.result.findings for case in current(cases) if case.taken_on == day)
    return Examination.of([each for each in found if isinstance(each, UltrasoundFindings)])


def saved_cohort(store: Store) -> Cohort:
    """Each patient's last signed examination that has a confirmed outcome and all nine features."""
    rows, with_outcome = {}, set()
    for (patient_id, day), checklist in sorted(store.all_recorded(Checklist).items()):
        if checklist.cholecystitis is None:
            continue
        with_outcome.add(patient_id)
        if (
            examination := examination_of([each for each in current(store.history(patient_id)) if each.signature], day)
        ).is_whole:
            rows[patient_id] = [*(examination.features[feature] for feature in Feature), checklist.cholecystitis]
    table, lacking = np.reshape(list(rows.values()), (-1, len(Feature) + 1)), len(with_outcome) - len(rows)
    notes = [f"Left out: {lacking} with an outcome, but without two signed, whole views with a scale."] * bool(lacking)
    return Cohort("The signed cases", tuple(Feature), table[:, :-1], table[:, -1] > 0, notes=tuple(notes))
