"""Where files come in."""

import streamlit as st
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.demo import real_retina
from core.intake.files import File
from core.result import Result

from ..desk import Desk, Item
from . import text

MOST_REFUSALS_SHOWN = 5


def open_cases(desk: Desk, hint: str) -> Item | None:
    """The drop zone, and the choice among the cases that came through it."""
    _upload(desk)
    with st.container():
        _refusals(desk.refusals)
    if not desk.items:
        text.notice("info", hint)
    return _pick(desk) if desk.items else None


def _refusals(refusals: list[Result]) -> None:
    for refusal in refusals[:MOST_REFUSALS_SHOWN]:
        text.notice("error", f"{refusal.source}: {refusal.reason}")
    if more := refusals[MOST_REFUSALS_SHOWN:]:
        with st.expander(f"{len(more)} more files were refused"):
            text.table((each.source, str(each.reason)) for each in more)


def _pick(desk: Desk) -> Item | None:
    items = {item.key: item for item in desk.items}
    labels = {key: f"{number}. {item.found.source}" for number, (key, item) in enumerate(items.items(), 1)}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = st.selectbox(
            "Case",
            items,
            desk.items.index(desk.current) if desk.current else None,
            format_func=labels.__getitem__,
            key=f"case-{desk.uploads}-{len(items)}",
            label_visibility="collapsed",
            placeholder="Choose a case",
        )
        desk.current = items.get(key or "")
        if desk.current:
            st.button("Close case", on_click=desk.close, args=(desk.current,))
    return desk.current


def _upload(desk: Desk) -> None:
    drop, options = st.columns([3, 2], vertical_alignment="center")
    with options.container(horizontal=True, vertical_alignment="center"):
        example = st.button("Load an example", help="A real retina from scikit-image (Mikael Häggström, CC0).")
        folder = st.toggle("Folder", help="Pick a whole folder, such as a patient's CD.")
        stack = st.toggle(
            "One series", help="Take the pictures as the slices of one CT, in name order from the feet up."
        )
    uploaded = drop.file_uploader(
        "Images: DICOM, NIfTI, JPEG, PNG, TIFF, BMP, WebP, HEIC, or a zip of them",
        accept_multiple_files="directory" if folder else True,
        key=f"upload-{desk.uploads}",
        label_visibility="collapsed" if desk.items else "visible",
    )
    files = [real_retina()] if example else files_of(uploaded)
    if files:
        bar = st.progress(0.0, "Reading and analysing")
        desk.add(
            files,
            lambda done, total: bar.progress(done / total, f"Analysed {done} of {total}"),
            stack=stack and not example,
            folder="The folder" if folder else None,
        )
        # A new key empties the drop zone.
        desk.uploads += 1
        st.rerun()


def files_of(uploaded: list[UploadedFile]) -> list[File]:
    """They are taken from Streamlit, which would hold the bytes until the session ends."""
    context = get_script_run_ctx()
    if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
        for each in uploaded:
            context.uploaded_file_mgr.remove_file(context.session_id, each.file_id)
    return [File.holding(each.name, each.getvalue()) for each in uploaded]
