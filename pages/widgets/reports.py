"""A case's signature and readings, and its report to take away."""

from functools import partial

import streamlit as st

from core.errors import TriscopeError
from core.exchange.formats import Format, report_files, zipped
from core.records.cases import Case
from core.records.store import Store
from core.site import site_settings

from .. import site
from . import text

FILES = {
    Format.PDF: ("PDF", "pdf", "application/pdf"),
    Format.DICOM: ("DICOM", "zip", "application/zip"),
    Format.FHIR: ("FHIR", "json", "application/fhir+json"),
}


def show_standing(case: Case) -> None:
    if case.signature:
        text.notice("warning" if case.is_rejected else "done", f"{case.signature}. {case.signature.note}")
    else:
        text.notice("info", "Draft: not signed.")
    for reading in case.readings:
        text.plain(str(reading))


def offer_report(case: Case) -> None:
    """A file is made only when it is asked for, and its name holds no identity."""
    store = site.store()
    with st.container(horizontal=True):
        for kind, (label, suffix, media) in FILES.items():
            name = f"case-{case.case_id[:8]}.{suffix}"
            st.download_button(
                label,
                partial(_file, store, case.case_id, kind),
                name,
                media,
                f"{kind}-{case.case_id}",
                on_click="ignore",
            )
        sending = site_settings().pacs and st.button(
            "Send to the PACS", f"send-{case.case_id}", disabled=not case.signature
        )
    if sending:
        from core.exchange.pacs import send

        try:
            text.notice("done", f"The PACS has stored {send(store, case.case_id)} objects.")
        except TriscopeError as error:
            text.notice("error", str(error))


def _file(store: Store, case_id: str, kind: Format) -> bytes:
    files = report_files(store, case_id, kind)
    return zipped(files) if kind is Format.DICOM else next(iter(files.values()))
