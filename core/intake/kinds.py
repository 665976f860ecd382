"""What a file is, by its content. Names and extensions are never trusted."""

import zlib
from enum import Enum, auto

from .files import File

HEAD_BYTES = 4096
PICTURE_MARKS = (b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*", b"II+\0")
HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
# Without a preamble, a DICOM file starts with a tag of group 2 or 8, in either byte order.
BARE_DICOM_MARKS = (b"\x02\0\0\0", b"\x02\0\x01\0", b"\x02\0\x02\0", b"\x08\0", b"\0\x08")


class Kind(Enum):
    PICTURE = auto()
    DICOM = auto()
    NIFTI = auto()
    ZIP = auto()
    UNKNOWN = auto()


def kind_of(file: File) -> Kind:
    head = file.read(HEAD_BYTES)
    # First, because a DICOM preamble may hold a TIFF header.
    if head[128:132] == b"DICM" or head.startswith(b"DICM"):
        return Kind.DICOM
    if (
        head.startswith(PICTURE_MARKS)
        or (head.startswith(b"BM") and head[6:10] == bytes(4))
        or (head.startswith(b"RIFF") and head[8:12] == b"WEBP")
        or (head[4:8] == b"ftyp" and head[8:12] in HEIF_BRANDS)
    ):
        return Kind.PICTURE
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return Kind.ZIP
    if is_gzip(head):
        head = zlib.decompressobj(wbits=31).decompress(head, 400)
    if head[344:347] == b"n+1" or head[4:7] == b"n+2":
        return Kind.NIFTI
    return Kind.DICOM if head.startswith(BARE_DICOM_MARKS) else Kind.UNKNOWN


def is_gzip(head: bytes) -> bool:
    return head.startswith(b"\x1f\x8b")
