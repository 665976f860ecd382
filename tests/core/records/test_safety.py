"""Kills, a full disk, and backups."""

import json
import os
import random
import shutil
import stat
import subprocess
import sys
import threading
import zipfile

import pytest
from sqlalchemy import text

from core.errors import TriscopeError
from core.records.backup import LISTING, back_up, restore, verify
from core.records.database import DATABASE
from core.records.signing import sign
from core.records.storage import STORAGE
from core.records.store import Store
from core.records.tables import Base
from core.runtime.library import Library
from core.settings import ROOT
from tests.clinic import save_frame
from tests.commands import triscope


def saver(*arguments, before=()):
    command = [*before, sys.executable, "-m", "tests.saver", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def is_whole(store, said):
    cases = {case.case_id: case for case in store.history("P1")}
    assert {line.split()[1] for line in said if line.startswith("saved")} <= cases.keys()
    assert all(cases[line.split()[1]].signature for line in said if line.startswith("signed"))
    with store.database.session() as session:
        counts = [session.scalar(text(f"SELECT count(*) FROM {each}")) for each in ("waiting", "signatures", "audit")]
    assert (counts[0] + counts[1], counts[2] - counts[1]) == (len(cases), len(cases))
    return verify(store)[0] == []


def test_a_hundred_kills_lose_no_confirmed_case_and_leave_no_half_one(store, home):
    said = saver("kill", home)
    assert said.count("killed") == 100
    assert sum(line.startswith("saved") for line in said) >= 30
    assert is_whole(Store(home), said)


def test_a_really_full_disk_gives_a_message_and_the_same_guarantee(tmp_path, home):
    if os.geteuid() or not shutil.which("unshare"):
        pytest.skip("only root can mount a small disk")
    (tmp_path / "disk").mkdir()
    mounted = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=2m none "$0" && exec "$@"', tmp_path / "disk"]
    said = saver("fill", tmp_path / "disk" / "home", home, before=mounted)
    errors = [line for line in said if not line.startswith(("saved", "signed"))]
    assert {"No space left" in line or "disk is full" in line for line in errors} == {True}
    assert len(errors) < len(said)
    assert is_whole(Store(home), said)


def dump(folder):
    with Store(folder).database.session() as session:
        tables = [
            session.execute(each.select().order_by(*each.primary_key)).all() for each in Base.metadata.sorted_tables
        ]
    rows = [row for table in tables for row in table if "restored a backup" not in row]
    files = {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name not in (DATABASE, STORAGE)
    }
    return rows, files


def test_a_restored_backup_equals_the_original(store, library, home, tmp_path, monkeypatch):
    sign(store, save_frame(store, library).case_id, "Doctor", "A note")
    (home / "site.toml").write_text('name = "Clinic"')
    Library().choose_default("ct-ssdlite:float16")
    assert triscope("backup", tmp_path / "b.zip").returncode == 0
    assert "holds records already" in triscope("restore", tmp_path / "b.zip").stderr
    assert triscope("backup", tmp_path / "b.zip").returncode == 1
    monkeypatch.setenv("TRISCOPE_HOME", str(tmp_path / "new"))
    assert [triscope(*each).returncode for each in (["verify"], ["restore", tmp_path / "b.zip"], ["verify"])] == [0] * 3
    assert dump(tmp_path / "new") == dump(home)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (tmp_path / "b.zip", tmp_path / "new", home)] == [
        0o600,
        0o700,
        0o700,
    ]


def test_a_backup_while_cases_are_saved_is_whole(store, library, tmp_path):
    stop = threading.Event()

    def keep_saving():
        while not stop.is_set():
            save_frame(store, library)

    save_frame(store, library)
    (thread := threading.Thread(target=keep_saving)).start()
    try:
        for number in range(5):
            back_up(store, tmp_path / f"{number}.zip")
            restore(tmp_path / f"{number}.zip", tmp_path / str(number))
            assert verify(Store(tmp_path / str(number)))[0] == []
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize("harm", ["cut", "changed", "newer", "outside"])
def test_a_bad_backup_restores_nothing(store, library, tmp_path, harm):
    save_frame(store, library)
    back_up(store, path := tmp_path / "b.zip")
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    listing, original = json.loads(files[LISTING]), next(name for name in files if name.startswith("originals"))
    files[original] += b"x" * (harm == "changed")
    listing["version"] += "9" * (harm == "newer")
    if harm == "outside":
        files["../out"], listing["sha256"]["../out"] = files[original], listing["sha256"][original]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (files | {LISTING: json.dumps(listing)}).items():
            archive.writestr(name, content)
    path.write_bytes(path.read_bytes()[: -99 if harm == "cut" else None])
    with pytest.raises(TriscopeError, match="newer Triscope" if harm == "newer" else "Nothing was restored"):
        restore(path, tmp_path / "new")
    assert (list((tmp_path / "new").iterdir()), (tmp_path / "out").exists()) == ([], False)


def test_verify_finds_one_changed_bit(store, library, home, tmp_path):
    case = save_frame(store, library)
    (path,) = (home / "originals").glob("*/*")
    content = bytearray(path.read_bytes())
    content[random.Random(0).randrange(len(content))] ^= 1
    path.write_bytes(content)
    done = triscope("verify")
    assert (done.returncode, case.case_id in done.stdout) == (1, True)
    with pytest.raises(TriscopeError, match="1 originals were missing or damaged"):
        back_up(store, tmp_path / "b.zip")
