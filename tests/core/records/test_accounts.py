import json
from datetime import timedelta

import pytest

from core.errors import TriscopeError
from core.records import accounts as module
from core.records.accounts import MOST_ATTEMPTS, Accounts, Role
from core.records.audit import trail
from core.records.database import now
from tests.commands import triscope

PASSWORD = "correct horse battery"


@pytest.fixture
def accounts(store):
    Accounts(store.database).add("Ada", Role.CLINICIAN, PASSWORD)
    return Accounts(store.database)


@pytest.fixture
def later(monkeypatch):
    return lambda minutes: monkeypatch.setattr(module, "now", lambda: now() + timedelta(minutes=minutes))


def test_attempts_are_limited(accounts, later, store):
    for name, password in (*[("ada", "wrong")] * MOST_ATTEMPTS, ("ada", PASSWORD), ("my password", PASSWORD)):
        with pytest.raises(TriscopeError, match="name or the password is wrong"):
            accounts.sign_in(name, password)
    later(16)
    assert accounts.user_of(accounts.sign_in(" ADA ", PASSWORD)).name == "Ada"
    assert "my password" not in str(trail(store.database))


def test_only_activity_puts_off_the_idle_sign_out(accounts, later):
    busy, idle = (accounts.sign_in("ada", PASSWORD) for _ in range(2))
    later(10)
    assert accounts.user_of(busy, active=True) == accounts.user_of(idle)
    later(20)
    assert (accounts.user_of(busy).name, accounts.user_of(idle), accounts.user_of(None)) == ("Ada", None, None)


def test_a_change_signs_out_and_no_secret_is_stored(accounts, store, home):
    token = accounts.sign_in("ada", PASSWORD)
    store.database.snapshot(home / "snapshot")
    stored = (home / "snapshot").read_bytes()
    assert [each.encode() in stored for each in (token, PASSWORD, "$argon2id$")] == [False, False, True]
    accounts.change("ada", disabled=True)
    assert (accounts.user_of(token), accounts.are_needed()) == (None, True)
    with pytest.raises(TriscopeError):
        accounts.sign_in("ada", PASSWORD)


def test_oidc_and_passwords_do_not_open_each_others_accounts(accounts):
    accounts.add("bo@example.org", Role.ADMIN, None)
    assert accounts.user_of(accounts.sign_in_as("123", "Bo@example.org")).role is Role.ADMIN
    for attempt in (
        lambda: accounts.sign_in_as("Ada", None),
        lambda: accounts.sign_in_as("123", None),
        lambda: accounts.sign_in("bo@example.org", ""),
    ):
        with pytest.raises(TriscopeError):
            attempt()


def test_the_commands(store):
    assert triscope("users", "add", "ada", typed="short\n").returncode == 2
    assert triscope("users", "add", "ada", "--full-name", "Ada Example", typed=PASSWORD + "\n").returncode == 0
    assert triscope("users", "change", "ADA", "--role", "researcher").returncode == 0
    assert [(each["full_name"], each["role"]) for each in json.loads(triscope("users", "--json").stdout)] == [
        ("Ada Example", "researcher")
    ]
    assert Accounts(store.database).sign_in("ada", PASSWORD)
    assert "changed an account" in triscope("audit").stdout
