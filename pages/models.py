"""Models: each card with what was measured, the site's defaults, and importing a file."""

from typing import get_args

import numpy as np
import streamlit as st

from core.errors import TriscopeError
from core.evaluation import charts
from core.importing.add import add
from core.importing.form import MOST_BYTES, STEPS, Form, Kind, Scaling
from core.intake.files import File
from core.records.accounts import Role
from core.runtime.library import CARD, Bundle
from core.runtime.manifest import BoxOrder
from core.terms import Modality

from . import access, site
from .widgets import text
from .widgets.tables import show_chart


def render() -> None:
    library = site.library()
    for problem in library.problems:
        text.notice("error", problem)
    bundles = sorted(
        library.bundles.values(),
        key=lambda each: (
            each.manifest.modality is None,
            each.manifest.modality != Modality.FUNDUS,
            each.manifest.modality or "",
            not each.manifest.default,
        ),
    )
    listing, card = st.columns([2, 5], gap="large")
    with listing:
        ids = [each.manifest.id for each in bundles]
        if "imported" in st.session_state:
            st.session_state["card"] = st.session_state.pop("imported")
        chosen = st.selectbox("Model", ids, key="card")
        text.heading("This site's defaults")
        for modality in Modality:
            names, key = library.names(modality), f"default-{modality}"
            st.session_state[key] = next(iter(names), None)
            st.selectbox(
                modality.label,
                names,
                key=key,
                on_change=_choose_default,
                args=(key,),
                disabled=access.user().role is not Role.ADMIN,
            )
        text.heading("Your own")
        if access.user().role is not Role.CLINICIAN and st.button("Import a .tflite file"):
            _import()
        text.aside("To fine-tune on your own images, run this. The model then appears here, with its learning curves.")
        st.code("triscope train fundus-mobilenetv2 --fine-tune --data labels.csv", None, wrap_lines=True)
    with card:
        _card(library.bundles[chosen])


def _choose_default(key: str) -> None:
    if access.user().role is Role.ADMIN:
        site.library().choose_default(st.session_state[key])
        site.store().log("changed a default model", detail=st.session_state[key])


def _card(bundle: Bundle) -> None:
    manifest, path = bundle.manifest, bundle.folder / CARD
    before, mark, after = (path.read_text("utf-8") if path.exists() else "").partition("\n## Measured\n")
    st.markdown(_lowered(before))
    shown = [each for each in manifest.confusions if each.split == "test"] or manifest.confusions
    for place, each in zip(st.columns(2), shown, strict=False):
        with place:
            title = f"Measured: {each.variant} on real {each.split} images"
            show_chart(charts.matrix(each.labels, np.array(each.counts), title=title))
            text.aside(f"Not assessed: {each.not_assessed:,}.")
    if manifest.losses:
        show_chart(charts.learning(manifest.losses))
    st.markdown(_lowered(mark + after))


def _lowered(markdown: str) -> str:
    return f"\n{markdown}".replace("\n#", "\n###")


@st.dialog("Import a model", width="medium")
def _import() -> None:
    sent = st.file_uploader("A .tflite file", max_upload_size=MOST_BYTES // 1_000_000)
    left, middle, right = st.columns(3)
    model_id = left.text_input("Id", placeholder="my-model").strip().lower()
    modality = middle.selectbox("Modality", list(Modality), format_func=lambda each: each.label) or Modality.FUNDUS
    kinds = [Kind.CLASSIFIER, *{Modality.CT: [Kind.DETECTOR], Modality.ULTRASOUND: [Kind.SEGMENTER]}.get(modality, [])]
    kind = right.selectbox("Kind", kinds, format_func=str.capitalize)
    examples = {
        Kind.CLASSIFIER: "0, 1, 2, 3, 4",
        Kind.DETECTOR: "gallbladder, stone",
        Kind.SEGMENTER: "background, lumen",
    }
    labels = st.text_input("Labels, in the order of the outputs", placeholder=examples[kind])
    left, right = st.columns([1, 2])
    scaling = left.selectbox("Input scaling", list(Scaling), None, placeholder="As it was trained")
    titles = {step.kind: step.title for step in STEPS[modality]}
    steps = right.multiselect("Steps", titles, format_func=titles.__getitem__, placeholder="Resize only")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        keep_proportions, blue_first = st.checkbox("Pad to keep proportions"), st.checkbox("Blue first (BGR)")
        box_order = (
            st.selectbox("Box order", get_args(BoxOrder), None, placeholder="The layout's own")
            if kind is Kind.DETECTOR
            else None
        )
        threshold = 0.5 if kind is Kind.CLASSIFIER else st.number_input("Threshold", 0.05, 0.99, 0.5)
    if st.button("Try it and import", type="primary", disabled=not (sent and scaling)) and sent:
        try:
            form = Form.of(
                id=model_id,
                modality=modality,
                kind=kind,
                labels=labels,
                scaling=scaling,
                steps=steps,
                keep_proportions=keep_proportions,
                blue_first=blue_first,
                box_order=box_order,
                threshold=threshold,
            )
            with st.spinner("Trial run"):
                st.session_state["imported"] = add(File.holding(sent.name, sent.getvalue()), form, site.library()).id
            site.store().log("imported a model", detail=form.id)
        except TriscopeError as error:
            text.notice("error", str(error))
        else:
            st.rerun()
