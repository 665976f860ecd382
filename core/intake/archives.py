"""The files in a zip. They are read in place: no path in an archive reaches the disk."""

import zipfile
from functools import lru_cache, partial
from typing import IO

from ..errors import RefusedError
from .files import File, refusing
from .limits import MAX_ARCHIVE_FILES, check_bytes

ENCRYPTED = 0x1


def members(file: File) -> list[File]:
    with refusing("zip archive"):
        archive = _on_disk(file) if file.path else zipfile.ZipFile(file.open())
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    if len(entries) > MAX_ARCHIVE_FILES:
        raise RefusedError(f"The archive holds {len(entries):,} files. The limit is {MAX_ARCHIVE_FILES:,}.")
    # The stated sizes are safe to trust: zipfile never unpacks more than they say.
    check_bytes(sum(entry.file_size for entry in entries), "The archive unpacks to")
    if any(entry.flag_bits & ENCRYPTED for entry in entries):
        raise RefusedError("The archive is protected by a password. Unpack it first.")
    opener = partial(_open_on_disk, file) if file.path else archive.open
    return [
        File(file.name + "/" + entry.filename.replace("\\", "/"), entry.file_size, partial(opener, entry))
        for entry in entries
    ]


@lru_cache(maxsize=32)
def _on_disk(file: File) -> zipfile.ZipFile:
    """Only a few stay open: a folder may hold more zips than a process may open files."""
    return zipfile.ZipFile(str(file.path))


def _open_on_disk(file: File, entry: zipfile.ZipInfo) -> IO[bytes]:
    return _on_disk(file).open(entry)
