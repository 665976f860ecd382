"""An imported classifier whose labels mean nothing to Triscope. It gets no advice."""

from typing import Literal

from .assessment import Findings, Progress, Request, Wording
from .fundus.quality import why_ungradable
from .intake.scan import Scan
from .runtime.model import Model, softmax
from .terms import Modality

ONE_PICTURE = "This model classifies one picture, and cannot speak for a series or a loop."
NO_ADVICE = "This is an imported model's own label. Triscope has no advice for it."


class LabelFindings(Findings):
    kind: Literal["label"] = "label"
    label: str | None = None
    labels: tuple[str, ...] = ()
    probabilities: tuple[float, ...] | None = None


def assess(scan: Scan, model: Model, request: Request, _progress: Progress) -> tuple[LabelFindings, dict[str, float]]:
    if scan.frames.count > 1:
        return LabelFindings(reason=ONE_PICTURE), {}
    run, labels = model.run(scan, 0, request.roi), model.manifest.labels
    if model.manifest.modality is Modality.FUNDUS and (reason := why_ungradable(run.prepared)):
        return LabelFindings(reason=reason), run.timings_ms
    chances = tuple(round(float(each), 6) for each in softmax(run.outputs["labels"]))
    label = labels[chances.index(max(chances))]
    return LabelFindings(label=label, labels=labels, probabilities=chances, confidence=max(chances)), run.timings_ms


def word(findings: LabelFindings) -> Wording:
    return Wording(findings.label or "No label", NO_ADVICE)
