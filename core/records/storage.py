"""Where a site's records are, if not in its data folder. `triscope move` writes this."""

import uuid
from pathlib import Path

from pydantic import ValidationError

from ..assessment import Value
from ..errors import TriscopeError

STORAGE, PLACE = "storage.json", "place.txt"


class Storage(Value):
    database: str | None = None
    """A PostgreSQL URL."""
    images: str | None = None
    """An fsspec URL."""

    @classmethod
    def of(cls, folder: Path) -> "Storage":
        try:
            return cls.model_validate_json((folder / STORAGE).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            raise TriscopeError(f"{folder / STORAGE} is not as `triscope move` wrote it.") from None

    def write(self, folder: Path) -> None:
        unfinished = folder / f"{STORAGE}.partial"
        unfinished.touch(mode=0o600)
        unfinished.write_text(self.model_dump_json(indent=1), "utf-8")
        unfinished.replace(folder / STORAGE)


def place_of(folder: Path) -> str:
    """A name for the data folder. Its jobs stay with it, since another server may lack their files or their phone."""
    from filelock import FileLock

    with FileLock(folder / f"{PLACE}.lock"):
        if not (folder / PLACE).exists():
            (folder / PLACE).write_text(uuid.uuid4().hex)
        return (folder / PLACE).read_text()
