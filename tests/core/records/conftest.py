import pytest

from core.records.storage import Storage
from core.records.store import Store


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, home):
    if request.param == "postgresql":
        home.mkdir(mode=0o700)
        Storage(database=request.getfixturevalue("new_database")()).write(home)
    return Store(home)
