"""`triscope analyze`."""

import ctypes
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import TriscopeError, UsageError
from ..settings import RESEARCH_USE, home
from ..terms import Eye, Modality, Status, View
from .output import AsJson, Scheduler, describe, progress_bar, show, show_json

if TYPE_CHECKING:
    from ..analysis import Analysis
    from ..records.cases import Case


M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def analyze(
    paths: Annotated[list[Path], typer.Argument(help="Files, folders and zips.", readable=False)],
    modality: Annotated[Modality | None, typer.Option(case_sensitive=False, help="Default: recognised.")] = None,
    model: Annotated[str | None, typer.Option(metavar="ID[:VARIANT]", help="Default: the modality's own.")] = None,
    mm_per_pixel: Annotated[float | None, typer.Option(help="The scale of images that have none.")] = None,
    eye: Annotated[Eye | None, typer.Option(case_sensitive=False, help="For fundus photographs.")] = None,
    view: Annotated[View | None, typer.Option(case_sensitive=False, help="For ultrasound.")] = None,
    stack: Annotated[
        bool, typer.Option("--stack", help="Take a folder of pictures as one series, feet first.")
    ] = False,
    patient: Annotated[str | None, typer.Option(metavar="ID", help="Save under this patient.")] = None,
    confirm_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Confirm that scans with this DICOM patient ID are that patient's.")
    ] = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Analyse images. Nothing is saved without --patient."""
    from ..analysis import Analysis, attempt_all, chosen_model, gatherer
    from ..assessment import Request, square_pixels
    from ..executor import executor_at
    from ..result import Result
    from ..runtime.library import Library

    _keep_freed_memory()
    if confirm_id is not None and patient is None:
        raise UsageError("--confirm-id goes with --patient.")
    spacing = None if mm_per_pixel is None else square_pixels(mm_per_pixel)
    request, library = Request(modality=modality, model=model, spacing=spacing, eye=eye, view=view), Library()
    chosen_model(request, library)
    save = None if patient is None else _saver(patient, confirm_id)
    refused = False

    with progress_bar() as bar, executor_at(scheduler) as executor:
        cases_task, frames_task = bar.add_task("Cases", total=None), bar.add_task("Slices", visible=False)
        cases = list(gatherer(library, stack=stack).paths(paths))
        bar.update(cases_task, total=len(cases))

        def on_frame(done: int, total: int) -> None:
            if total > 1:
                bar.update(frames_task, completed=done, total=total, visible=done < total)

        for outcome in attempt_all(cases, request, library, on_frame, executor):
            result, case = outcome.result if isinstance(outcome, Analysis) else outcome, None
            if save and isinstance(outcome, Analysis):
                try:
                    case = save(outcome)
                except TriscopeError as error:
                    result = Result.refused(result.source, str(error))
            refused |= result.status is Status.REFUSED
            if as_json:
                show_json((case.line() if case else {}) | result.line())
            else:
                show(describe(result, result.source) + (f"\n  Saved as case {case.case_id}" if case else ""))
            bar.advance(cases_task)
    if not as_json:
        show(RESEARCH_USE)
    raise typer.Exit(1 if refused else 0)


def _keep_freed_memory() -> None:
    """glibc would give each picture's buffers back to the system, and the next picture would fault them in again."""
    if sys.platform == "linux" and (tune := getattr(ctypes.CDLL(None), "mallopt", None)):
        tune(M_MMAP_THRESHOLD, 32 << 20)
        tune(M_TRIM_THRESHOLD, 64 << 20)


def _saver(patient_id: str, confirm_id: str | None) -> Callable[["Analysis"], "Case"]:
    from ..intake.scan import Identity
    from ..records.patients import Patient
    from ..records.store import OtherPatientError, Store

    try:
        named = Patient.of(Identity(patient_id))
    except TriscopeError as error:
        raise UsageError(str(error)) from error
    store = Store(home())

    def save(analysis: "Analysis") -> "Case":
        identity = analysis.scan.identity or Identity()
        patient = Patient.of(replace(identity, patient_id=named.patient_id))
        try:
            return store.save(analysis, patient, confirmed=identity.patient_id == confirm_id)
        except OtherPatientError as error:
            raise TriscopeError(
                f"{error} It was not saved. If they are one person, add --confirm-id {identity.patient_id!r}."
            ) from error

    return save
