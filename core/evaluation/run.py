"""Evaluating a model on a data set, through the same `analyze` as a review."""

import hashlib
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from ..analysis import HERE, Analysis, Executor, attempt
from ..assessment import Progress, Request, in_order
from ..errors import RefusedError, TriscopeError
from ..executor import executor_at
from ..geometry import Spacing
from ..intake.files import File, refusing
from ..intake.gather import Found, read_one
from ..intake.scan import Frames, Scan
from ..records.store import Store
from ..result import ModelUsed
from ..runtime.library import Library
from ..runtime.model import SEEN_DIGITS, Model
from ..settings import ROOT
from ..site import site_settings
from ..terms import Status
from .bench import Bench, Run
from .classes import GRADE_LABELS, REFERABLE, Classes, Kind, classes_for
from .ct_truth import as_series
from .data_set import DataSet, Example, some
from .scoring import LEFT_OUT, Answer, Outcome, score, why_no_truth

JOB = "evaluate"
SAVE_EVERY_SECONDS, SAVE_EVERY_ANSWERS = 1, 200


@dataclass(frozen=True)
class Unit:
    """The examples that a model sees together: one image, or a series."""

    data: DataSet
    indices: tuple[int, ...]
    store: Store | None

    @property
    def examples(self) -> list[Example]:
        return [self.data.examples[index] for index in self.indices]

    def frame_of(self, index: int) -> int:
        example = self.data.examples[index]
        return int(example.slice) if example.case_id and example.series else self.indices.index(index)

    def hashes(self) -> list[str]:
        """Of each example's image. A case of this site never changes, so its ID serves."""
        return [each.case_id or _sha256(Path(self.data.folder, each.file)) for each in self.examples]

    def answer_key(self, method_sha256: str, hashes: Sequence[str]) -> str:
        places = [(each.mm_per_pixel, each.slice, each.slice_mm) for each in self.examples]
        return hashlib.sha256(repr((method_sha256, hashes, places)).encode()).hexdigest()

    def scan(self, kind: Kind) -> Scan:
        first = self.examples[0]
        if first.case_id and self.store:
            scan = self.store.scan(first.case_id)
            frames = Frames.of(scan.frames.read(int(first.slice), 1)[None])
            return scan if first.series else replace(scan, frames=frames, files=())
        with refusing("file"):
            scans = [read_one([File.at(Path(self.data.folder, each.file), each.file)]) for each in self.examples]
        if kind is not Kind.CLASSES and any(scan.frames.count > 1 for scan in scans):
            raise RefusedError("The file has several frames, and its truth is for one.")
        if len(scans) == 1:
            return scans[0]
        return as_series(scans, [each.slice * first.slice_mm for each in self.examples] if first.slice_mm else None)


def units_of(data: DataSet, kind: Kind, store: Store | None) -> list[Unit]:
    """Only a detector takes slices together."""
    groups: dict[object, list[int]] = defaultdict(list)
    for index, example in enumerate(data.examples):
        groups[(example.series, example.split) if example.series and kind is Kind.BOXES else index].append(index)
    return [
        Unit(data, tuple(sorted(each, key=lambda index: data.examples[index].slice)), store) for each in groups.values()
    ]


