"""The routes that sign a user in: with a password, or through the site's OIDC provider."""

import base64
import hashlib
import secrets
from html import escape
from typing import Any
from urllib.parse import urlencode, urlsplit

import requests
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from core.errors import TriscopeError
from core.settings import RESEARCH_USE
from core.site import Oidc, site_settings

from .access import COOKIE, OIDC, OIDC_BACK, SIGN_IN, accounts

ATTEMPT = "triscope-oidc"
SECONDS, MOST_FORM_BYTES = 15, 4096
PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><link rel="icon" href="data:,"><title>Sign in to Triscope</title><style>
body {{ font: 16px system-ui, sans-serif; max-width: 21rem; margin: 14vh auto; padding: 0 1rem }}
input, button, a {{ display: block; box-sizing: border-box; width: 100%; font: inherit; padding: .6rem;
  margin: .3rem 0 1rem; border: 1px solid #8888; border-radius: .5rem }}
button, a {{ background: #0b6fa4; color: #fff; border: 0; text-align: center; text-decoration: none; cursor: pointer }}
[role=alert] {{ border-left: 4px solid #d55e00; padding-left: .7rem }} small {{ opacity: .7 }}
</style><h1>Triscope</h1>{problem}<form method="post" action="{action}">
<label>Name<input name="name" autocomplete="username" autocapitalize="none" required autofocus></label>
<label>Password<input name="password" type="password" autocomplete="current-password" required></label>
<button>Sign in</button></form>{oidc}<small>{use}</small></html>"""


async def with_password(request: Request) -> Response:
    if request.method != "POST":
        return _page()
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or int(length) > MOST_FORM_BYTES:
        return _page("That is too long for a name and a password.", 413)
    form = await request.form(max_files=0)
    try:
        token = await run_in_threadpool(accounts().sign_in, str(form.get("name", "")), str(form.get("password", "")))
    except TriscopeError as error:
        return _page(str(error), 401)
    return _with_cookie(request, "/", COOKIE, token)


def to_provider(request: Request) -> Response:
    """The state, the nonce and PKCE's verifier all follow from one secret, which only this browser holds."""
    secret = secrets.token_urlsafe(48)
    try:
        oidc, provider = _provider()
    except TriscopeError as error:
        return _page(str(error), 502)
    query = {
        "response_type": "code",
        "scope": "openid email",
        "client_id": oidc.client_id,
        "redirect_uri": _own_address(request) + OIDC_BACK,
        "state": _digest(f"state {secret}"),
        "nonce": _digest(f"nonce {secret}"),
        "code_challenge": _digest(secret),
        "code_challenge_method": "S256",
    }
    address = provider["authorization_endpoint"]
    return _with_cookie(request, f"{address}{'&' if '?' in address else '?'}{urlencode(query)}", ATTEMPT, secret, 600)


def from_provider(request: Request) -> Response:
    secret, query = request.cookies.get(ATTEMPT), request.query_params
    try:
        if not secret or query.get("state") != _digest(f"state {secret}") or "code" not in query:
            raise TriscopeError("The provider did not sign you in, or that took too long. Try again.")
        claims = _claims(request, query["code"], secret)
        token = accounts().sign_in_as(
            claims["sub"], claims.get("email") if claims.get("email_verified") is True else None
        )
    except TriscopeError as error:
        return _page(str(error), 401)
    response = _with_cookie(request, "/", COOKIE, token)
    response.delete_cookie(ATTEMPT)
    return response


def _claims(request: Request, code: str, secret: str) -> dict[str, Any]:
    from joserfc import jwk, jwt
    from joserfc.errors import JoseError

    oidc, provider = _provider()
    grant = {
        "grant_type": "authorization_code",
        "code": code,
        "redirect_uri": _own_address(request) + OIDC_BACK,
        "code_verifier": secret,
    }
    tokens = _json("POST", provider["token_endpoint"], data=grant, auth=(oidc.client_id, oidc.client_secret))
    expected = {"iss": provider["issuer"], "aud": oidc.client_id, "nonce": _digest(f"nonce {secret}")}
    try:
        keys = jwk.KeySet.import_key_set(_json("GET", provider["jwks_uri"]))
        claims = jwt.decode(tokens["id_token"], keys, ["RS256", "PS256", "ES256"]).claims
        needed: dict[str, Any] = {name: {"essential": True, "value": value} for name, value in expected.items()}
        jwt.JWTClaimsRegistry(leeway=60, sub={"essential": True}, exp={"essential": True}, **needed).validate(claims)
    except (JoseError, KeyError, ValueError) as error:
        raise TriscopeError("The provider's token is not valid.") from error
    return claims


def _provider() -> tuple[Oidc, dict[str, Any]]:
    oidc = site_settings().oidc
    if oidc is None:
        raise TriscopeError("This site has no OIDC provider.")
    provider = _json("GET", f"{oidc.issuer.rstrip('/')}/.well-known/openid-configuration")
    if str(provider.get("issuer")).rstrip("/") != oidc.issuer.rstrip("/"):
        raise TriscopeError("The OIDC provider is not the issuer that site.toml names.")
    return oidc, provider


def _json(method: str, address: str, **options: Any) -> Any:
    try:
        response = requests.request(method, address, timeout=SECONDS, **options)
        response.raise_for_status()
        return response.json()
    except requests.RequestException as error:
        raise TriscopeError(
            "The OIDC provider cannot be reached, or refused this site. Tell its administrator."
        ) from error


def _digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


def _own_address(request: Request) -> str:
    """Behind a proxy that ends TLS, only site.toml knows that it is https."""
    listed = (url.rstrip("/") for url in site_settings().urls if urlsplit(url).netloc == request.url.netloc)
    return next(listed, f"{request.url.scheme}://{request.url.netloc}")


def _with_cookie(request: Request, to: str, name: str, value: str, seconds: int | None = None) -> Response:
    response = RedirectResponse(to, 303)
    response.set_cookie(
        name, value, seconds, httponly=True, samesite="lax", secure=_own_address(request).startswith("https")
    )
    return response


def _page(problem: str = "", status: int = 200) -> Response:
    oidc = f'<a href="{OIDC}">Sign in with your organisation</a>' * bool(site_settings().oidc)
    alert = f'<p role="alert">{escape(problem)}</p>' * bool(problem)
    return HTMLResponse(
        PAGE.format(problem=alert, action=SIGN_IN, oidc=oidc, use=RESEARCH_USE), status, {"Cache-Control": "no-store"}
    )


ROUTES = [
    Route(SIGN_IN, with_password, methods=["GET", "POST"]),
    Route(OIDC, to_provider),
    Route(OIDC_BACK, from_provider),
]
