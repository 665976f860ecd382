"""The viewer's own routes. Frames are fetched one by one, at full depth, without a rerun."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakValueDictionary

import cv2
import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from core.errors import RefusedError
from core.terms import Array

from .. import access

VIEWER_FILES = Path(__file__).with_name("viewer")
# "identity" keeps Streamlit's gzip away: on loopback it costs far more than it saves.
HEADERS = {"Cache-Control": "no-store", "Content-Encoding": "identity"}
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


def picture(request: Request) -> Response:
    """A uint8 frame as a PNG file."""
    found = _pixels(request)
    if isinstance(found, Response):
        return found
    _, png = cv2.imencode(".png", found if found.ndim == 2 else cv2.cvtColor(found, cv2.COLOR_RGB2BGR))
    return Response(png.tobytes(), headers=HEADERS, media_type="image/png")


def _pixels(request: Request) -> Array | Response:
    served, index = _served.get(request.path_params["token"]), request.path_params["index"]
    if served is None or served.owner != request.user.name or index >= served.count:
        return Response(status_code=404)
    try:
        return np.ascontiguousarray(served.read(index))
    except RefusedError:
        return Response(status_code=422)


def frame(request: Request) -> Response:
    pixels = _pixels(request)
    if isinstance(pixels, Response):
        return pixels
    headers = {"X-Shape": ",".join(map(str, pixels.shape)), "X-Type": pixels.dtype.name, **HEADERS}
    return Response(pixels.data.cast("B"), headers=headers, media_type="application/octet-stream")


ROUTES = [
    Route("/triscope/frames/{token}/{index:int}", frame),
    Route("/triscope/frames/{token}/{index:int}.png", picture),
    Mount("/triscope/viewer", StaticFiles(directory=VIEWER_FILES)),
]
