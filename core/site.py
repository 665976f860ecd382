"""A site's own settings: `site.toml` in its data folder. All of it is optional."""

import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from .errors import TriscopeError
from .settings import home

Address = Annotated[str, StringConstraints(pattern=r"^https?://[^\s@?#]+$")]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Oidc(_Part):
    issuer: Address
    client_id: str
    client_secret: str


class Pacs(_Part):
    url: Address
    """The DICOMweb root."""
    user: str = ""
    password: str = ""
    token: str = ""


class Site(_Part):
    name: str = Field(default="", max_length=64)
    """As reports name the clinic."""
    urls: tuple[Address, ...] = ()
    """The addresses under which browsers reach the server, where these have a name."""
    idle_minutes: float = Field(default=15, gt=0)
    scheduler: str | None = None
    """A Dask scheduler for the dashboard's evaluations and worklist."""
    oidc: Oidc | None = None
    pacs: Pacs | None = None


def site_settings() -> Site:
    path = home() / "site.toml"
    return _read(path, path.stat().st_mtime_ns) if path.exists() else Site()


@lru_cache(maxsize=2)
def _read(path: Path, _version: int) -> Site:
    try:
        return Site.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        raise TriscopeError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except ValueError as error:
        raise TriscopeError(f"{path} is not valid TOML: {error}") from error
