"""Every route and page, as nobody, as each role, and after sign-out."""

import re
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import requests
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import app
from core.records.accounts import Accounts, Role
from core.records.audit import trail
from core.records.signing import sign
from core.records.store import Store
from pages import access, guard
from tests.clinic import AWKWARD, save_frame
from tools.dashboard import free_port, serving, wait_for

PASSWORD, SECRET = "correct horse battery", "Zebediah"
ROUTES = [
    *(f"/{path}" for path in ("", *app.PAGES)),
    *(
        "/triscope/frames/token/0",
        "/triscope/viewer/viewer.js",
        "/media/file.pdf",
        "/static/js/index.js",
        "/favicon.png",
    ),
    *(
        "/_stcore/host-config",
        "/_stcore/metrics",
        "/_stcore/upload_file/a/b",
        "/_stcore/bidi-components/a",
        "/app/static/a",
    ),
    *(f"{path}/../../patients" for path in guard.OPEN),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory, library):
    store = Store(tmp_path_factory.mktemp("site"))
    for role in Role:
        Accounts(store.database).add(role, role, PASSWORD, "<b>**Doctor**")
    first, _ = (
        save_frame(store, library, f"{SECRET}-{n}", PatientName=f"{SECRET}^{AWKWARD[5:]}"[:64]) for n in range(2)
    )
    sign(store, first.case_id, "Someone", AWKWARD)
    return store


@pytest.fixture(scope="module")
def address(site):
    with serving(site.folder) as address:
        yield address


def signed_in(visit, address, name):
    user = visit(address)
    user.page.get_by_label("Name").fill(name)
    user.page.get_by_label("Password").fill(PASSWORD)
    user.page.get_by_role("button", name="Sign in").click()
    user.sees("Sign out")
    return user


def cookie_of(user):
    return next(each for each in user.page.context.cookies() if each["name"] == access.COOKIE)


def is_shut(address, token="", routes=ROUTES):
    headers = {"Cookie": f"{access.COOKIE}={token}"}
    for route in routes:
        assert [
            requests.request(method, address + route, headers=headers).status_code for method in ("GET", "PUT")
        ] == [401] * 2, route
    with pytest.raises(InvalidStatus, match="403"):
        connect(address.replace("http", "ws") + "/_stcore/stream", additional_headers=headers, proxy=None)
    return True


def test_nobody_gets_past_a_cold_server(address, visit):
    user = visit(f"{address}/patients")
    assert (urlsplit(user.page.url).path, is_shut(address)) == (access.SIGN_IN, True)
    own = {route.path for route in (*app.sign_in.ROUTES, *app.routes.ROUTES)} - set(guard.OPEN)
    assert [path for path in own if not any(route.startswith(path.partition("{")[0]) for route in ROUTES)] == []
    wrong = requests.post(address + access.SIGN_IN, {"name": "<b>admin", "password": PASSWORD}, allow_redirects=False)
    assert (wrong.status_code, wrong.cookies.get_dict()) == (401, {})


@pytest.mark.parametrize("role", Role)
def test_each_role_gets_its_own_pages_and_no_others(address, visit, role):
    user = signed_in(visit, address, role)
    for path, (title, _, roles) in app.PAGES.items():
        user.page.goto(f"{address}/{path}")
        user.sees("Sign out")
        user.settle()
        assert (user.page.locator("[data-testid=stMain] h2").first.inner_text() == title) is (role in roles), path
        text = user.page.locator("body").inner_text()
        assert (SECRET in text) is (role in roles and path in ("worklist", "patients", "admin")), path
        assert user.page.locator("[data-testid=stMain] :is(strong, img[src=x], a[href=b])").count() == 0, path
    assert (cookie_of(user)["httpOnly"], cookie_of(user)["sameSite"]) == (True, "Lax")


