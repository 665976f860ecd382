"""Installed outside the checkout, with only the dependencies that serving needs."""

import json
import os
import shutil
import subprocess
import sys
import venv

import pytest
import skimage.data

from core.records.store import Store
from core.settings import ROOT
from tests.makers import picture
from tools.dashboard import serving

SCRIPTS = "Scripts" if os.name == "nt" else "bin"
INSTALLED = "import importlib.metadata as m, json; print(json.dumps([str(f) for f in m.files('triscope')]))"


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a git repository of its own, with a user's database left in it."""
    if not shutil.which("git") or not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    (folder / "data" / "left-behind.sqlite").touch()
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "All"],
    ):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder / SCRIPTS


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_serves_and_analyses_and_adds_one_name(way, source, environment, visit, tmp_path, home):
    target = f"git+{source.as_uri()}"
    if way == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source, cwd=tmp_path)
        (target,) = tmp_path.glob("*.whl")
    python, triscope = environment / "python", environment / "triscope"
    run(python, "-m", "pip", "uninstall", "-y", "triscope", cwd=tmp_path)
    run(python, "-m", "pip", "install", "--no-compile", target, cwd=tmp_path)

    files = json.loads(run(python, "-c", INSTALLED, cwd=tmp_path))
    assert {name.split("/")[0] for name in files if not name.startswith("..") and "dist-info" not in name} == {
        "triscope"
    }
    shipped = {
        f"triscope/{path.relative_to(ROOT).as_posix()}"
        for top in ("core", "pages")
        for path in (ROOT / top).rglob("*.py")
    }
    assert shipped <= set(files)
    assert not [name for name in files if name.endswith(".sqlite") or "/tests/" in name]
    assert "tensorflow" not in run(python, "-m", "pip", "list", cwd=tmp_path)

    # A folder with its own `core` must not be taken for Triscope's.
    (tmp_path / "core").mkdir()
    (tmp_path / "core/__init__.py").write_text("raise ImportError")
    (tmp_path / "eye.png").write_bytes(picture(skimage.data.retina()))
    result = json.loads(run(triscope, "analyze", "eye.png", "--patient", "I-1", "--json", cwd=tmp_path))
    assert (result["status"], result["modality"]) == ("ok", "fundus")
    with serving(home, [str(triscope)], tmp_path) as address:
        user = visit(address)
        user.click("Load an example")
        user.sees(result["summary"])
        user.sees_image()
        user.click("Patients")
        user.sees("I-1")
        user.page.goto("about:blank")
    if way == "wheel":
        take_the_tour(visit, home, triscope, tmp_path)


def take_the_tour(visit, home, triscope, folder):
    stops = (
        "Grade 0",
        "Suspected cholecystitis",
        "Largest stone, mm",
        "They agree",
        "These images are synthetic",
        "Measured: int8",
        "Inference time",
    )
    with serving(home, [str(triscope)], folder, "demo") as address:
        user = visit(address)
        user.sees("6 to sign")
        for number, text in enumerate(stops, 1):
            user.click("Next" if number > 1 else "Start the tour")
            user.sees(f"{number} of {len(stops)}.")
            user.page.get_by_text(text).first.wait_for(state="attached")
            assert user.page.locator(".notice.error").count() == 0
            if text.startswith("Largest"):
                with user.page.expect_download() as download:
                    user.click("PDF")
                assert download.value.path().read_bytes().startswith(b"%PDF")
        user.click("Finish")
        user.sees("Start the tour")
        user.page.goto("about:blank")
    assert [each.patient_id for each in Store(home).search()] == ["I-1"]
