"""What a released version stored opens, whole, in this one."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from core.records.database import DATABASE, VERSION
from core.records.store import Store
from core.runtime.manifest import Manifest
from core.settings import ROOT
from tests.stores.make import contents

STORES = sorted((ROOT / "tests" / "stores").glob("[0-9]*"))


def holds(now, then):
    """Later versions may add fields, and may change or lose none."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_there_is_a_store_of_this_version():
    assert STORES[-1].name == VERSION


@pytest.mark.parametrize("folder", STORES, ids=lambda folder: folder.name)
def test_it_opens_whole(folder, home):
    shutil.copytree(folder / "originals", home / "originals")
    with closing(sqlite3.connect(home / DATABASE)) as connection:
        connection.executescript((folder / "database.sql").read_text("utf-8"))
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    assert {case["line"]["modality"] for case in expected} == {"fundus", "ct", "ultrasound"}
    assert holds(contents(Store(home)), expected)
    for path in folder.glob("*manifest.json"):
        assert holds(
            Manifest.model_validate_json(path.read_bytes()).model_dump(mode="json"), json.loads(path.read_bytes())
        )
