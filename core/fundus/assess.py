"""A grader's outputs to findings."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..assessment import Progress, Request, run_frames
from ..intake.scan import Scan
from ..runtime.manifest import Manifest, Task
from ..runtime.model import Model, Run, sigmoid, softmax
from ..terms import Array
from .findings import FIRST_REFERABLE, TREE, FundusFindings, Node
from .quality import why_ungradable


def assess(scan: Scan, model: Model, request: Request, progress: Progress) -> tuple[FundusFindings, dict[str, float]]:
    def read(index: int, run: Run) -> FundusFindings:
        eye = request.eye or scan.eye
        if reason := why_ungradable(run.prepared):
            return FundusFindings(eye=eye, reason=reason, frame=index)
        return answer(run.outputs, model.manifest).model_copy(update={"eye": eye, "frame": index})

    fields, timings = run_frames(scan, model, request.roi, read, progress)
    return max(fields, key=_severity), timings


def _severity(field: FundusFindings) -> float:
    """The worst field decides an eye, and one that cannot be graded could be worse than a mild one."""
    if field.reason:
        return FIRST_REFERABLE - 0.5
    return FIRST_REFERABLE * (not field.healthy) if field.grade is None else field.grade


def answer(outputs: Mapping[str, Array], manifest: Manifest) -> FundusFindings:
    if manifest.task is Task.TREE:
        return through_tree(outputs["nodes"], manifest.calibration)
    return likeliest(outputs["grades"]) if manifest.task is Task.CLASSIFY else graded(outputs["at_least"], manifest)


def through_tree(nodes: Array, calibration: Sequence[tuple[float, float]] = ()) -> FundusFindings:
    """Each network gives a pair of numbers, for normal and not. The first that does not say normal ends the path."""
    path = []
    slopes, intercepts = np.array(calibration or [(1, 0)]).T
    for grade, margin in zip(TREE, np.diff(nodes.reshape(-1, 2)).ravel() * slopes + intercepts, strict=True):
        path.append(Node(against_grade=grade, normal=bool(margin < 0)))
        if not path[-1].normal:
            break
    return FundusFindings(healthy=path[-1].normal, path=tuple(path))


def likeliest(logits: Array) -> FundusFindings:
    return _with_grade(int(logits.argmax()), softmax(logits))


def at_least(logits: Array, manifest: Manifest) -> Array:
    """The calibrated probability of at least grade 1, 2, 3 and 4. It never rises with the grade."""
    slopes, intercepts = np.array(manifest.calibration or [(1, 0)]).T
    chances = sigmoid(logits.ravel() * slopes + intercepts)
    chances[0] = max(chances[0], chances[1])
    return np.minimum.accumulate(chances)


def graded(logits: Array, manifest: Manifest) -> FundusFindings:
    """Referral is decided first, at its own threshold, and the grade is then chosen on that side of it."""
    mild, moderate, severe, proliferative = chances = at_least(logits, manifest)
    referable = bool(moderate >= manifest.thresholds["referable"])
    grade = FIRST_REFERABLE + int(severe >= 0.5) + int(proliferative >= 0.5) if referable else int(mild >= 0.5)
    return _with_grade(grade, -np.diff([1, *chances, 0]) + 0)


def _with_grade(grade: int, chances: Array) -> FundusFindings:
    probabilities = tuple(round(float(each), 6) for each in chances)
    return FundusFindings(
        grade=grade,
        probabilities=probabilities,
        referable=grade >= FIRST_REFERABLE,
        referable_probability=round(float(chances[FIRST_REFERABLE:].sum()), 6),
        confidence=probabilities[grade],
    )


def heat_map(run: Run) -> Array | None:
    """The chance of any lesion, on a grid over the model's input, if the model gives one."""
    return sigmoid(run.outputs["lesions"].max(axis=-1)) if "lesions" in run.outputs else None
