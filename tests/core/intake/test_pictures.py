import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from core.errors import RefusedError
from core.intake.files import File
from core.intake.gather import Gatherer
from tests.makers import frames_of, picture, scan_of

COLOUR = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8)
GREY = COLOUR[..., 0].copy()
# How a camera that writes each EXIF orientation stores an upright picture.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("form", ["PNG", "TIFF", "WEBP", "JPEG"])
def test_every_orientation_comes_upright(form, orientation):
    smooth = cv2.resize(COLOUR[:3, :4], (64, 48))
    options = {"quality": 100, "subsampling": 0} if form == "JPEG" else {"lossless": True}
    scan = scan_of(picture(STORED[orientation](smooth).copy(), form, exif=exif(orientation), **options))
    assert (scan.frames.width, scan.frames.height) == (64, 48)
    np.testing.assert_allclose(scan.frame(), smooth.astype(int), atol=4 if form == "JPEG" else 0)


@pytest.mark.parametrize("factor", [1, 4, 16, 256, 257])
@pytest.mark.parametrize("form", ["PNG", "TIFF"])
def test_sixteen_bits_keep_their_depth_and_give_the_same_grey(form, factor):
    deep = GREY.astype(np.uint16) * factor
    scan = scan_of(picture(deep, form))
    np.testing.assert_array_equal(scan.frames.read(0, 1), deep)
    np.testing.assert_array_equal(scan.frame(), GREY)
    assert not scan.hounsfield


def test_what_is_transparent_is_black():
    alpha = np.full_like(GREY, 255)
    alpha[:10] = 0
    np.testing.assert_array_equal(scan_of(picture(np.dstack([COLOUR, alpha]))).frame(), COLOUR * (alpha > 0)[..., None])


def test_heic():
    pixels = scan_of(Path(__file__).with_name("ramp.heic").read_bytes()).frame()
    rows, columns = np.indices((96, 128))
    assert np.abs(pixels - np.dstack([columns * 2, rows * 2, (columns > 64) * 200])).mean() < 3


def test_a_reduced_jpeg_matches_its_full_size():
    scan = scan_of(picture(cv2.resize(COLOUR, (1283, 965)), "JPEG", quality=95))
    assert scan.frame(shrink=4).shape == (242, 321, 3)
    full = cv2.resize(scan.frame()[:964, :1280], (320, 241), interpolation=cv2.INTER_AREA)
    assert np.abs(scan.frame(shrink=4)[:241, :320] - full.astype(int)).mean() < 2


def test_the_pages_of_a_tiff_are_frames_and_its_thumbnail_is_not():
    pages = [Image.fromarray(255 - GREY), Image.fromarray(GREY[:10, :10])]
    scan = scan_of(picture(GREY, "TIFF", save_all=True, append_images=pages))
    np.testing.assert_array_equal(frames_of(scan), [GREY, 255 - GREY])


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    content = bytearray(picture(GREY))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(RefusedError, match="limit is 150 megapixels"):
        scan_of(bytes(content))


def stack_of(pictures):
    (found,) = Gatherer(stack=True).files([File.holding(name, picture(each)) for name, each in pictures.items()])
    return found.read()


def test_a_stack_is_in_natural_order():
    scan = stack_of({"s10.png": GREY // 10, "S2.png": GREY // 2, "s1.png": GREY})
    np.testing.assert_array_equal(frames_of(scan), [GREY, GREY // 2, GREY // 10])
    assert scan.positions_mm is None


def test_a_stack_of_two_sizes_is_refused():
    with pytest.raises(RefusedError, match=r"b\.png differs in size"):
        stack_of({"a.png": GREY, "b.png": GREY[:40]})
