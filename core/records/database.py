"""The site's database, SQLite or PostgreSQL, at the version that this program knows."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, inspect, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.orm import Session

from ..errors import TriscopeError, UsageError
from .storage import Storage
from .tables import Base

VERSION = "0002"
DATABASE = "triscope.sqlite"
BEFORE_UPGRADE = "before-upgrade-from-{}.sqlite"
LOCK = 7_415_023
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
            self.storage = Storage.of(folder)
            self._engine = open_database(self.storage.database or folder / DATABASE)
        self._writer = self._engine.execution_options(writes=True)

    @contextmanager
    def session(self, *, writes: bool = False) -> Iterator[Session]:
        """One session writes at a time, across all processes and servers."""
        with self.explained(), Session(self._writer if writes else self._engine) as session, session.begin():
            if writes and session.connection() and Storage.of(self.folder) != self.storage:
                raise TriscopeError("This site has been moved. Start Triscope again. Nothing was saved.")
            yield session

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, DBAPIError, PoolTimeoutError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else getattr(error, "orig", error)
            # PostgreSQL's further lines quote values.
            cause = str(cause).partition("\n")[0]
            raise TriscopeError(f"The records of {self.folder} cannot be used: {cause}. Nothing was saved.") from error

    def snapshot(self, to: Path) -> None:
        """As a SQLite file, wherever it is kept."""
        if not self.storage.database:
            copy_database(self.folder / DATABASE, to)
            return
        with self.session() as session:
            copy_tables(session.connection(), engine := open_database(to))
        engine.dispose()

    def close(self) -> None:
        self._engine.dispose()


def copy_tables(source: Connection, target: Engine) -> None:
    """Into empty tables, in one transaction."""
    with target.execution_options(writes=True).begin() as copy:
        for table in Base.metadata.sorted_tables:
            count = select(func.count()).select_from(table)
            if copy.scalar(count):
                raise TriscopeError("That database holds records already. Nothing was moved.")
            for rows in source.execute(select(table).execution_options(yield_per=200)).mappings().partitions():
                copy.execute(table.insert(), list(map(dict, rows)))
            if copy.scalar(count) != source.scalar(count):
                raise TriscopeError(f"The copy of {table.name} is not whole. Nothing was moved.")
            if target.dialect.name == "postgresql" and (key := table.autoincrement_column) is not None:
                copy.execute(select(func.setval(func.pg_get_serial_sequence(table.name, key.name), func.max(key))))


def copy_database(path: Path, to: Path) -> None:
    """As it stands at one moment, whoever is writing."""
    to.touch(mode=0o600)
    with closing(sqlite3.connect(path, timeout=30)) as source, closing(sqlite3.connect(to, timeout=30)) as copy:
        source.backup(copy)


def open_database(place: Path | str) -> Engine:
    """A SQLite file or a PostgreSQL URL. Connections of `engine.execution_options(writes=True)` take the write lock."""
    engine = _sqlite(place) if isinstance(place, Path) else _postgresql(place)
    with engine.connect() as connection:
        version = _version(connection)
    if version is not None and version > VERSION:
        name = place if isinstance(place, Path) else "The database"
        raise TriscopeError(f"{name} was written by a newer Triscope. Upgrade to open it. It has not been changed.")
    if version != VERSION:
        _upgrade(engine, place)
    return engine


def _postgresql(address: str) -> Engine:
    if not address.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise UsageError("A database's URL is postgresql://USER:PASSWORD@HOST/NAME.")
    try:
        url = make_url(address).set(drivername="postgresql+psycopg")
        engine = create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args={"connect_timeout": 15})
    except ImportError as error:
        raise TriscopeError('PostgreSQL needs psycopg. Install ".[site]".') from error
    except (ArgumentError, ValueError):
        raise UsageError("That is not a database's URL.") from None

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # As under SQLite: a writer has the database to itself, and a reader sees one moment.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql(
            f"SELECT pg_advisory_xact_lock({LOCK})" if writes else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        )

    return engine


def _sqlite(path: Path) -> Engine:
    # Closing a file gives up all of a process's locks on it, so one that exists is not touched.
    if not path.exists():
        path.touch(mode=0o600)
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

    return engine


def _version(connection: Connection) -> str | None:
    known = inspect(connection).has_table("alembic_version")
    return str(connection.scalar(text("SELECT version_num FROM alembic_version"))) if known else None


def _upgrade(engine: Engine, place: Path | str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with engine.execution_options(writes=True).begin() as connection:
        # Under the lock, so that a second process cannot replace the copy with one that is already migrated.
        if (version := _version(connection)) not in (None, VERSION) and isinstance(place, Path):
            copy_database(place, place.with_name(BEFORE_UPGRADE.format(version)))
        config.attributes["connection"] = connection
        command.upgrade(config, VERSION)
