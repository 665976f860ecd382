"""The demo's guided tour, above every page."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import streamlit as st

from core.demo import real_retina

from . import site
from .desk import Desk
from .widgets import text


def _open_retina() -> None:
    if not Desk.of_session().items:
        Desk.of_session().add([real_retina()], lambda *_: None)


@dataclass(frozen=True)
class Stop:
    path: str
    words: str
    prepare: Callable[[], object] = lambda: None


STOPS = (
    Stop(
        "review",
        "This real retina was just graded by the file that a phone would run. Each step that led there is below it.",
        _open_retina,
    ),
    Stop(
        "worklist",
        "Today's cases wait here, the most urgent first. Reshape the outline if you like, give a name, and sign.",
    ),
    Stop(
        "patients",
        "One patient over three visits. Put an earlier one beside today's, see the trend, and take a PDF.",
        lambda: st.session_state.update({"search-records": "EXAMPLE-2"}),
    ),
    Stop("compare", "The same retina through several models and variants, in linked viewers.", _open_retina),
    Stop("evaluate", "Every number leads to its cases: click a cell of the matrix, then an image."),
    Stop("models", "Each card says what was measured on real images, and where the model fails."),
    Stop("device", "These times were measured on this computer. Plug in an Android phone to time it too."),
)


def show_tour(pages: Mapping[str, Any]) -> None:
    """`pages` are by their paths."""
    number: int | None = st.session_state.get("tour")
    with st.container(horizontal=True, vertical_alignment="center", border=True, key="tour-bar"):
        if number is None:
            text.plain("This is the demo. Its patients are examples, and every result comes from the real models.")
            moves = {"Start the tour": 0}
        else:
            text.plain(f"{number + 1} of {len(STOPS)}. {STOPS[number].words}")
            moves = ({"Back": number - 1} if number else {}) | {
                "Next" if number + 1 < len(STOPS) else "Finish": number + 1
            }
        going = [
            to for label, to in moves.items() if st.button(label, type="secondary" if label == "Back" else "primary")
        ]
        with st.popover("More"):
            text.aside("Eight real public cases, about 30 MB from GitHub. They go on the worklist with their credits.")
            fetching = st.button("Download real cases")
            text.aside("To start afresh, stop the demo and run: triscope demo --reset")
    with st.container():
        if fetching:
            _fetch()
    for to in going:
        st.session_state["tour"] = to if to < len(STOPS) else None
        STOPS[to % len(STOPS)].prepare()
        st.switch_page(pages[STOPS[to % len(STOPS)].path])


def _fetch() -> None:
    from core.demo.real_cases import fetch, public_cases

    bar, cases = st.progress(0.0, "Downloading"), public_cases()
    problems = fetch(site.store(), site.library(), cases, lambda done, total: bar.progress(done / total, "Downloading"))
    bar.empty()
    text.notice(
        "warning" if problems else "done",
        " ".join([f"{len(cases) - len(problems)} of {len(cases)} real cases are on the worklist.", *problems[:1]]),
    )
