"""A grader's outputs to findings."""

import numpy as np

from ..assessment import Progress, Request, run_frames
from ..intake.scan import Scan
from ..runtime.manifest import Manifest
from ..runtime.model import Model, Run, sigmoid
from ..terms import Array
from .findings import FIRST_REFERABLE, FundusFindings
from .quality import why_ungradable


def assess(scan: Scan, model: Model, request: Request, progress: Progress) -> tuple[FundusFindings, dict[str, float]]:
    def read(index: int, run: Run) -> FundusFindings:
        eye = request.eye or scan.eye
        if reason := why_ungradable(run.prepared):
            return FundusFindings(eye=eye, reason=reason, frame=index)
        return graded(run.outputs["at_least"], model.manifest).model_copy(update={"eye": eye, "frame": index})

    fields, timings = run_frames(scan, model, request.roi, read, progress)
    # The worst field decides an eye, and one that cannot be graded could be worse than a mild one.
    return max(fields, key=lambda each: FIRST_REFERABLE - 0.5 if each.grade is None else each.grade), timings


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
    probabilities = tuple(round(float(each), 6) for each in -np.diff([1, *chances, 0]) + 0)
    return FundusFindings(
        grade=grade,
        probabilities=probabilities,
        referable=referable,
        referable_probability=round(float(moderate), 6),
        confidence=probabilities[grade],
    )


def heat_map(run: Run) -> Array | None:
    """The chance of any lesion, on a grid over the model's input, if the model gives one."""
    return sigmoid(run.outputs["lesions"].max(axis=-1)) if "lesions" in run.outputs else None
