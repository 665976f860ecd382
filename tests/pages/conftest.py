import pytest
from playwright.sync_api import expect

from tests.pages.user import User
from tools.dashboard import chromium, chromium_path, serving

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def browser():
    if not chromium_path():
        pytest.skip("Chromium is not installed")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("home")) as address:
        yield address


@pytest.fixture
def visit(browser):
    """Opens an address. No page may throw, show an exception, or ask any other host for anything."""
    users = []

    def open_page(address, **options):
        users.append(User(browser.new_page(**{"viewport": {"width": 1440, "height": 1200}, **options}), address))
        return users[-1]

    yield open_page
    for user in users:
        problems = user.problems + user.page.get_by_test_id("stException").all_inner_texts()
        user.page.close()
        assert problems == []


@pytest.fixture
def user(visit, server):
    return visit(server)
