"""Real servers on loopback."""

import getpass
import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from tools.dashboard import free_port


@contextmanager
def postgresql():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        pytest.skip("PostgreSQL is not installed")
    import psycopg

    # It refuses to run as root.
    owner, port = "postgres" if os.geteuid() == 0 else getpass.getuser(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, owner)

        def run(program, *arguments):
            subprocess.run(
                [programs / program, "-D", f"{folder}/data", *arguments],
                user=owner,
                cwd=folder,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        def make():
            with psycopg.connect(f"{address}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {(name := 't' + uuid.uuid4().hex)}")
            return f"{address}/{name}"

        address = f"postgresql://triscope@127.0.0.1:{port}"
        run("initdb", "-U", "triscope", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -N 400", "start")
        try:
            yield make
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def started(*command, **options):
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()
