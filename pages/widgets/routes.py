"""The viewer's own routes. Frames are fetched one by one, at full depth, without a rerun."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from core.errors import RefusedError
from core.terms import Array

from .. import access

VIEWER_FILES = Path(__file__).with_name("viewer")
_served: "WeakValueDictionary[str, Served]" = WeakValueDictionary()


@dataclass(eq=False)
class Served:
    """One user's frames behind an address that cannot be guessed, for as long as a session holds this object."""

    count: int
    read: Callable[[int], Array]
    token: str = field(default_factory=secrets.token_urlsafe)
    owner: str = field(default_factory=lambda: access.user().name)

    def __post_init__(self) -> None:
        _served[self.token] = self

    @property
    def url(self) -> str:
        return f"/triscope/frames/{self.token}"


def frame(request: Request) -> Response:
    served, index = _served.get(request.path_params["token"]), request.path_params["index"]
    if served is None or served.owner != request.user.name or index >= served.count:
        return Response(status_code=404)
    try:
        pixels = np.ascontiguousarray(served.read(index))
    except RefusedError:
        return Response(status_code=422)
    headers = {
        "X-Shape": ",".join(map(str, pixels.shape)),
        "X-Type": pixels.dtype.name,
        "Cache-Control": "no-store",
        # Keeps Streamlit's gzip away: on loopback it costs far more than it saves.
        "Content-Encoding": "identity",
    }
    return Response(pixels.data.cast("B"), headers=headers, media_type="application/octet-stream")


ROUTES = [
    Route("/triscope/frames/{token}/{index:int}", frame),
    Mount("/triscope/viewer", StaticFiles(directory=VIEWER_FILES)),
]
