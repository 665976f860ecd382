"""What a released version stored opens, whole, in this one."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from core.records.backup import verify
from core.records.database import DATABASE, VERSION
from core.records.housekeeping import erase
from core.records.store import Store
from core.records.worklist import waiting
from core.runtime.manifest import Manifest
from core.settings import ROOT
from tests.stores.make import contents, site_contents

STORES = sorted((ROOT / "tests" / "stores").glob("[0-9]*"))


def holds(now, then):
    """Later versions may add fields, and may change or lose none."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def install(folder, home):
    shutil.copytree(folder / "originals", home / "originals")
    for path in folder.glob("*.txt"):
        shutil.copy(path, home)
    with closing(sqlite3.connect(home / DATABASE)) as connection:
        connection.executescript((folder / "database.sql").read_text("utf-8"))


def test_an_older_store_is_copied_first_and_an_erasure_reaches_the_copy(home):
    install(STORES[0], home)
    with closing(sqlite3.connect(home / DATABASE)) as connection:
        before = list(connection.iterdump())
    store, copy = Store(home), home / "before-upgrade-from-0001.sqlite"
    with closing(sqlite3.connect(copy)) as connection:
        assert list(connection.iterdump()) == before
    erase(store, "P1")
    assert [name in path.read_bytes() for path in (copy, home / DATABASE) for name in (b"Phantom", b"P'2")] == [
        False,
        True,
    ] * 2


def test_there_is_a_store_of_this_version():
    assert STORES[-1].name == VERSION


@pytest.mark.parametrize("folder", STORES, ids=lambda folder: folder.name)
def test_it_opens_whole(folder, home):
    install(folder, home)
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    assert {case["line"]["modality"] for case in expected} == {"fundus", "ct", "ultrasound"}
    assert holds(contents(Store(home)), expected)
    if (folder / "site.json").exists():
        assert holds(site_contents(Store(home)), json.loads((folder / "site.json").read_text("utf-8")))
    assert [each.patient_id for each in Store(home).search("один ntom")] == ["P1"]
    assert verify(Store(home)) == ([], set())
    unsigned = {case["line"]["case_id"] for case in expected if not case["line"].get("signature")}
    assert set() < {each.case.case_id for each in waiting(Store(home))} <= unsigned
    for path in folder.glob("*manifest.json"):
        assert holds(
            Manifest.model_validate_json(path.read_bytes()).model_dump(mode="json"), json.loads(path.read_bytes())
        )
