"""What intake accepts. Each limit is checked against a header, before any pixel is decoded."""

from ..errors import RefusedError

MAX_MEGAPIXELS = 150
MAX_SLICES = 3_000
MAX_BYTES = 4 * 1024**3
MAX_DEFLATED_BYTES = 512 * 1024**2
MAX_ARCHIVE_FILES = 20_000
MIN_SIDE_PX = 32


def check_bytes(size: int, what: str) -> None:
    if size > MAX_BYTES:
        raise RefusedError(f"{what} {size / 1024**3:.1f} GB. The limit is {MAX_BYTES // 1024**3} GB.")


def check_pixels(width: int, height: int, count: int = 1, bytes_per_pixel: int = 1) -> None:
    if width * height > MAX_MEGAPIXELS * 1e6:
        raise RefusedError(
            f"The image has {width * height / 1e6:.0f} megapixels. The limit is {MAX_MEGAPIXELS} megapixels."
        )
    if min(width, height) < MIN_SIDE_PX:
        raise RefusedError(f"The image is too small: {width} x {height} pixels. Each side needs {MIN_SIDE_PX}.")
    if count > MAX_SLICES:
        raise RefusedError(f"The scan has {count:,} slices or frames. The limit is {MAX_SLICES:,}.")
    check_bytes(width * height * count * bytes_per_pixel, "The pixels unpack to")
