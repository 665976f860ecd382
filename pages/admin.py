"""Site: accounts, and the audit trail."""

from functools import partial

import streamlit as st

from core.records import audit
from core.records.accounts import Role
from core.tables import as_csv

from . import access, site
from .widgets import text
from .widgets.housekeeping import attempt

MOST_SHOWN = 200


def render() -> None:
    store = site.store()
    _accounts()
    text.heading("Audit trail")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        patient_id = st.text_input("Only this patient ID").strip()

        def everything() -> bytes:
            store.log("exported the audit trail")
            return as_csv([audit.HEADER, *audit.trail(store.database, patient_id)])

        st.download_button("All as CSV", everything, "audit.csv", "text/csv", on_click="ignore")
    text.table(audit.trail(store.database, patient_id, MOST_SHOWN), audit.HEADER)


def _accounts() -> None:
    me = access.user()
    accounts = access.accounts(me.name)
    text.heading("Accounts")
    if me == access.ALONE:
        text.notice("info", "There are none, so only this computer is served. Make the first one at the command line:")
        st.code("triscope users add NAME --role admin", None)
        return
    users = accounts.users()
    text.table((each.row() for each in users), ("Name", "Full name", "Role", "Signs in"))
    adding, changing = st.columns(2)
    with adding.form("add", clear_on_submit=True):
        name, full_name = st.text_input("Name"), st.text_input("Full name")
        role, password = (
            st.selectbox("Role", list(Role)),
            st.text_input("Password", type="password", placeholder="None for OIDC"),
        )
        if st.form_submit_button("Add the account"):
            attempt(partial(accounts.add, name, role or Role.CLINICIAN, password or None, full_name))
    with changing.form("change", clear_on_submit=True):
        chosen = st.selectbox("Account", [each.name for each in users], None)
        new_role = st.selectbox("New role", list(Role), None, placeholder="As it is")
        new_password = st.text_input("New password", type="password", placeholder="As it is")
        state = st.selectbox("State", ("Enabled", "Disabled"), None, placeholder="As it is")
        if st.form_submit_button("Change and unlock") and chosen:
            disabled = None if state is None else state == "Disabled"
            attempt(partial(accounts.change, chosen, role=new_role, password=new_password or None, disabled=disabled))
