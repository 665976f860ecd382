import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.geometry import Box, Spacing
from core.intake.scan import Frames, Scan
from core.simulation.phantoms import abdomen, retina, sector
from core.steps.base import Picture
from core.steps.grey import BlankMarkers, Window
from core.steps.local_contrast import LocalContrast
from core.steps.pipeline import Pipeline
from core.steps.regions import FindBody, FindField, FindSector
from core.steps.resize import Resize

SQUARE = Resize(width_px=128, height_px=128, keep_proportions=True)


@pytest.mark.parametrize("surround", [0, 8, 128, 255])
def test_the_field_is_found_on_any_surround(surround):
    pixels = cv2.copyMakeBorder(retina(), 40, 90, 200, 10, cv2.BORDER_CONSTANT)
    pixels[pixels.max(axis=2) == 0] = surround
    cv2.putText(pixels, "OD 45", (10, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (250, 250, 0))
    assert FindField().apply(Picture(pixels)).on_source == pytest.approx((216, 56, 696, 536), abs=12)


def test_the_body_is_found_without_the_table():
    hu = abdomen(512)
    hu[490:494] = 500
    region = Pipeline(steps=(Window(), FindBody())).prepare(Scan.of(hu, hounsfield=True)).region
    assert region.on_source == pytest.approx((46, 106, 466, 406), abs=22)


def test_text_is_blanked_outside_the_sector_and_painted_over_inside():
    pixels = sector()
    cv2.putText(pixels, "NAME", (4, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255)
    cv2.drawMarker(pixels, (200, 120), 255, cv2.MARKER_CROSS, 11)
    picture = BlankMarkers().apply(FindSector().apply(Picture(pixels)))
    x, y = picture.placement.from_source(np.array([200, 120])).astype(int)
    assert picture.pixels[:20, :40].max() == 0
    assert picture.pixels[y - 6 : y + 7, x - 6 : x + 7].max() < 30


def test_the_window():
    hu = np.array([[-1000, -125, 75, 275, 3000]], np.int16)
    assert Window().apply(Picture(hu)).pixels.tolist() == [[0, 0, 128, 255, 255]]


def test_local_contrast_takes_the_exposure_out():
    pipeline = Pipeline(steps=(FindField(), LocalContrast()))
    bright, dim = (pipeline.prepare(Scan.of(each)).picture.pixels for each in (retina(), retina() // 2))
    assert np.abs(bright.astype(int) - dim).mean() < 0.2 * np.abs(bright.astype(int) - 128).mean()


@given(st.integers(200, 3000), st.integers(200, 3000), st.floats(0.3, 0.7), st.floats(0.5, 2))
def test_a_spot_maps_back_to_where_it_is_on_the_source(width, height, share, aspect):
    pixels = np.zeros((height, width), np.uint8)
    x, y, radius = int(width * share), int(height * (1 - share)), max(width, height) // 60
    pixels[y - radius : y + radius, x - radius : x + radius] = 255
    scan = Scan(Frames.of(pixels[None]), spacing=Spacing(1, aspect))
    roi = Box(width / 30, height / 40, width * 0.95, height * 0.98)
    picture = Pipeline(steps=(FindBody(), SQUARE)).prepare(scan, roi=roi).picture
    moments = cv2.moments(picture.pixels)
    spot = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    assert picture.placement.to_source(spot) == pytest.approx((x, y), abs=0.5 * max(picture.placement.scale))
    assert picture.pixel_aspect == pytest.approx(1, rel=0.15)


@given(st.integers(32, 900), st.integers(32, 900), st.sampled_from([0, 90, 255, None]), st.booleans())
def test_every_shipped_pipeline_takes_any_picture(library, width, height, level, colour):
    shape = (height, width, 3) if colour else (height, width)
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    scan = Scan.of(noise if level is None else np.full(shape, level, np.uint8))
    for bundle in library.bundles.values():
        pixels = bundle.manifest.pipeline.prepare(scan).picture.pixels
        assert (np.atleast_3d(pixels).shape, pixels.dtype) == (bundle.manifest.input_shape, np.uint8)
