"""Work in the background, with its progress."""

import streamlit as st

from core.jobs.queue import State

from .. import site
from . import text


def show_jobs(kind: str) -> None:
    """The whole page runs again when a job ends, so that its result appears."""
    queue = site.foreman().queue
    at_first = {job.key for job in queue.jobs(kind) if job.is_open}

    @st.fragment(run_every=0.7 if at_first else None)
    def listed() -> None:
        jobs = queue.jobs(kind)
        if {job.key for job in jobs if job.is_open} != at_first:
            st.rerun()
        for job in jobs:
            with st.container(horizontal=True, vertical_alignment="center", border=True):
                if job.is_open:
                    with st.container(gap="xsmall"):
                        doing = f"{job.done:,} of {job.total:,}. {job.message}" if job.total else "Waiting"
                        text.plain(f"{job.title}: {doing}")
                        st.progress(min(1.0, job.done / (job.total or 1)))
                    st.button("Cancel", f"cancel-{job.key}", on_click=queue.cancel, args=(job.key,))
                    continue
                if job.state is State.FAILED:
                    text.notice("error", job.message, job.title)
                else:
                    text.notice("info", f"Cancelled at {job.done:,} of {job.total:,}.", job.title)
                st.button("Go on", f"resume-{job.key}", on_click=queue.resume, args=(job.key,))
                st.button("Dismiss", f"dismiss-{job.key}", on_click=queue.dismiss, args=(job.key,))

    with st.container():
        listed()
