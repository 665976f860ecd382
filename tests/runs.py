"""Runs made from given truths and answers, with no image and no model."""

import numpy as np

from core.evaluation.bench import Run
from core.evaluation.classes import GRADE_LABELS, Classes, Kind
from core.evaluation.data_set import DataSet, Example
from core.evaluation.metrics import Pair
from core.evaluation.results import Results
from core.evaluation.scoring import Outcome


def results_of(outcomes, labels=GRADE_LABELS, kind=Kind.CLASSES, patients=None, columns=None):
    examples = [
        Example(file=f"{n}.jpg", patient=patients[n] if patients else "", columns=columns[n] if columns else {})
        for n in range(len(outcomes))
    ]
    run = Run(
        model={"id": "made", "variant": "up", "sha256": ""},
        size_bytes=1,
        method_sha256="",
        data_sha256="",
        classes=Classes(kind=kind, labels=labels, meanings={}),
        outcomes=outcomes,
    )
    return Results.of(DataSet(name="Made up", folder="", examples=examples), run)


def graded(pairs, chances=None, **options):
    chances = [np.eye(5)[given] for _, given in pairs] if chances is None else chances
    outcomes = [
        Outcome("ok", pairs=(Pair(str(truth), str(given), each[given]),), chances=tuple(each))
        for (truth, given), each in zip(pairs, chances, strict=True)
    ]
    return results_of(outcomes, **options)
