"""The images behind a number, and one of them opened beside its truth."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import streamlit as st

from core.assessment import in_order
from core.ct.findings import ANY_STONE, Label, label_named
from core.errors import TriscopeError
from core.evaluation import sheets
from core.evaluation.bench import Bench
from core.evaluation.classes import Kind
from core.evaluation.results import Results
from core.evaluation.run import Unit, units_of
from core.evaluation.scoring import outline_of, true_boxes, true_lumen
from core.intake.scan import Scan
from core.records.store import Store
from core.steps.grey import Window
from core.steps.pipeline import Decode, Pipeline
from core.steps.resize import Colour, Resize

from .. import access, site
from ..widgets import text
from ..widgets.findings import show_provenance, show_result
from ..widgets.viewing import Layer, viewer

ACROSS, PAGE = 6, 18
THUMBNAIL = Pipeline(
    decode=Decode(least_side_px=200),
    steps=(Window(keep_colour=True), Resize(width_px=240, height_px=200, keep_proportions=True), Colour()),
)


def gallery(title: str, indices: Sequence[int], runs: Sequence[Results]) -> None:
    """`runs` are those whose answers are shown. They share their examples."""
    first, store = runs[0], site.store()
    own_cases = bool(first.data.examples[0].case_id)
    if own_cases and not access.user().sees_identities:
        text.notice(
            "info",
            f"{title}: {len(indices):,}. The site's own images can show a name, so they are not shown to researchers.",
        )
        return
    if own_cases:
        site.viewed_list("Images of an evaluation")
    with st.container(horizontal=True, vertical_alignment="center"):
        text.heading(f"{title}: {len(indices):,} image{'s' * (len(indices) != 1)}")
        pages = -(-len(indices) // PAGE)
        key = f"page-{title}-{pages}"
        page = st.number_input(f"Page, of {pages:,}", 1, pages, key=key, width=150) if pages > 1 else 1
    shown = indices[(page - 1) * PAGE : page * PAGE]
    # The session holds the thumbnails on show, and no others.
    held: dict[tuple[str, int], str] = st.session_state.get("thumbnails", {})
    keys = [(first.run.data_sha256, index) for index in shown]
    made = in_order(lambda key: held.get(key) or _thumbnail(first, key[1], store), keys)
    st.session_state["thumbnails"] = held = dict(zip(keys, made, strict=True))
    opened = None
    with st.container(key="gallery"):
        for start in range(0, len(shown), ACROSS):
            for place, index in zip(st.columns(ACROSS), shown[start : start + ACROSS], strict=False):
                with place.container(gap=None):
                    label = held[first.run.data_sha256, index]
                    opened = index if st.button(label, f"open-{index}", type="tertiary", width="stretch") else opened
                    said = (sheets.said(each.run.outcomes[index], each.labels) for each in runs)
                    text.aside("\n".join([*said, first.data.examples[index].file]))
    if opened is not None:
        _open(opened, runs)


def _thumbnail(results: Results, index: int, store: Store) -> str:
    """As a button's label."""
    unit = Unit(results.data, (index,), store)
    try:
        pixels = THUMBNAIL.prepare(unit.scan(results.kind), unit.frame_of(index)).picture.pixels
    except TriscopeError:
        return "No image"
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 80])
    return f"![Open this case](data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()})"


@st.dialog("Case", width="large")
def _open(index: int, runs: Sequence[Results]) -> None:
    first, store = runs[0], site.store()
    example = first.data.examples[index]
    unit = (
        next(each for each in units_of(first.data, first.kind, store) if index in each.indices)
        if example.series
        else Unit(first.data, (index,), store)
    )
    text.plain(", ".join(filter(None, (example.file, example.patient, example.label and f"labelled {example.label}"))))
    try:
        scan = unit.scan(first.kind)
        truth = _truth(first, unit, scan)
    except TriscopeError as error:
        text.notice("error", str(error))
        return
    layer = st.session_state["opened-case"] = Layer.of_scan(scan)
    places, frame = iter(st.columns(max(2, len(runs) + bool(truth)))), unit.frame_of(index)
    if truth:
        with next(places):
            viewer("truth", scan, layer, title="Truth", marks=truth, start=frame, link="case")
    for number, results in enumerate(runs):
        answer, place = (
            Bench(store.database).answer(unit.answer_key(results.run.method_sha256, unit.hashes())),
            next(places),
        )
        with place:
            viewer(
                f"answer-{number}",
                scan,
                layer,
                title=results.run.model.name,
                result=answer.result if answer else None,
                start=frame,
                link="case",
            )
        with next(places) if len(runs) == 1 and not truth else place:
            if answer:
                show_result(answer.result)
                show_provenance(answer.result)
            else:
                text.notice(
                    "warning", results.run.outcomes[index].reason or "The file has changed since it was evaluated."
                )
    text.table(example.columns.items())


def _truth(results: Results, unit: Unit, scan: Scan) -> dict[str, Any] | None:
    folder, size = Path(results.data.folder), (scan.frames.width, scan.frames.height)
    if results.kind is Kind.OUTLINES:
        points = outline_of(true_lumen(unit.examples[0], folder, size))
        return {"outline": {"frame": 0, "points": points} if points else None}
    if results.kind is Kind.CLASSES:
        return None
    boxes = [
        {
            "slice": unit.frame_of(index),
            "label": Label.GRANULAR_STONE if label == ANY_STONE else label,
            "box": box,
            "score": None,
        }
        for index, example in zip(unit.indices, unit.examples, strict=True)
        for name, box in true_boxes(example, folder, size)
        if (label := label_named(name))
    ]
    return {"boxes": boxes}
