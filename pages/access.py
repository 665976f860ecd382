"""Who is using the dashboard."""

from functools import lru_cache
from pathlib import Path

import streamlit as st

from core.errors import TriscopeError
from core.records.accounts import Accounts, Role, User
from core.records.store import Store
from core.settings import home

COOKIE = "triscope"
SIGN_IN, OIDC, OIDC_BACK = "/triscope/sign-in", "/triscope/oidc", "/triscope/oidc/back"
ALONE = User("local", "", Role.ADMIN)
"""The one person at a site that has no accounts."""
WATCH_SECONDS = 10


@lru_cache(maxsize=2)
def shared_store(folder: Path) -> Store:
    return Store(folder)


def accounts(actor: str = "") -> Accounts:
    return Accounts(shared_store(home()).database, actor)


def user_of(token: str | None, *, active: bool = False) -> User | None:
    try:
        return accounts().user_of(token, active=active) if accounts().are_needed() else ALONE
    except TriscopeError:
        return None


def enter() -> User | None:
    """At the start of each run of a page. A session keeps nothing of one user for another."""
    user = user_of(st.context.cookies.get(COOKIE), active=True)
    if st.session_state.get("user") != user:
        st.session_state.clear()
        st.session_state["user"] = user
    return user


def user() -> User:
    found: User | None = st.session_state.get("user")
    if found is None:
        raise TriscopeError("You are signed out.")
    return found


def sign_out() -> None:
    accounts().sign_out(st.context.cookies.get(COOKIE))


@st.fragment(run_every=WATCH_SECONDS)
def watch() -> None:
    """It only makes the browser speak now and then, so that the guard can empty a page that was left open."""
