"""The SQLite database, at the version that this program knows."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from ..errors import TriscopeError

VERSION = "0002"
DATABASE = "triscope.sqlite"
BEFORE_UPGRADE = "before-upgrade-from-{}.sqlite"
MIGRATIONS = Path(__file__).with_name("migrations")


def now() -> datetime:
    """As the tables hold times: UTC, with no zone."""
    return datetime.now(UTC).replace(tzinfo=None)


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with self.explained():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A folder that holds other things is not Triscope's to close. What Triscope puts in it is private anyway.
            if not any(folder.iterdir()):
                folder.chmod(0o700)
            (folder / DATABASE).touch(mode=0o600)
            self._engine = open_database(folder / DATABASE)
        self._writer = self._engine.execution_options(writes=True)

    @contextmanager
    def session(self, *, writes: bool = False) -> Iterator[Session]:
        with self.explained(), Session(self._writer if writes else self._engine) as session, session.begin():
            yield session

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, DBAPIError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else getattr(error, "orig", error)
            raise TriscopeError(f"The records in {self.folder} cannot be used: {cause}. Nothing was saved.") from error


def copy_database(path: Path, to: Path) -> None:
    """As it stands at one moment, whoever is writing."""
    to.touch(mode=0o600)
    with closing(sqlite3.connect(path, timeout=30)) as source, closing(sqlite3.connect(to, timeout=30)) as copy:
        source.backup(copy)


def open_database(path: Path) -> Engine:
    """Connections of `engine.execution_options(writes=True)` take the write lock as they begin."""
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 30}, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # sqlite3 would begin transactions only before data changes, and leave a migration half done.
        connection.isolation_level = None
        connection.execute("PRAGMA foreign_keys = ON")
        # Or an erased patient would stay in the file's free pages.
        connection.execute("PRAGMA secure_delete = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A reader that becomes a writer fails at once if another got in between. A writer from the start waits.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")

    with engine.connect() as connection:
        version = _version(connection)
    if version is not None and version > VERSION:
        raise TriscopeError(f"{path} was written by a newer Triscope. Upgrade to open it. It has not been changed.")
    if version != VERSION:
        _upgrade(engine, path)
    return engine


def _version(connection: Connection) -> str | None:
    known = inspect(connection).has_table("alembic_version")
    return str(connection.scalar(text("SELECT version_num FROM alembic_version"))) if known else None


def _upgrade(engine: Engine, path: Path) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with engine.execution_options(writes=True).begin() as connection:
        # Under the lock, so that a second process cannot replace the copy with one that is already migrated.
        if (version := _version(connection)) not in (None, VERSION):
            copy_database(path, path.with_name(BEFORE_UPGRADE.format(version)))
        config.attributes["connection"] = connection
        command.upgrade(config, VERSION)
