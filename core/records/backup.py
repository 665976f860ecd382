"""A site as one zip file, and the check of everything that is stored."""

import hashlib
import json
import os
import sqlite3
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from pydantic import ValidationError
from sqlalchemy import select, text
from sqlalchemy.orm import Session

from ..errors import TriscopeError
from ..intake.files import File
from ..runtime.library import Library
from .cases import Case
from .database import DATABASE, VERSION
from .originals import MissingError, sync_folder
from .storage import PLACE, STORAGE
from .store import ORIGINALS, Store
from .tables import CaseRow, OriginalRow

LISTING = "triscope-backup.json"
PASSING = ("*.partial", "*.partial.npz", "*.lock", "*.sqlite-journal")
FILLED_TABLES = ("patients", "runs", "measurements", "users", "classifiers")


def back_up(store: Store, to: Path) -> int:
    """The number of files. The database is copied first: the originals that it names were stored before that."""
    if to.exists() or store.folder.resolve() in to.resolve().parents:
        raise TriscopeError(f"{to} exists already, or lies in the data folder. Choose a new file elsewhere.")
    store.log("made a backup")
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=to.parent) as scratch:
            snapshot, unfinished = Path(scratch, DATABASE), Path(scratch, "backup")
            store.database.snapshot(snapshot)
            with closing(sqlite3.connect(snapshot)) as copy:
                wanted = [each for (each,) in copy.execute("SELECT DISTINCT sha256 FROM originals")]
            unfinished.touch(mode=0o600)
            files = {
                name: path for name, path in _files(store.folder) if not name.startswith((f"{ORIGINALS}/", STORAGE))
            }
            hashes = {}
            with zipfile.ZipFile(unfinished, "w") as archive:
                for name, path in (files | {DATABASE: snapshot}).items():
                    hashes[name] = _copy(path.open("rb"), archive.open(name, "w", force_zip64=True))
                for sha256 in wanted:
                    name = f"{ORIGINALS}/{sha256[:2]}/{sha256}"
                    with suppress(MissingError):
                        hashes[name] = _copy(
                            store.originals.file(sha256, "").open(), archive.open(name, "w", force_zip64=True)
                        )
                archive.writestr(LISTING, json.dumps({"version": VERSION, "sha256": hashes}))
            with unfinished.open("rb+") as written:
                os.fsync(written.fileno())
            unfinished.rename(to)
    except (OSError, sqlite3.Error) as error:
        raise TriscopeError(f"The backup cannot be made: {error}. Nothing was written.") from error
    sync_folder(to.parent)
    if faulty := [each for each in wanted if hashes.get(f"{ORIGINALS}/{each[:2]}/{each}") != each]:
        raise TriscopeError(
            f"{to} is written, but {len(faulty)} originals were missing or damaged. "
            "Keep your older backups, and run `triscope verify`."
        )
    return len(hashes)


def restore(archive_path: Path, folder: Path) -> int:
    """Into a folder that holds no records. Every file is checked before any is put in place."""
    try:
        if _is_used(folder):
            raise TriscopeError(
                f"{folder} holds records already. Point TRISCOPE_HOME at a new folder, or move this one away."
            )
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with zipfile.ZipFile(archive_path) as archive, tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
            listing = json.loads(archive.read(LISTING))
            if listing["version"] > VERSION:
                raise TriscopeError(f"{archive_path} was written by a newer Triscope. Upgrade to restore it.")
            # The database comes last, so a restore that is broken off leaves no record without its files.
            names = sorted({*listing["sha256"], DATABASE}, key=lambda name: name == DATABASE)
            for number, name in enumerate(names):
                target = (folder / name).resolve()
                with Path(scratch, str(number)).open("wb") as copy:
                    unpacked = _copy(archive.open(name), copy, sync=True)
                if folder.resolve() not in target.parents or unpacked != listing["sha256"][name]:
                    raise zipfile.BadZipFile(f"{name} is not what was written")
            for number, name in enumerate(names):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, str(number)).chmod(0o600)
                Path(scratch, str(number)).replace(folder / name)
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError) as error:
        raise TriscopeError(f"{archive_path} is not a whole Triscope backup: {error}. Nothing was restored.") from error
    except (OSError, sqlite3.Error) as error:
        raise TriscopeError(f"{archive_path} cannot be restored: {error}.") from error
    Store(folder).log("restored a backup")
    return len(names)


def verify(store: Store) -> tuple[list[str], set[str]]:
    """What is wrong, and the originals that no case uses. An interrupted save can leave one of those."""
    with store.database.session() as session:
        problems = [] if store.database.storage.database else _faults_of_sqlite(session)
        used = {row.sha256: row.case_id for row in session.execute(select(OriginalRow.sha256, OriginalRow.case_id))}
        for row in session.scalars(select(CaseRow).execution_options(yield_per=500)):
            try:
                Case.of(row)
            except ValidationError:
                problems.append(f"Case {row.case_id} cannot be read.")
        problems += [
            f"Case {each} has no original."
            for each in session.scalars(select(CaseRow.case_id).where(~CaseRow.originals.any()))
        ]
    for sha256, case_id in used.items():
        try:
            store.originals.file(sha256, "")
        except MissingError as error:
            problems.append(f"Case {case_id}: {error}")
    library = Library(store.folder / "models")
    for bundle in library.bundles.values():
        paths = {bundle.folder / each.file: each.sha256 for each in bundle.manifest.variants.values()}
        problems += [
            f"{path} is missing or damaged."
            for path, sha256 in paths.items()
            if not path.is_file() or File.at(path).sha256 != sha256
        ]
    return [*problems, *library.problems], store.originals.hashes() - used.keys()


def _faults_of_sqlite(session: Session) -> list[str]:
    damaged = [f"Database: {line}" for line in session.scalars(text("PRAGMA integrity_check")) if line != "ok"]
    return damaged + [
        f"Database: a row of {row[0]} has lost its {row[2]}."
        for row in session.execute(text("PRAGMA foreign_key_check"))
    ]


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if (
            path.is_file()
            and not any(map(path.match, PASSING))
            and not any(part.startswith(".") for part in name.parts)
        ):
            yield name.as_posix(), path


def _copy(source: IO[bytes], target: IO[bytes], *, sync: bool = False) -> str:
    digest = hashlib.sha256()
    with source, target:
        while block := source.read(1 << 20):
            digest.update(block)
            target.write(block)
        if sync:
            target.flush()
            os.fsync(target.fileno())
    return digest.hexdigest()


def _is_used(folder: Path) -> bool:
    """Any command makes an empty database, which does not count. Nor do the originals of a restore that broke off."""
    if any(not name.startswith((DATABASE, PLACE, f"{ORIGINALS}/")) for name, _ in _files(folder)):
        return True
    if not (folder / DATABASE).exists():
        return False
    with closing(sqlite3.connect(folder / DATABASE)) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        return any(database.execute(f"SELECT 1 FROM {name}").fetchone() for name in FILLED_TABLES if name in tables)