def evaluate(
    data: DataSet,
    model: Model,
    library: Library,
    store: Store | None,
    progress: Progress = lambda *_: None,
    executor: Executor = HERE,
) -> Run:
    """With a store, each answer is kept within a second, and one that is there is not computed again."""
    bench, method = store and Bench(store.database), method_sha256(model, library)
    classes, folder = classes_for(model.manifest, data), Path(data.folder)
    seen = model.seen()

    def work(unit: Unit) -> tuple[Unit, list[str], dict[str, Answer], list[Outcome]]:
        hashes, lacks = unit.hashes(), [why_no_truth(each, classes) for each in unit.examples]
        key, new = unit.answer_key(method, hashes), {}
        answer = bench.answer(key) if bench and not all(lacks) else None
        if answer is None and not all(lacks):
            answer = _answer(unit, classes.kind, model, library, executor)
            # A refusal may be of a file that could not be opened just then.
            new = {key: answer} if answer.result.status is not Status.REFUSED else {}
        outcomes = [
            Outcome(LEFT_OUT, lack or "")
            if lack or not answer
            else score(data.examples[index], folder, classes, answer, unit.frame_of(index))
            for index, lack in zip(unit.indices, lacks, strict=True)
        ]
        masks = [_sha256(folder / each.mask) if each.mask else "" for each in unit.examples]
        return unit, [own + mask for own, mask in zip(hashes, masks, strict=True)], new, outcomes

    done: dict[int, tuple[bytes, Outcome]] = {}
    unsaved, saved_at, met = dict[str, Answer](), time.monotonic(), Counter[str]()
    try:
        for unit, hashes, new, outcomes in in_order(work, units_of(data, classes.kind, store), executor.width):
            for index, own, outcome in zip(unit.indices, hashes, outcomes, strict=True):
                truth = data.examples[index].model_dump_json(exclude_defaults=True)
                done[index] = hashlib.sha256((own + truth).encode()).digest(), outcome
                met[seen.get(own[:SEEN_DIGITS], "")] += 1
            unsaved |= new if bench else {}
            if (
                bench
                and unsaved
                and (time.monotonic() > saved_at + SAVE_EVERY_SECONDS or len(unsaved) >= SAVE_EVERY_ANSWERS)
            ):
                bench.remember(unsaved)
                unsaved, saved_at = {}, time.monotonic()
            progress(len(done), len(data.examples))
    finally:
        if bench and unsaved:
            bench.remember(unsaved)
    digests, ordered = zip(*(done[index] for index in range(len(done))), strict=True)
    referral = model.manifest.thresholds.get("referable") if classes.labels in (GRADE_LABELS, REFERABLE) else None
    return Run(
        model=ModelUsed.of(model),
        size_bytes=model.size_bytes,
        method_sha256=method,
        data_sha256=hashlib.sha256(b"".join(digests)).hexdigest(),
        classes=classes,
        threshold=referral,
        warnings=_warnings(data, model, classes, met),
        outcomes=list(ordered),
    )


def evaluate_all(
    data: DataSet,
    names: Sequence[str],
    library: Library,
    store: Store,
    report: Callable[[int, int, str], None],
    executor: Executor = HERE,
) -> list[Run]:
    """Each run is stored as it ends. A model that does not fit the data is an error before any runs."""
    bench, models, runs = Bench(store.database), [library.model(name) for name in names], list[Run]()
    for model in models:
        classes_for(model.manifest, data)
    key = bench.keep(data)
    for model in models:

        def progress(done: int, total: int, name: str = model.name) -> None:
            report(len(runs) * total + done, len(models) * total, name)

        runs.append(evaluate(data, model, library, store, progress, executor))
        bench.save(key, runs[-1])
    return runs


def do_job(store: Store, order: dict[str, Any], report: Callable[[int, int, str], None]) -> None:
    with executor_at(site_settings().scheduler) as executor:
        evaluate_all(
            Bench(store.database).data_set(order["data_set"]), order["models"], Library(), store, report, executor
        )


def method_sha256(model: Model, library: Library) -> str:
    """Of all that decides an answer, but for the image."""
    reports = {"figures", "confusions", "losses", "sources", "title", "default", "default_variant"}
    parts = [
        (each.variant, each.manifest.model_dump_json(exclude=reports))
        for each in (model, model.second_look, library.gate())
        if each
    ]
    return hashlib.sha256(repr((parts, _program_sha256())).encode()).hexdigest()


@cache
def _program_sha256() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted((ROOT / "core").rglob("*.py")))).hexdigest()


def _sha256(path: Path) -> str:
    """Empty for a file that cannot be opened. Reading it then gives the reason."""
    try:
        return File.at(path).sha256
    except (OSError, RefusedError):
        return ""


def _answer(unit: Unit, kind: Kind, model: Model, library: Library, executor: Executor) -> Answer:
    first = unit.examples[0]
    request = Request(spacing=Spacing(first.mm_per_pixel, first.mm_per_pixel) if first.mm_per_pixel else None)

    def read() -> Scan:
        try:
            return unit.scan(kind)
        except TriscopeError as error:
            raise RefusedError(str(error)) from error

    outcome = attempt(Found("", read), request, library, model=model, executor=executor)
    if isinstance(outcome, Analysis):
        unnamed = outcome.result.model_copy(update={"source": "", "set_aside": ()})
        return Answer(result=unnamed, size=(outcome.scan.frames.width, outcome.scan.frames.height))
    return Answer(result=outcome)


def _warnings(data: DataSet, model: Model, classes: Classes, met: Counter[str]) -> list[str]:
    uses = {"train": "learnt from", "val": "was tuned on"}
    warnings = [
        f"{model.name} {uses[split]} {met[split]:,} of these {len(data.examples):,} images, which flatters it."
        for split in uses
        if met[split]
    ]
    odd = Counter(name for each in data.examples for name, _ in each.boxes or () if name not in classes.meanings)
    if odd and classes.kind is Kind.BOXES:
        warnings.append(f"Boxes that are not scored: {some([f'{count:,} of {name}' for name, count in odd.items()])}.")
    return warnings
