"""What stands in front of every page, route, download and socket."""

from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ClientState_pb2 import ClientState

from core.errors import TriscopeError
from core.settings import LOOPBACK
from core.site import site_settings

from . import access

# The browser loads nothing from elsewhere and sends nothing elsewhere. Streamlit needs the inline and blob sources.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: blob:; font-src 'self' data:; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
OPEN = (access.SIGN_IN, access.OIDC, access.OIDC_BACK, "/_stcore/health")
BARE_RERUN = BackMsg(rerun_script=ClientState()).SerializeToString()


class Guard:
    """Without accounts it serves only a browser on this computer. With them it serves only users who are signed in.

    Checking the Host header stops a web page whose own name has been pointed at this server. All of it also holds
    when Streamlit is started by hand on another address.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        connection = HTTPConnection(scope)
        token = connection.cookies.get(access.COOKIE)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                private = {"Cache-Control": "no-store"} if scope["path"].startswith("/media") else {}
                MutableHeaders(scope=message).update(HEADERS | private)
            await send(message)

        async def checked() -> Message:
            """A socket outlives a sign-in. What it then sends never arrives, and the page is drawn again, empty."""
            message = await receive()
            if message["type"] == "websocket.receive" and not await run_in_threadpool(access.user_of, token):
                return {"type": "websocket.receive", "bytes": BARE_RERUN}
            return message

        refusal = await run_in_threadpool(_refusal, connection, token)
        if refusal is None:
            await self.app(scope, checked if scope["type"] == "websocket" else receive, with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await refusal(scope, receive, with_headers)


def _refusal(connection: HTTPConnection, token: str | None) -> Response | None:
    path = connection.scope["path"]
    try:
        with_accounts = access.accounts().are_needed()
        if not _is_ours(connection, with_accounts=with_accounts):
            return PlainTextResponse("Triscope is not served under this address.", 403)
        user = access.user_of(token, active=path.startswith("/triscope/frames")) if with_accounts else access.ALONE
    except TriscopeError as error:
        here = connection.client and connection.client.host in LOOPBACK
        return PlainTextResponse(str(error) if here else "The records cannot be opened.", 503)
    connection.scope["user"] = user
    if user or path in OPEN:
        return None
    if "text/html" in connection.headers.get("accept", ""):
        return RedirectResponse(access.SIGN_IN, 303)
    return PlainTextResponse("Sign in first.", 401)


def _is_ours(connection: HTTPConnection, *, with_accounts: bool) -> bool:
    headers = connection.headers
    host, (own_address, _) = headers.get("host", ""), connection.scope.get("server") or ("", 0)
    try:
        name = urlsplit(f"//{host}").hostname
        if "origin" in headers and urlsplit(headers["origin"]).netloc != host:
            return False
    except ValueError:
        return False
    if with_accounts:
        return name in (*LOOPBACK, own_address, *(urlsplit(url).hostname for url in site_settings().urls))
    proxied = any(each in headers for each in ("forwarded", "x-forwarded-for", "x-real-ip"))
    return connection.client is not None and connection.client.host in LOOPBACK and name in LOOPBACK and not proxied
