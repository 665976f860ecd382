"""PostgreSQL, S3, two servers, and Dask."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
import requests
from distributed import Client

from core.errors import TriscopeError
from core.intake.files import File
from core.jobs import inbox
from core.jobs.queue import Queue
from core.records.accounts import Accounts, Role
from core.records.audit import trail
from core.records.backup import back_up, restore, verify
from core.records.housekeeping import erase
from core.records.moving import move
from core.records.storage import STORAGE, Storage
from core.records.store import Store
from core.settings import ROOT
from core.simulation.phantoms import sector
from pages import access
from tests.clinic import save_frame
from tests.commands import lines, triscope
from tests.core.records.test_released_stores import STORES, install
from tests.makers import encoded, image
from tests.servers import started
from tests.stores.make import contents, site_contents
from tools.dashboard import free_port, serving, wait_for

PASSWORD = "correct horse battery"


@pytest.fixture
def bucket(monkeypatch):
    address = f"http://127.0.0.1:{(port := free_port())}"
    settings = {
        "ENDPOINT_URL": address,
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "EC2_METADATA_DISABLED": "true",
        "DEFAULT_REGION": "us-east-1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with started(sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port) as server:
        wait_for(address, server)
        requests.put(f"{address}/site").raise_for_status()
        yield "s3://site/originals"


def test_a_site_moves_to_postgresql_and_s3_and_comes_back_through_a_backup(
    home, new_database, bucket, library, tmp_path
):
    install(STORES[-1], home)
    running, used = Store(home), new_database()
    before = contents(running)
    move(Store(tmp_path / "other"), used, None)
    with pytest.raises(TriscopeError, match="holds records already"):
        move(running, used, None)
    with pytest.raises(TriscopeError, match="at that URL already"):
        move(running, None, (home / "originals").as_uri())
    assert triscope("move", "--database", new_database(), "--images", bucket).returncode == 0
    with pytest.raises(TriscopeError, match=r"has been moved|cannot be used"):
        running.log("saved something")

    store = Store(home)
    assert (list(home.glob("originals/*/*")), (home / "triscope.sqlite").exists()) == ([], False)
    assert (contents(store), verify(store)) == (before, ([], set()))
    assert site_contents(store)["runs"] == json.loads((STORES[-1] / "site.json").read_text())["runs"]
    count = len(store.originals.hashes())
    save_frame(store, library, "NEW")
    assert len(store.originals.hashes()) == count + 1
    erase(store, "NEW")
    assert len(store.originals.hashes()) == count
    back_up(store, tmp_path / "b.zip")
    restore(tmp_path / "b.zip", tmp_path / "back")
    assert (Storage.of(tmp_path / "back"), contents(Store(tmp_path / "back"))) == (Storage(), before)


def test_two_servers_share_sign_ins_and_run_no_job_twice(home, new_database, visit_all, tmp_path):
    move(Store(home), new_database(), (tmp_path / "images").as_uri())
    store = Store(home)
    Accounts(store.database).add("ada", Role.ADMIN, PASSWORD)
    (tmp_path / "apart").mkdir()
    shutil.copy(home / STORAGE, tmp_path / "apart")
    for number in range(8):
        files = [File.holding("frame", encoded(image(sector(), "US", PatientID=f"P{number}")))]
        Queue(store.database).add(inbox.JOB, "", inbox.receive(store.acting("dropped"), files))
    assert Queue(Store(tmp_path / "apart").database).claim(inbox.JOB) is None
    with serving(home) as first, serving(home) as second:
        token = requests.post(
            first + access.SIGN_IN, {"name": "ada", "password": PASSWORD}, allow_redirects=False
        ).cookies[access.COOKIE]
        assert requests.get(second, cookies={access.COOKIE: token}).status_code == 200
        visit_all(token, first, second)
        deadline = time.monotonic() + 90
        while Queue(store.database).jobs(inbox.JOB) and time.monotonic() < deadline:
            time.sleep(0.3)
        Accounts(store.database).sign_out(token)
        assert [requests.get(each, cookies={access.COOKIE: token}).status_code for each in (first, second)] == [401] * 2
    assert sorted(row[3] for row in trail(store.database) if row[1] == "dropped") == [
        f"P{number}" for number in range(8)
    ]


@pytest.fixture
def visit_all():
    """A server takes up jobs from its first page on."""
    from streamlit.proto.BackMsg_pb2 import BackMsg
    from websockets.sync.client import connect

    with ExitStack() as sockets:

        def open_pages(token, *addresses):
            for address in addresses:
                headers = {"Cookie": f"{access.COOKIE}={token}"}
                socket = sockets.enter_context(
                    connect(
                        address.replace("http", "ws") + "/_stcore/stream",
                        additional_headers=headers,
                        proxy=None,
                        close_timeout=0,
                    )
                )
                socket.send(BackMsg(rerun_script={"query_string": ""}).SerializeToString())

        yield open_pages


def test_dask_gives_the_same_answers_when_one_of_two_workers_is_killed(
    sets, data, series_folder, tmp_path, monkeypatch
):
    address, dask = f"tcp://127.0.0.1:{(port := free_port())}", (sys.executable, "-m", "dask")
    options = {"cwd": ROOT, "env": {**os.environ, "PYTHONPATH": str(ROOT)}}
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    files = [
        *(row.file for row in sets["ultrasound"].split("val")[:60]),
        series_folder,
        data / "ct/masks/btcv0005/000.png",
    ]
    with ExitStack() as cluster:
        cluster.enter_context(started(*dask, "scheduler", *local, "--port", port, **options))
        workers = [
            cluster.enter_context(started(*dask, "worker", address, *local, "--no-nanny", "--nthreads", 1, **options))
            for _ in range(2)
        ]
        client = cluster.enter_context(Client(address, timeout=60))
        client.wait_for_workers(2, 60)
        command = [sys.executable, "-m", "core.cli", "analyze", *files, "--json", "--scheduler", address]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as run:
            found = [json.loads(run.stdout.readline()) for _ in range(10)]
            assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
            workers[0].kill()
            found += map(json.loads, run.stdout)
        assert len(client.nthreads()) == 1
        evaluate = ("evaluate", data / "ct/labels.csv", "--split", "val", "--model", "ct-ssdlite", "--json")
        remote = json.loads(triscope(*evaluate, "--scheduler", address).stdout)["models"][0]
    assert [each | {"timings_ms": 0} for each in found] == [
        each | {"timings_ms": 0} for each in lines(triscope("analyze", *files, "--json"))
    ]
    monkeypatch.setenv("TRISCOPE_HOME", str(tmp_path / "fresh"))
    assert remote["metrics"] == json.loads(triscope(*evaluate).stdout)["models"][0]["metrics"]