def test_after_sign_out_nothing_is_left_open(address, visit, site):
    user, asked = signed_in(visit, address, "clinician"), []
    user.page.on("request", lambda request: asked.append(request.url))
    user.click("Patients")
    user.fill("Search by name or ID", f"{SECRET}-0")
    user.sees(AWKWARD)
    user.sees_image()
    with user.page.expect_download() as download:
        user.click("PDF")
    token = cookie_of(user)["value"]
    frame, pdf = next(url for url in asked if "/frames/" in url), download.value.url
    assert [url for url in (*asked, pdf, user.page.url, download.value.suggested_filename) if SECRET in url] == []
    researcher = Accounts(site.database).sign_in("researcher", PASSWORD)
    assert [requests.get(frame, cookies={access.COOKIE: each}).status_code for each in (token, researcher)] == [
        200,
        404,
    ]
    for headers in ({"Host": "elsewhere.example"}, {"Origin": "http://elsewhere.example"}):
        assert requests.get(frame, headers=headers, cookies={access.COOKIE: token}).status_code == 403

    user.click("Sign out")
    user.sees("You are signed out")
    assert SECRET not in user.page.locator("body").inner_text()
    assert is_shut(address, token, [*ROUTES, *(urlsplit(url).path for url in (frame, pdf))])
    done = [row[2] for row in trail(site.database) if row[1] == "clinician"]
    assert done[:4] == ["signed out", "exported a report", "viewed a case", "viewed a patient"]


def test_an_open_socket_does_nothing_once_its_sign_in_has_ended(address, visit, site):
    user = signed_in(visit, address, "clinician")
    user.click("Worklist")
    expect(user.page.get_by_role("button", name="Sign and next")).to_be_enabled()
    Accounts(site.database).change("clinician")
    user.page.get_by_role("button", name="Sign and next").click()
    user.sees("You are signed out")
    assert site.history(f"{SECRET}-1")[0].signature is None


def test_a_page_that_is_left_open_is_emptied(address, visit, site):
    user = signed_in(visit, address, "clinician")
    user.click("Patients")
    user.sees(SECRET)
    (site.folder / "site.toml").write_text("idle_minutes = 0.01")
    try:
        user.sees("You are signed out")
        expect(user.page.get_by_text(SECRET)).to_have_count(0)
    finally:
        (site.folder / "site.toml").unlink()


def test_oidc(address, visit, site):
    port = free_port()
    issuer = f"http://127.0.0.1:{port}"
    Accounts(site.database).add("ada@example.org", Role.RESEARCHER, None)
    with subprocess.Popen([sys.executable, "-m", "oidc_provider_mock", "--port", str(port)]) as provider:
        try:
            wait_for(issuer, provider)
            (site.folder / "site.toml").write_text(
                f'[oidc]\nissuer = "{issuer}"\nclient_id = "triscope"\nclient_secret = "s"'
            )
            for subject, verified in (("one", True), ("two", False)):
                requests.put(f"{issuer}/users/{subject}", json={"email": "ada@example.org", "email_verified": verified})

            def sign_in(subject, change=lambda url: url):
                browser = requests.Session()
                asking = browser.get(address + access.OIDC, allow_redirects=False).headers["location"]
                back = requests.post(change(asking), {"sub": subject}, allow_redirects=False).headers["location"]
                browser.get(back, allow_redirects=False)
                return browser.cookies.get(access.COOKIE)

            changes = [lambda url, name=name: re.sub(f"{name}=", f"{name}=x", url) for name in ("state", "nonce")]
            assert [sign_in("two"), sign_in("admin"), *(sign_in("one", change) for change in changes)] == [None] * 4
            user = visit(address)
            user.page.context.add_cookies([{"name": access.COOKIE, "value": sign_in("one"), "url": address}])
            user.sees("Sign in with your organisation")
            user.page.goto(address)
            user.sees("ada@example.org")
        finally:
            provider.kill()
            (site.folder / "site.toml").unlink(missing_ok=True)


def test_a_logged_exception_names_no_patient():
    script = "import logging, app\ntry: int('Zebe' + 'diah')\nexcept ValueError as e: logging.exception('No %s', e)"
    logged = subprocess.run(
        [sys.executable, "-c", script], cwd=app.SHIPPED_DATA.parent, capture_output=True, text=True
    ).stderr
    assert ("ValueError at" in logged, SECRET in logged) == (True, False)
