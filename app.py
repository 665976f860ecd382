"""The Streamlit app: its pages, its own routes, and the guard in front of them all."""

import streamlit as st
from starlette.middleware import Middleware

from core.demo import MARK
from core.errors import TriscopeError
from core.logs import hide_values
from core.records.accounts import Role
from core.settings import RESEARCH_USE, SHIPPED_DATA, home
from pages import (
    access,
    admin,
    compare,
    device,
    evaluate,
    models,
    pacs,
    patients,
    research,
    review,
    sign_in,
    site,
    study,
    worklist,
)
from pages.guard import Guard
from pages.tour import show_tour
from pages.widgets import routes, text

ICON = str(SHIPPED_DATA / "icon.svg")
CLINIC, RESEARCH, EVERYONE = {Role.CLINICIAN, Role.ADMIN}, {Role.RESEARCHER, Role.ADMIN}, set(Role)
PAGES = {
    "review": ("Review", review.render, CLINIC),
    "worklist": ("Worklist", worklist.render, CLINIC),
    "patients": ("Patients", patients.render, CLINIC),
    "pacs": ("PACS", pacs.render, CLINIC),
    "compare": ("Compare", compare.render, EVERYONE),
    "evaluate": ("Evaluate", evaluate.render, RESEARCH),
    "models": ("Models", models.render, EVERYONE),
    "device": ("Device", device.render, RESEARCH),
    "study": ("Cholecystitis study", study.render, EVERYONE),
    "research": ("Research export", research.render, EVERYONE),
    "admin": ("Site", admin.render, {Role.ADMIN}),
}
"""By their paths. A user's first page is their home, and a page that their role lacks does not exist for them."""


def main() -> None:
    st.set_page_config(page_title="Triscope", page_icon=ICON, layout="wide")
    st.logo(ICON)
    text.style()
    user = access.enter()
    if user is None:
        st.navigation([st.Page(_signed_out, title="Signed out")], position="hidden").run()
        return
    own = [(path, title, render) for path, (title, render, roles) in PAGES.items() if user.role in roles]
    pages = {
        path: st.Page(render, title=title, url_path=path, default=path == own[0][0]) for path, title, render in own
    }
    st.session_state["pages"] = pages
    page = st.navigation(list(pages.values()), position="top")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.header(page.title, anchor=False, width="content")
        st.caption(RESEARCH_USE, text_alignment="right")
        if user != access.ALONE:
            st.text(user.signature, width="content")
            st.button("Sign out", on_click=access.sign_out)
            access.watch()
    try:
        # It takes up the jobs that an earlier server left.
        site.foreman()
        if (home() / MARK).exists() and len(pages) == len(PAGES):
            show_tour(pages)
        page.run()
    except TriscopeError as error:
        text.notice("error", str(error))


def _signed_out() -> None:
    text.notice("info", "You are signed out.")
    st.html(f'<a href="{access.SIGN_IN}" target="_self">Sign in again</a>')


hide_values()
app = st.App(main, routes=[*sign_in.ROUTES, *routes.ROUTES], middleware=[Middleware(Guard)])
