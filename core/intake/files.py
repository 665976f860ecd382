"""A file to read, wherever its bytes are: on disk, in memory or in an archive."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from ..errors import RefusedError


@dataclass(frozen=True, eq=False)
class File:
    name: str
    """For people to read, and never used as a path."""
    size: int
    open: Callable[[], IO[bytes]]
    path: Path | None = None

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> "File":
        seen = path.stat()

        def open_unchanged() -> IO[bytes]:
            """Or a case could be saved with other bytes than those that were analysed."""
            now = path.stat()
            if (now.st_size, now.st_mtime_ns) != (seen.st_size, seen.st_mtime_ns):
                raise RefusedError(f"{path.name} changed while it was in use. Analyse it again.")
            return path.open("rb")

        return cls(name or str(path), seen.st_size, open_unchanged, path)

    @classmethod
    def holding(cls, name: str, content: bytes) -> "File":
        return cls(name, len(content), lambda: io.BytesIO(content))

    @property
    def folder(self) -> str:
        return os.path.dirname(self.name)

    @property
    def base_name(self) -> str:
        return os.path.basename(self.name)

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    @cached_property
    def sha256(self) -> str:
        digest = hashlib.sha256()
        with self.open() as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()


def digest_of(files: Sequence[File]) -> str:
    """One file's SHA-256, or that of several files' hashes in their order."""
    if len(files) == 1:
        return files[0].sha256
    return hashlib.sha256("".join(file.sha256 for file in files).encode()).hexdigest()


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """Turn a decoder's failure into a refusal. On damaged input, decoders raise errors of every type."""
    try:
        yield
    except RefusedError:
        raise
    except MemoryError as error:
        raise RefusedError(f"There is not enough memory to read the {what}.") from error
    except (PermissionError, FileNotFoundError) as error:
        raise RefusedError(f"The file cannot be opened: {error.strerror}.") from error
    except Exception as error:
        detail = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise RefusedError(f"The {what} is damaged or cut off ({detail}).") from error
