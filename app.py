"""The Streamlit app: its pages, its own routes, and the guard in front of them all."""

import streamlit as st
from starlette.middleware import Middleware

from core.errors import TriscopeError
from core.settings import RESEARCH_USE, SHIPPED_DATA
from pages import compare, device, evaluate, models, patients, review, site, study
from pages.guard import Guard
from pages.widgets import routes, text

ICON = str(SHIPPED_DATA / "icon.svg")


def main() -> None:
    st.set_page_config(page_title="Triscope", page_icon=ICON, layout="wide")
    st.logo(ICON)
    text.style()
    page = st.navigation(
        [
            st.Page(review.render, title="Review", url_path="review", default=True),
            st.Page(patients.render, title="Patients", url_path="patients"),
            st.Page(compare.render, title="Compare", url_path="compare"),
            st.Page(evaluate.render, title="Evaluate", url_path="evaluate"),
            st.Page(models.render, title="Models", url_path="models"),
            st.Page(device.render, title="Device", url_path="device"),
            st.Page(study.render, title="Cholecystitis study", url_path="study"),
        ],
        position="top",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.header(page.title, anchor=False, width="content")
        st.caption(RESEARCH_USE, text_alignment="right")
    try:
        # It takes up the jobs that an earlier server left.
        site.foreman()
        page.run()
    except TriscopeError as error:
        text.notice("error", str(error))


app = st.App(main, routes=routes.ROUTES, middleware=[Middleware(Guard)])
