"""Review: from files to a result that can be checked, corrected and saved."""

import streamlit as st

from core.assessment import Request
from core.edits import Edits, revise
from core.errors import TriscopeError
from core.intake.scan import Identity
from core.records import worklist
from core.result import Result
from core.settings import local_day

from . import site
from .desk import Desk, Opened, Shown
from .widgets import text
from .widgets.filing import file_case
from .widgets.findings import show_provenance, show_result
from .widgets.options import choose
from .widgets.steps import show_steps
from .widgets.upload import open_cases
from .widgets.viewing import Editing, viewer

LINK = "review"


def render() -> None:
    desk = Desk.of_session()
    hint = (
        "Drop in a fundus photograph, an abdominal CT or a gallbladder ultrasound, or load the example. "
        "Images stay with this site, and nothing is kept until you save."
    )
    if item := open_cases(desk, hint):
        _case(desk.open(item))
    elif not desk.items:
        _next_steps()


def _next_steps() -> None:
    """This is the home page, so without a case it shows what else waits."""
    unsigned, late = (
        f"{count:,}{'+' * (count == worklist.MOST_COUNTED)}" for count in worklist.counts(site.store(), local_day())
    )
    cards = (
        (f"{unsigned} to sign", "Open the worklist", "worklist", "To sign"),
        (f"{late} overdue", "See who is overdue", "worklist", "Overdue"),
        ("How good is it?", "Read the models' cards", "models", "To sign"),
    )
    for place, (heading, label, path, view) in zip(st.columns(3), cards, strict=True):
        with place.container(border=True):
            text.heading(heading)
            if st.button(label):
                st.session_state["worklist-view"] = view
                st.switch_page(st.session_state["pages"][path])


def _case(opened: Opened) -> None:
    item = opened.item
    pictures, side = st.columns([5, 3], gap="medium")
    outcome = side.container()
    with side:
        request = choose(item, opened.scan)
    problem, edits = None, item.edits
    try:
        edits.check(opened.scan)
    except TriscopeError as error:
        problem, edits, request = str(error), Edits(), request.model_copy(update={"roi": None})
    shown = opened.answer(request)
    if isinstance(shown, Result):
        with pictures.container():
            viewer("viewer", opened.scan, opened.image)
        with outcome:
            text.notice("error", str(shown.reason), "Refused")
        return

    try:
        result = revise(shown.analysis, request, edits)
    except TriscopeError as error:
        problem, result = str(error), shown.analysis.result
    with outcome:
        if problem:
            text.notice("error", problem)
        else:
            show_result(result)
    with pictures:
        _viewers(opened, shown, request, result)
        show_provenance(result)
    whole_day = st.container()
    st.subheader("Steps", anchor=False)
    show_steps(shown.cards)
    if not problem:
        with side.container(border=True):
            file_case(item, shown.analysis, request, whole_day)


def _viewers(opened: Opened, shown: Shown, request: Request, result: Result) -> None:
    item, analysis = opened.item, shown.analysis
    assert result.modality is not None
    place = st.container(horizontal=True, gap="xsmall")
    own_name = analysis.model.name
    steps = {f"Step {card.title}": index for index, card in enumerate(shown.cards)}
    models = {f"Model {name}": name for name in site.library().names(result.modality) if name != own_name}
    beside = st.selectbox(
        "Show beside it",
        [*steps, *models],
        index=None,
        placeholder="Show a step or another model beside it",
        label_visibility="collapsed",
        key=f"beside-{item.key}",
    )
    region = analysis.run.prepared.region
    editing = Editing(
        identity=f"{item.key} {own_name}",
        edits=item.edits,
        model_result=analysis.result,
        roi=region.on_source.clipped(opened.scan.frames.width, opened.scan.frames.height) if region else None,
        on_edit=lambda edits: setattr(item, "edits", edits),
    )
    identity = opened.scan.identity or Identity()
    title = "\n".join(filter(None, dict.fromkeys((identity.name, identity.patient_id, result.summary))))
    with place.container():
        viewer(
            "viewer", opened.scan, opened.image, title=title, result=result, heat=shown.heat, editing=editing, link=LINK
        )
    if beside in steps:
        frame = f", slice {analysis.findings.frame + 1}" if opened.scan.frames.count > 1 else ""
        with place.container():
            viewer("beside", opened.scan, shown.stages[steps[beside]], title=beside + frame, link=LINK)
    elif beside in models:
        other = opened.answer(request.model_copy(update={"model": models[beside]}))
        if isinstance(other, Shown):
            answer = revise(other.analysis, request, Edits())
            with place.container():
                title = f"{beside}\n{answer.summary}"
                viewer("beside", opened.scan, opened.image, title=title, result=answer, heat=other.heat, link=LINK)
