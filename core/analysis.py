"""The one way from a scan to a result: the gate, then the modality's pipeline."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

from .assessment import Progress, Request, in_order
from .ct.assess import assess as assess_ct
from .ct.findings import CtFindings
from .errors import RefusedError, UsageError
from .fundus.assess import assess as assess_fundus
from .gate import recognise
from .intake.files import File
from .intake.gather import Found, Gatherer
from .intake.pictures import read_picture
from .intake.scan import Scan
from .labelling import assess as assess_label
from .result import AnyFindings, ModelUsed, Result
from .runtime.library import Library
from .runtime.manifest import Task
from .runtime.model import Model, Run
from .settings import cores
from .steps.pipeline import Prepared
from .terms import Modality, Status
from .ultrasound.assess import assess as assess_ultrasound

ASSESS: dict[Modality, Callable[[Scan, Model, Request, Progress], tuple[AnyFindings, dict[str, float]]]] = {
    Modality.FUNDUS: assess_fundus,
    Modality.CT: assess_ct,
    Modality.ULTRASOUND: assess_ultrasound,
}


@dataclass(frozen=True)
class Analysis:
    scan: Scan
    request: Request
    model: Model
    result: Result

    @property
    def findings(self) -> AnyFindings:
        assert self.result.findings is not None
        return self.result.findings

    @cached_property
    def run_on(self) -> Callable[[int], Run]:
        return lru_cache(maxsize=2)(partial(self.model.run, self.scan, roi=self.request.roi))

    @property
    def run(self) -> Run:
        """The steps' pictures and the model's outputs for the frame that shows the findings best."""
        return self.run_on(self.findings.frame)

    @cached_property
    def passes(self) -> list[Prepared]:
        """That frame's steps for the model, and for its second look if it took one."""
        found, second = self.findings, self.model.second_look
        if second and isinstance(found, CtFindings) and found.second_look_region:
            return [
                self.run.prepared,
                second.manifest.pipeline.prepare(self.scan, found.frame, found.second_look_region),
            ]
        return [self.run.prepared]


def analyze(
    scan: Scan, request: Request, library: Library, progress: Progress = lambda *_: None, model: Model | None = None
) -> Analysis:
    """Raises `RefusedError` for a scan of another kind. `model` need not be in the library yet."""
    start = time.perf_counter()
    model = model or chosen_model(request, library)
    modality = recognise(scan, library.gate(), model.manifest.modality if model else request.modality)
    model = model or library.default(modality)
    gate_ms = _ms_since(start)
    if request.eye and scan.eye and request.eye is not scan.eye:
        raise RefusedError(f"Its header says that this is the {scan.eye} eye, not the {request.eye}.")
    findings, timings = assess(scan, model, request, progress)
    notes = list(scan.notes)
    if model.manifest.adapter:
        notes.append("This model was imported by the site. Triscope has not measured how good it is.")
    if scan.spacing and request.spacing:
        notes.append("The file has its own scale, which is used in place of the one given.")
    if request.roi:
        notes.append("The model saw only the region that the user chose.")
    result = Result(
        source=scan.source,
        status=Status.OK,
        modality=modality,
        model=ModelUsed.of(model),
        notes=tuple(notes),
        set_aside=scan.set_aside,
        timings_ms={"gate": gate_ms, **{name: round(ms, 2) for name, ms in timings.items()}, "total": _ms_since(start)},
    )
    return Analysis(scan, request, model, result.with_findings(findings))


def assess(scan: Scan, model: Model, request: Request, progress: Progress) -> tuple[AnyFindings, dict[str, float]]:
    """The findings and the time of each stage, for a scan that is known to be of the model's modality."""
    assert model.manifest.modality is not None
    own = assess_label if model.manifest.task is Task.LABEL else ASSESS[model.manifest.modality]
    return own(scan, model, request, progress)


class Executor:
    """Analyses scans on this computer."""

    width = cores()
    """How many scans it takes at once."""

    def analyze(
        self, scan: Scan, request: Request, library: Library, progress: Progress, model: Model | None
    ) -> Analysis:
        return analyze(scan, request, library, progress, model)


HERE = Executor()


def chosen_model(request: Request, library: Library) -> Model | None:
    model = library.model(request.model) if request.model else None
    if model and model.manifest.modality and request.modality not in (None, model.manifest.modality):
        raise UsageError(f"The model {request.model} is for {model.manifest.modality}, not for {request.modality}.")
    return model


def attempt(
    found: Found,
    request: Request,
    library: Library,
    progress: Progress = lambda *_: None,
    model: Model | None = None,
    executor: Executor = HERE,
) -> Analysis | Result:
    """Read and analyse. A refusal comes back as a result, so that the other files go on."""
    try:
        start = time.perf_counter()
        scan = found.read()
        read_ms = _ms_since(start)
        analysis = executor.analyze(scan, request, library, progress, model)
    except RefusedError as error:
        return Result.refused(found.source, str(error))
    timings = analysis.result.timings_ms
    timings = {"read": read_ms, **timings, "total": round(read_ms + timings["total"], 2)}
    return replace(analysis, result=analysis.result.model_copy(update={"timings_ms": timings}))


def attempt_all(
    cases: Iterable[Found],
    request: Request,
    library: Library,
    progress: Progress = lambda *_: None,
    executor: Executor = HERE,
) -> Iterator[Analysis | Result]:
    return in_order(lambda found: attempt(found, request, library, progress, None, executor), cases, executor.width)


def gatherer(library: Library, *, stack: bool = False) -> Gatherer:
    """Beside a CT series, a picture is its own case only if it is a fundus photograph or an ultrasound image."""

    def stands_alone(file: File) -> bool:
        try:
            return recognise(read_picture(file), library.gate()) is not Modality.CT
        except RefusedError:
            return False

    return Gatherer(stack, stands_alone)


def _ms_since(start: float) -> float:
    return round((time.perf_counter() - start) * 1000, 2)
