"""JPEG, PNG, TIFF, BMP, WebP and HEIC pictures. They have no scale, identity or Hounsfield units."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from ..errors import RefusedError
from ..geometry import resize
from ..terms import Array
from .files import File, refusing
from .limits import MAX_MEGAPIXELS, check_pixels
from .scan import Frames, Scan, SetAside
from .volumes import new_volume

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
# Pillow warns above this and stops at twice as much. That also guards JPEGs inside DICOM files.
Image.MAX_IMAGE_PIXELS = MAX_MEGAPIXELS * 10**6
warnings.filterwarnings("ignore", module="PIL")


def read_picture(file: File) -> Scan:
    """One picture. The pages of a TIFF are its frames."""
    with refusing("picture"):
        content = file.read()
        image = _open(content)
        if image.format in ("JPEG", "MPO"):
            return Scan(_jpeg_frames(content, image), file.name, (file,))
        if image.format == "PNG":
            # Decoding stops at the last row, and would miss a lost end or a wrong checksum.
            _open(content).verify()
        if image.format != "TIFF":
            return _scan_of(_pixels(image)[None], file.name, [file])
        # A smaller page is a thumbnail or a level of a pyramid.
        size = image.size
        pages = [page.tell() for page in ImageSequence.Iterator(image) if page.size == size]
        check_pixels(*size, len(pages), 3)
        frames = []
        for page in pages:
            image.seek(page)
            frames.append(_pixels(image))
        return _scan_of(np.stack(frames), file.name, [file])


def read_stack(files: Sequence[File], source: str, set_aside: Sequence[SetAside] = ()) -> Scan:
    """Pictures of one size as the grey slices of one series, in the order given."""
    volume = None
    for index, file in enumerate(files):
        try:
            with refusing("picture"):
                image = _open(file.read())
                check_pixels(*image.size, len(files), 2)
                pixels = _pixels(image)
        except RefusedError as error:
            raise RefusedError(f"{file.name}: {error}") from error
        if pixels.ndim == 3:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        if volume is None:
            volume = new_volume((len(files), *pixels.shape), pixels.dtype)
        if (pixels.shape, pixels.dtype) != (volume.shape[1:], volume.dtype):
            raise RefusedError(f"{file.name} differs in size or depth from {files[0].name}: they are not one series.")
        volume[index] = pixels
    assert volume is not None
    return replace(_scan_of(volume, source, files), stacked=True, set_aside=tuple(set_aside))


def used_levels(volume: Array) -> tuple[int, int]:
    """Black and white for pixels whose depth nobody states: 16-bit files often hold 10 or 12 bits."""
    if volume.dtype == np.uint8:
        return 0, 255
    low, high = int(volume.min()), int(volume.max())
    white = next((top for top in (255, 1023, 4095, 65535) if high <= top), high)
    if low < 0 or (high - low) * 8 < white:
        return low, max(high, low + 255)
    return 0, white


def _scan_of(volume: Array, source: str, files: Sequence[File]) -> Scan:
    return Scan(Frames.of(volume), source, tuple(files), levels=used_levels(volume))


def _open(content: bytes) -> Image.Image:
    formats: tuple[str, ...] = FORMATS
    if content[4:8] == b"ftyp":
        import pi_heif

        pi_heif.register_heif_opener()
        formats = ("HEIF",)
    try:
        image = Image.open(io.BytesIO(content), formats=formats)
    except UnidentifiedImageError as error:
        raise RefusedError("The picture is damaged or cut off (its header cannot be read).") from error
    except Image.DecompressionBombError as error:
        raise RefusedError(f"The image has far too many pixels. The limit is {MAX_MEGAPIXELS} megapixels.") from error
    check_pixels(*image.size)
    return image


def _jpeg_frames(content: bytes, header: Image.Image) -> Frames:
    width, height = header.size
    if header.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
        width, height = height, width

    @lru_cache(maxsize=2)
    def read(_index: int, shrink: int) -> Array:
        with refusing("picture"):
            image = _open(content)
            image.draft(None, (image.width // shrink, image.height // shrink))
            pixels = _pixels(image)
        wanted = -(-width // shrink), -(-height // shrink)
        return pixels if pixels.shape[1::-1] == wanted else resize(pixels, *wanted)

    return Frames(1, width, height, read)


def _pixels(image: Image.Image) -> Array:
    """Upright grey or RGB pixels. What is transparent becomes black, like the surround of a medical image."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "F":
        values = np.nan_to_num(np.asarray(image))
        return np.asarray(np.round(values * 255 if values.max() <= 1 else values).clip(0, 65535), np.uint16)
    if image.mode.startswith("I"):
        values = np.asarray(image)
        return np.asarray((values.astype(np.int64) - min(0, int(values.min()))).clip(0, 65535), np.uint16)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return without_empty_colour(np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB")))


def without_empty_colour(pixels: Array) -> Array:
    """Grey stored as RGB becomes grey, so that both forms give the model the same pixels."""
    if pixels.ndim == 3 and all((part[..., 1:] == part[..., :1]).all() for part in (pixels[::16, ::16], pixels)):
        return np.ascontiguousarray(pixels[..., 0])
    return pixels
