"""Original files, each kept once under its SHA-256."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..errors import TriscopeError
from ..intake.files import File

AT_ONCE = 8


class MissingError(TriscopeError):
    pass


class Originals:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def keep(self, files: Sequence[File]) -> None:
        """When this returns, the files are on the disk, so a case that names them can be committed."""
        for file in files:
            path = self._path(file.sha256)
            if not path.exists() or File.at(path).sha256 != file.sha256:
                self._write(file, path)
        for folder in {self.folder, *(self._path(file.sha256).parent for file in files)}:
            sync_folder(folder)

    def file(self, sha256: str, name: str) -> File:
        path = self._path(sha256)
        if not path.is_file() or (file := File.at(path, name)).sha256 != sha256:
            raise MissingError(f"The stored original {path} is missing or damaged. Restore it from a backup.")
        return file

    def has(self, files: Sequence[File]) -> bool:
        return all(self._path(file.sha256).exists() for file in files)

    def drop(self, sha256: str) -> None:
        self._path(sha256).unlink(missing_ok=True)

    def hashes(self) -> set[str]:
        return {path.name for path in self.folder.glob("??/" + "?" * 64)}

    def _path(self, sha256: str) -> Path:
        return self.folder / sha256[:2] / sha256

    def _write(self, file: File, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, unfinished = tempfile.mkstemp(dir=path.parent, suffix=".partial")
        try:
            digest = hashlib.sha256()
            with os.fdopen(descriptor, "wb") as copy, file.open() as original:
                while block := original.read(1 << 20):
                    digest.update(block)
                    copy.write(block)
                copy.flush()
                os.fsync(copy.fileno())
            if digest.hexdigest() != file.sha256:
                raise TriscopeError(f"{file.name} changed while it was being saved. Analyse it again.")
            Path(unfinished).replace(path)
        finally:
            Path(unfinished).unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
