"""Device: time models on a phone or on this computer, and check that a phone gives the same answers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from core.android import device, programs
from core.android.bench import Bench, files_of, push
from core.android.health import HOST, identity_of, survey, survey_rows
from core.android.log import Backend
from core.android.measurements import save
from core.android.parity import check
from core.android.timing import JOB, Sweep
from core.errors import TriscopeError
from core.settings import cores

from . import site
from .desk import Desk, Shown
from .widgets import text
from .widgets.jobs import show_jobs
from .widgets.measurements import show_measurements
from .widgets.upload import open_cases


def render() -> None:
    ready = [entry["serial"] for entry in _devices() if not entry["problem"]]
    serial = st.selectbox("Device", [*ready, HOST], format_func=lambda each: "This computer" if each == HOST else each)
    views: dict[str, Callable[[str], None]] = {
        "Time": _time,
        **({} if serial == HOST else {"Same answers": _parity, "Files": _files}),
    }
    view = st.segmented_control("Task", views, default="Time", required=True, label_visibility="collapsed")
    with st.container(border=True), _told():
        views[str(view)](serial)
    show_jobs(JOB)
    show_measurements()


@contextmanager
def _told() -> Iterator[None]:
    try:
        yield
    except TriscopeError as error:
        text.notice("error", str(error))


def _devices() -> list[dict[str, Any]]:
    """adb is started only when the user asks."""
    with st.container(horizontal=True):
        look, wireless = st.button("Look for devices"), st.popover("Connect wirelessly")
    with wireless, st.form("wireless", border=False):
        address = st.text_input("Address and port", placeholder="192.168.1.20:5555").strip()
        code = st.text_input("Pairing code, the first time").strip()
        joining = st.form_submit_button("Connect")
    with st.container(), _told():
        if joining:
            text.notice("done", device.connect(address, code or None))
        if look or joining:
            st.session_state["devices"] = []
            st.session_state["devices"] = survey()
            if not st.session_state["devices"]:
                text.notice("info", device.NO_DEVICE)
    found: list[dict[str, Any]] = st.session_state.get("devices", [])
    with st.container():
        if found:
            header, *rows = survey_rows(found)
            text.table(rows, header)
    return found


def _time(serial: str) -> None:
    library, here = site.library(), serial == HOST
    models = st.multiselect("Models", library.names(), placeholder="Choose one or more", select_all=False)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        kind = (None if here else st.selectbox("Program", list(programs.Kind), width=150)) or programs.Kind.CLASSIC
        backends = (
            [Backend.XNNPACK]
            if here
            else st.pills("Back ends", kind.backends, selection_mode="multi", default=Backend.XNNPACK)
        )
        counts = [count for count in (1, 2, 4, 8) if not here or count <= cores()]
        threads = st.pills("Threads", counts, selection_mode="multi", default=counts[:3][-1])
        runs = st.number_input("Runs", 1, 10_000, 50, width=150)
        if st.button("Start timing", type="primary", disabled=not (models and backends and threads)):
            sweep = Sweep(device=serial, models=models, backends=backends, threads=threads, runs=runs, program=kind)
            site.foreman().add(JOB, "This computer" if here else serial, sweep.model_dump(mode="json"))


def _parity(serial: str) -> None:
    desk, library = Desk.of_session(), site.library()
    item = open_cases(
        desk, "Drop in a real image. Its preprocessed pixels go to the device, and are removed after the run."
    )
    if not item or not item.first_result.modality:
        return
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        name = st.selectbox("Model", library.names(item.first_result.modality))
        backends = st.pills(
            "Back ends", programs.Kind.CLASSIC.backends, selection_mode="multi", default=Backend.XNNPACK
        )
        pressed = st.button("Compare", type="primary", disabled=not backends)
    shown = desk.open(item).answer(
        item.request.model_copy(update={"model": None if name == item.first_model else name})
    )
    if pressed and isinstance(shown, Shown):
        with st.spinner("Running on the device"), Bench.on(serial, programs.Kind.CLASSIC, lambda: None) as bench:
            for backend in backends:
                with _told():
                    save(site.store().database, check(bench, Backend(backend), [shown.analysis], library))


def _files(serial: str) -> None:
    library = site.library()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = st.multiselect("Models to push", library.names(), select_all=False)
        pushing, cleaning = st.button("Push", disabled=not names), st.button("Remove Triscope's files from the device")
    for model in (each for name in names if pushing for each in files_of(library.model(name))):
        path, sent = push(device.Device(serial), model)
        text.notice("done", f"{model.name} {'was sent and checked' if sent else 'is there already'}: {path}")
    if cleaning:
        device.Device(serial).clean()
        text.notice("done", f"{device.FOLDER} is removed.")
    text.heading(f"Google's {programs.NAME}")
    with st.container(horizontal=True):
        wanted = [kind for kind in programs.Kind if st.button(f"Download the {kind} program from Google")]
    for kind in wanted:
        with st.spinner("Downloading"):
            programs.download(kind, identity_of(device.Device(serial)))
    sent_file = st.file_uploader("Or supply it as a file", max_upload_size=programs.MOST_BYTES // 1_000_000)
    if sent_file and st.button("Keep this program"):
        programs.keep(sent_file.getvalue())
    text.table((kind, abi, f"SHA-256 {sha256}") for (kind, abi), sha256 in programs.kept().items())
