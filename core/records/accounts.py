"""Who may use a site, and who is signed in."""

import hashlib
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from ..errors import TriscopeError, UsageError
from ..site import site_settings
from . import audit
from .database import Database, now
from .tables import SignInRow, UserRow

PASSWORD_LENGTHS = range(12, 201)
MOST_ATTEMPTS, LOCKED_FOR = 5, timedelta(minutes=15)
LONGEST_SIGN_IN = timedelta(hours=12)
WRONG = f"The name or the password is wrong. After {MOST_ATTEMPTS} wrong attempts an account is locked for 15 minutes."


class Role(StrEnum):
    CLINICIAN = "clinician"
    RESEARCHER = "researcher"
    ADMIN = "admin"


@dataclass(frozen=True)
class User:
    name: str
    full_name: str
    role: Role
    disabled: bool = False
    by_oidc: bool = False

    @property
    def sees_identities(self) -> bool:
        return self.role is not Role.RESEARCHER

    def row(self) -> tuple[str, ...]:
        return (
            self.name,
            self.full_name,
            self.role,
            "disabled" if self.disabled else "OIDC" if self.by_oidc else "password",
        )

    @property
    def signature(self) -> str:
        return f"{self.full_name} ({self.name})" if self.full_name else self.name


class Accounts:
    def __init__(self, database: Database, actor: str = "") -> None:
        self._database, self._actor = database, actor

    def users(self) -> list[User]:
        with self._database.session() as session:
            return [_user(row) for row in session.scalars(select(UserRow).order_by(UserRow.name))]

    def are_needed(self) -> bool:
        """From the first account on. An account is disabled and never deleted, so this never goes back."""
        with self._database.session() as session:
            return session.scalar(select(UserRow.key).limit(1)) is not None

    def add(self, name: str, role: Role, password: str | None, full_name: str = "") -> None:
        """With no password, the name is the subject or the verified e-mail address that the OIDC provider gives."""
        name, full_name = name.strip(), " ".join(full_name.split())
        if not re.fullmatch(r"[\w.@+|:-]{1,100}", name) or len(full_name) > 100 or not full_name.isprintable():
            raise UsageError(
                "A name has up to 100 letters, digits and any of . @ + - _, and a full name up to 100 characters."
            )
        hashed = None if password is None else _hashed(password)
        with self._database.session(writes=True) as session:
            if _row(session, name):
                raise TriscopeError(f"There is already an account {name}.")
            session.add(
                UserRow(name=name, folded=name.casefold(), full_name=full_name, role=role, password_hash=hashed)
            )
            audit.note(session, self._actor, "added an account", detail=f"{name}, {role}")

    def change(
        self, name: str, *, role: Role | None = None, password: str | None = None, disabled: bool | None = None
    ) -> None:
        """The user is signed out everywhere, and unlocked."""
        hashed = None if password is None else _hashed(password)
        with self._database.session(writes=True) as session:
            row = _row(session, name)
            if row is None:
                raise TriscopeError(f"There is no account {name!r}.")
            row.role, row.password_hash = role or row.role, hashed or row.password_hash
            row.disabled, row.failures, row.locked_until = row.disabled if disabled is None else disabled, 0, None
            session.execute(delete(SignInRow).filter_by(user_key=row.key))
            done = filter(
                None,
                (
                    row.name,
                    role,
                    password and "new password",
                    {True: "disabled", False: "enabled", None: ""}[disabled],
                ),
            )
            audit.note(session, self._actor, "changed an account", detail=", ".join(done))

    def sign_in(self, name: str, password: str) -> str:
        """The token for the cookie. The attempt is counted before it is checked, so parallel guesses gain nothing."""
        with self._database.session(writes=True) as session:
            row = _row(session, name)
            hashed = row.password_hash if row and not row.disabled and (row.locked_until or now()) <= now() else None
            if row and hashed:
                row.failures += 1
                if row.failures >= MOST_ATTEMPTS:
                    row.failures, row.locked_until = 0, now() + LOCKED_FOR
        try:
            # An unknown name takes as long as a known one.
            right: bool = PasswordHasher().verify(hashed or _decoy(), password[: PASSWORD_LENGTHS.stop])
        except VerificationError:
            right = False
        with self._database.session(writes=True) as session:
            row = _row(session, name)
            if row and right and row.password_hash == hashed:
                return _begin(session, row)
            # What was typed for an unknown name may be a password.
            audit.note(session, row.name if row else "(unknown)", "failed to sign in")
        raise TriscopeError(WRONG)

    def sign_in_as(self, subject: str, verified_email: str | None) -> str:
        """On the OIDC provider's word. It never opens an account that has a password."""
        with self._database.session(writes=True) as session:
            by_subject = session.scalar(select(UserRow).filter_by(name=subject))
            row = by_subject or (_row(session, verified_email) if verified_email else None)
            if row and row.password_hash is None and not row.disabled:
                return _begin(session, row)
            audit.note(session, "(unknown)", "failed to sign in", detail="OIDC")
        raise TriscopeError("You have no account at this site. Ask its administrator for one.")

    def user_of(self, token: str | None, *, active: bool = False) -> User | None:
        """`active` says that the user has just done something, which puts off the idle sign-out."""
        idle = timedelta(minutes=site_settings().idle_minutes)
        own = SignInRow.token_sha256 == _digest(token or "")
        alive = SignInRow.seen_at > now() - idle, SignInRow.began_at > now() - LONGEST_SIGN_IN
        with self._database.session() as session:
            found = session.execute(select(UserRow, SignInRow.seen_at).join(SignInRow).where(own, *alive)).first()
            user = _user(found[0]) if found and not found[0].disabled else None
        if user and found and active and now() - found[1] > idle / 30:
            # On a full disk a user can still read.
            with suppress(TriscopeError), self._database.session(writes=True) as session:
                session.execute(update(SignInRow).where(own).values(seen_at=now()))
        return user

    def sign_out(self, token: str | None) -> None:
        if user := self.user_of(token):
            with self._database.session(writes=True) as session:
                session.execute(delete(SignInRow).filter_by(token_sha256=_digest(token or "")))
                audit.note(session, user.name, "signed out")


def _begin(session: Session, row: UserRow) -> str:
    token = secrets.token_urlsafe()
    row.failures, row.locked_until = 0, None
    session.execute(delete(SignInRow).where(SignInRow.began_at < now() - LONGEST_SIGN_IN))
    session.add(SignInRow(token_sha256=_digest(token), user_key=row.key, began_at=now(), seen_at=now()))
    audit.note(session, row.name, "signed in")
    return token


def _row(session: Session, name: str) -> UserRow | None:
    return session.scalar(select(UserRow).filter_by(folded=name.strip().casefold()))


def _user(row: UserRow) -> User:
    return User(row.name, row.full_name, Role(row.role), row.disabled, row.password_hash is None)


def _hashed(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise UsageError(f"A password needs {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters.")
    return PasswordHasher().hash(password)


@cache
def _decoy() -> str:
    return PasswordHasher().hash(secrets.token_hex())


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
