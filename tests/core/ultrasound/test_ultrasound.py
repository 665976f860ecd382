import cv2
import numpy as np
import pytest

from core.analysis import analyze
from core.assessment import Request
from core.geometry import Spacing
from core.intake.files import File
from core.intake.gather import read_one
from core.simulation.phantoms import sector
from tests.makers import image, scan_of, tissue_region


def test_a_phantom_is_measured_in_the_files_own_millimetres(library):
    scan = scan_of(image(sector(), "US", SequenceOfUltrasoundRegions=[tissue_region(0.05, 0.05, 399, 299)]))
    result = analyze(scan, Request(spacing=Spacing(9, 9)), library).result
    assert (result.findings.long_axis_mm, result.findings.short_axis_mm) == pytest.approx((55, 28), abs=2.5)
    assert np.mean(result.findings.outline, axis=0) == pytest.approx((200, 120), abs=8)
    assert "own scale" in result.notes[0]


def test_without_a_scale_there_are_pixels_only(library, real):
    result = analyze(read_one([File.at(real["ultrasound"])]), Request(), library).result
    assert (result.findings.long_axis_mm, result.findings.area_mm2, result.findings.mm_per_pixel) == (None,) * 3
    assert "pixels" in result.summary


def test_a_cine_loop_is_measured_on_the_frame_that_shows_the_gallbladder(library, data):
    frames = [read_one([File.at(data / f"ultrasound/vitale/{name}.jpg")]).frame() for name in ("d20", "d47", "d21")]
    assert analyze(scan_of(image(np.stack(frames), "US")), Request(), library).findings.frame == 1


@pytest.mark.parametrize("name", ["JPGLosslessP14SV1_1s_1f_8b.dcm", "OBXXXX1A_rle.dcm", "examples_ybr_color.dcm"])
def test_a_heart_and_an_empty_screen_are_not_assessed(library, data, name):
    result = analyze(read_one([File.at(data / "dicom/ultrasound" / name)]), Request(), library).result
    assert (result.status, result.findings.outline) == ("not_assessed", None)


def test_one_frame_in_a_long_loop_is_not_enough(library):
    loop = np.stack([sector(), *[np.zeros_like(sector())] * 29])
    assert analyze(scan_of(image(loop, "US")), Request(), library).result.status == "not_assessed"


def test_a_lumen_with_colour_flow_is_a_vessel(library):
    pixels = cv2.ellipse(np.dstack([sector()] * 3), ((200, 120), (104, 50), 20), (0, 0, 130), cv2.FILLED)
    assert analyze(scan_of(image(pixels, "US")), Request(), library).result.status == "not_assessed"
