"""What the user can say about a case: its modality, the model, the eye or view, and a scale."""

import streamlit as st

from core.assessment import MM_PER_PIXEL_RANGE, Request, square_pixels
from core.edits import Edits, spacing_from
from core.errors import TriscopeError
from core.intake.scan import Scan
from core.terms import Eye, Modality, View

from .. import site
from ..desk import Item
from . import text


def choose(item: Item, scan: Scan) -> Request:
    """Widgets lose their state when another case or page is shown, so the item keeps what was chosen."""
    before, recognised = item.request, item.first_result.modality
    left, right = st.columns(2)
    modalities, stated = list(Modality), before.modality or recognised
    modality = left.selectbox(
        "Modality",
        modalities,
        modalities.index(stated) if stated else None,
        format_func=lambda each: each.label + " (recognised)" * (each is recognised),
        placeholder="Not recognised",
        key=f"modality-{item.key}",
    )
    if modality is None:
        return Request()
    names, named = site.library().names(modality), before.model or item.first_model
    index = names.index(named) if named in names else 0
    model = right.selectbox("Model", names, index, key=f"model-{item.key}-{modality}")
    request = Request(
        modality=None if modality is recognised else modality, model=None if model == item.first_model else model
    )
    if (request.modality, request.model) != (before.modality, before.model):
        # Corrections were to another model's answer.
        item.edits = Edits(callipers=item.edits.callipers)
    item.request = request.model_copy(update=details(item, scan, modality))
    return item.request.model_copy(update={"roi": item.edits.roi})


def details(item: Item, scan: Scan, modality: Modality) -> dict[str, object]:
    if modality is Modality.FUNDUS:
        eye = st.segmented_control(
            "Eye",
            (Eye.RIGHT, Eye.LEFT),
            default=scan.eye or item.request.eye,
            format_func=str.capitalize,
            disabled=scan.eye is not None,
            key=f"eye-{item.key}",
        )
        return {"eye": eye}
    said: dict[str, object] = {}
    if modality is Modality.ULTRASOUND:
        said["view"] = st.segmented_control(
            "View", list(View), default=item.request.view, format_func=str.capitalize, key=f"view-{item.key}"
        )
    if scan.spacing:
        text.aside(f"Scale from the file: {scan.spacing.x_mm:.3f} × {scan.spacing.y_mm:.3f} mm a pixel")
    elif mm_per_pixel := _scale(item):
        said["spacing"] = square_pixels(mm_per_pixel)
    return said


def _scale(item: Item) -> float | None:
    scale_key, known_key = f"scale-{item.key}", f"known-{item.key}"

    def from_line() -> None:
        if known_mm := st.session_state[known_key]:
            try:
                st.session_state[scale_key] = spacing_from(item.edits.callipers[-1], known_mm).x_mm
            except TriscopeError as error:
                st.toast(str(error))
        st.session_state[known_key] = None

    st.session_state.setdefault(scale_key, item.request.spacing and item.request.spacing.x_mm)
    left, right = st.columns(2)
    least, most = map(float, MM_PER_PIXEL_RANGE)
    scale = left.number_input("Scale, mm a pixel", least, most, None, 0.01, "%.4f", scale_key, placeholder="Unknown")
    right.number_input(
        "Or the last line's length, mm",
        min_value=0.1,
        value=None,
        key=known_key,
        on_change=from_line,
        disabled=not item.edits.callipers,
        placeholder="Known length" if item.edits.callipers else "Measure a ruler first",
    )
    return scale
