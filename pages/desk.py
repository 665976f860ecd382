"""The cases that one session has open. No click runs a model on what it has already seen."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import streamlit as st

from core.analysis import Analysis, attempt, attempt_all, gatherer
from core.assessment import Request
from core.edits import Edits
from core.intake.files import File
from core.intake.gather import Found
from core.intake.scan import NOT_SUPPORTED, Scan
from core.result import Result
from core.runtime.model import Model

from . import site
from .widgets import steps
from .widgets.viewing import Layer

MOST_SHOWN = 4


@dataclass(eq=False)
class Item:
    """One case. It keeps answers and edits, but no pixels: only the case on show has those."""

    found: Found
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    answers: dict[Request, tuple[Model | None, Result]] = field(default_factory=dict)
    request: Request = field(default_factory=Request)
    edits: Edits = field(default_factory=Edits)
    saved: object = None
    """The patient, request, edits and day that were last saved."""
    case_id: str = ""

    def remember(self, request: Request, outcome: Analysis | Result) -> None:
        self.answers[request] = (outcome.model, outcome.result) if isinstance(outcome, Analysis) else (None, outcome)

    @property
    def first_result(self) -> Result:
        return self.answers[Request()][1]

    @property
    def first_model(self) -> str | None:
        """What the site's default was when the case was opened."""
        return self.first_result.model.name if self.first_result.model else None


@dataclass(eq=False)
class Shown:
    """An analysis, with the pictures that are made of it."""

    analysis: Analysis

    @cached_property
    def heat(self) -> Layer | None:
        return Layer.of_heat(self.analysis)

    @cached_property
    def cards(self) -> list[steps.Card]:
        return steps.cards(self.analysis.passes)

    @cached_property
    def stages(self) -> list[Layer]:
        return [Layer.of_picture(stage.picture) for stage in steps.shown_stages(self.analysis.passes)]


@dataclass(eq=False)
class Opened:
    item: Item
    scan: Scan
    shown: dict[Request, Shown] = field(default_factory=dict)

    @cached_property
    def image(self) -> Layer:
        return Layer.of_scan(self.scan)

    def answer(self, request: Request) -> Shown | Result:
        """The answer to the parts of a request that change what the model sees, or its refusal."""
        request = Request(modality=request.modality, model=request.model, roi=request.roi)
        if request not in self.item.answers:
            with st.spinner("Running the model"):
                self.item.remember(
                    request, attempt(Found(self.scan.source, lambda: self.scan), request, site.library())
                )
        model, result = self.item.answers[request]
        if model is None:
            return result
        # The latest few: the answer, the one beside it, and the one that an undo goes back to.
        shown = self.shown.pop(request, None) or Shown(Analysis(self.scan, request, model, result))
        self.shown = {**dict(list(self.shown.items())[1 - MOST_SHOWN :]), request: shown}
        return shown


@dataclass
class Desk:
    items: list[Item] = field(default_factory=list)
    refusals: list[Result] = field(default_factory=list)
    """Those of the last upload."""
    current: Item | None = None
    uploads: int = 0
    _opened: Opened | None = None

    @staticmethod
    def of_session() -> "Desk":
        desk: Desk = st.session_state.setdefault("desk", Desk())
        return desk

    def add(
        self,
        files: Sequence[File],
        progress: Callable[[int, int], object],
        *,
        stack: bool = False,
        folder: str | None = None,
    ) -> None:
        """Analyse new files and turn to the first. Saved cases make room, and unsaved ones stay."""
        cases = list(gatherer(site.library(), stack=stack).files(files, folder))
        added, refusals, opened = [], [], None
        for done, (found, outcome) in enumerate(
            zip(cases, attempt_all(cases, Request(), site.library()), strict=True), 1
        ):
            item = Item(found)
            item.remember(Request(), outcome)
            if isinstance(outcome, Analysis):
                opened = opened or Opened(item, outcome.scan)
            else:
                refusals.append(outcome)
            # A picture that the gate doubted stays, so that the user can name its modality.
            if isinstance(outcome, Analysis) or (outcome.reason == NOT_SUPPORTED):
                added.append(item)
            progress(done, len(cases))
        self.refusals = refusals
        self.items = [*(item for item in self.items if not item.saved), *added]
        self._opened, self.current = opened, opened.item if opened else next(iter(added), None)

    def open(self, item: Item) -> Opened:
        if self._opened is None or self._opened.item is not item:
            self._opened = Opened(item, item.found.read())
        return self._opened

    def close(self, item: Item) -> None:
        self.items = [each for each in self.items if each is not item]
        self.refusals = [each for each in self.refusals if each is not item.first_result]
        self.current, self._opened = next(iter(self.items), None), None
