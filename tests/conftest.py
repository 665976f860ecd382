import os
from pathlib import Path

import pytest
from hypothesis import settings

import core.training  # noqa: F401 (it configures TensorFlow, and must do so before any test imports that)
from core.evaluation.labels import LabelledSet
from core.records.store import Store
from core.runtime.library import Library
from core.settings import ROOT, SHIPPED_MODELS
from tests.servers import postgresql

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI everything that a test needs is there, so a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch) -> Path:
    monkeypatch.setenv("TRISCOPE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def store(home) -> Store:
    return Store(home)


@pytest.fixture(scope="session")
def new_database():
    """Gives the URL of an empty PostgreSQL database."""
    with postgresql() as make:
        yield make


@pytest.fixture(scope="session")
def data() -> Path:
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real images in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session")
def library() -> Library:
    return Library(SHIPPED_MODELS)


@pytest.fixture(scope="session")
def real(data) -> dict[str, Path]:
    """One picture of each modality with something to find, none from a test split."""
    return {
        "fundus": data / "fundus/idrid/train_IDRiD_102.jpg",
        "ct": data / "ct/images/btcv0007/090.jpg",
        "ultrasound": data / "ultrasound/vitale/d47.jpg",
    }


@pytest.fixture(scope="session")
def sets(data) -> dict[str, LabelledSet]:
    return {name: LabelledSet(data / name / "labels.csv") for name in ("fundus", "ct", "ultrasound")}


@pytest.fixture(scope="session")
def series_folder(data) -> Path:
    return data / "dicom/ct_series"
