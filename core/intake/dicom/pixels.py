"""The pixels of a DICOM file."""

import io
from concurrent.futures import BrokenExecutor

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import generate_frames
from pydicom.filereader import read_dataset
from pydicom.pixels import apply_color_lut, get_decoder, pixel_array

from ...errors import RefusedError
from ...terms import Array
from ..files import refusing
from ..limits import check_pixels
from ..pictures import used_levels, without_empty_colour
from .header import Header, numbers, parse

END_OF_IMAGE = b"\xff\xd9"
PLAIN = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
PIXEL_DATA, IMAGE_GROUP = b"\xe0\x7f\x10\x00", 0x0028
DECODING_LIMIT_S = 120


def check_size(header: Header, count: int) -> None:
    assert header.size is not None
    depth = int(header.dataset.get("BitsAllocated") or 8) // 8
    check_pixels(*header.size, count, max(1, depth) * int(header.dataset.get("SamplesPerPixel") or 1))


def stored_frames(header: Header) -> Array:
    """Stored values as frames x rows x columns, with a last axis for RGB. YBR has become RGB."""
    with refusing("DICOM file"):
        check_size(header, header.frame_count)
        syntax = header.dataset.file_meta.TransferSyntaxUID
        try:
            get_decoder(syntax)
        except NotImplementedError as error:
            raise RefusedError(f"DICOM pixels in {syntax.name} cannot be read. Export them uncompressed.") from error
        content = header.file.read()
        if syntax in PLAIN and content.startswith(PIXEL_DATA, header.pixels_at):
            return _frames_of(_with_pixels(header, content))
        safe = not syntax.is_compressed or syntax in (uid.RLELossless, uid.JPEGBaseline8Bit)
        return _decode(content) if safe else _decode_apart(content)


def as_picture(header: Header, stored: Array) -> tuple[Array, tuple[int, int]]:
    """Grey frames in which more is brighter, or RGB frames, with their black and white (PS3.3 C.7.6.3.1.2)."""
    dataset = header.dataset
    photometric = dataset.PhotometricInterpretation
    if photometric == "PALETTE COLOR":
        palette = apply_color_lut(np.arange(int(stored.max()) + 1, dtype=stored.dtype), dataset)[:, :3]
        # Entries have 16 bits, of which some scanners use only the lower eight.
        stored = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)[stored]
    # The other integer types are ones that OpenCV cannot resize.
    if stored.dtype not in (np.uint8, np.uint16, np.int16):
        stored = stored.astype(np.float64)
    if stored.ndim == 4:
        rows = without_empty_colour(stored.reshape(-1, *stored.shape[2:]))
        frames = rows.reshape(*stored.shape[:3], *rows.shape[2:])
        return frames, used_levels(frames)
    black, white = (stored.dtype != np.uint8 and _window(dataset)) or used_levels(stored)
    if photometric == "MONOCHROME1":
        return black + white - stored.astype(np.float32).clip(black, white), (black, white)
    return stored, (black, white)


def _window(dataset: Dataset) -> tuple[int, int] | None:
    """The file's own window (PS3.3 C.11.2.1.2), in stored values."""
    centre, width = numbers(dataset, "WindowCenter"), numbers(dataset, "WindowWidth")
    if not (centre and width and width[0] > 1):
        return None
    (slope,), (intercept,) = numbers(dataset, "RescaleSlope") or [1], numbers(dataset, "RescaleIntercept") or [0]
    if slope <= 0:
        return None
    black = round((centre[0] - width[0] / 2 - intercept) / slope)
    return black, black + max(1, round(width[0] / slope) - 1)


def _with_pixels(header: Header, content: bytes) -> Dataset:
    """The header is not parsed again, which would take most of the time of a slice."""
    stream, known = io.BytesIO(content), header.dataset
    stream.seek(header.pixels_at)
    dataset = read_dataset(stream, bool(known.original_encoding[0]), is_little_endian=True)
    dataset.update(known.group_dataset(IMAGE_GROUP))
    dataset.file_meta = known.file_meta
    return dataset


def _decode(content: bytes) -> Array:
    return _frames_of(parse(io.BytesIO(content), pixels=True))


def _frames_of(dataset: Dataset) -> Array:
    if not dataset.get("PixelData"):
        raise RefusedError("The DICOM file is damaged or cut off (it has no pixels).")
    count = max(1, int(dataset.get("NumberOfFrames") or 1))
    syntax = dataset.file_meta.TransferSyntaxUID
    # Some JPEG decoders fill in a missing end without a word.
    if syntax.is_compressed and syntax != uid.RLELossless:
        frames = list(generate_frames(dataset.PixelData, number_of_frames=count))
        if len(frames) < count or any(END_OF_IMAGE not in frame[-32:] for frame in frames):
            raise RefusedError("The DICOM file is damaged or cut off (a compressed frame has no end).")
    pixels = pixel_array(dataset)
    shape = (count, dataset.Rows, dataset.Columns, *((3,) if dataset.SamplesPerPixel == 3 else ()))
    return np.asarray(pixels.reshape(shape), pixels.dtype.newbyteorder("="))


def _decode_apart(content: bytes) -> Array:
    """Decode in a worker process: on damaged input, some of these decoders abort the process that they run in."""
    import loky

    def attempt() -> Array:
        workers = loky.get_reusable_executor(timeout=60)
        try:
            return np.asarray(workers.submit(_decode, content).result(DECODING_LIMIT_S))
        except TimeoutError:
            workers.shutdown(wait=False, kill_workers=True)
            raise

    try:
        return attempt()
    except BrokenExecutor:
        # The workers are shared, so another file may have been the cause.
        try:
            return attempt()
        except BrokenExecutor as error:
            raise RefusedError("The DICOM file is damaged (its pixels cannot be decoded).") from error
