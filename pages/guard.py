"""What stands in front of every page, route and socket."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.settings import LOOPBACK

# The browser loads nothing from elsewhere and sends nothing elsewhere. Streamlit needs the inline and blob sources.
POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; font-src 'self' data:; frame-ancestors 'none'"
)


class Guard:
    """Serves only a browser on this computer that came to Triscope itself.

    Checking the Host header stops a web page whose own name has been pointed at the loopback address. It also holds
    when Streamlit is started by hand on another address.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = POLICY
            await send(message)

        if scope["type"] == "lifespan" or _is_local(scope):
            await self.app(scope, receive, with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await PlainTextResponse("Triscope serves only this computer.", 403)(scope, receive, send)


def _is_local(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    host, (client, _) = headers.get("host", ""), scope.get("client") or ("", 0)
    try:
        same_origin = "origin" not in headers or urlsplit(headers["origin"]).netloc == host
        return client in LOOPBACK and urlsplit(f"//{host}").hostname in LOOPBACK and same_origin
    except ValueError:
        return False
