import warnings
from datetime import date
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.pixels import apply_color_lut, apply_rescale

from core.errors import RefusedError
from core.geometry import Spacing, length_mm
from core.intake import limits
from core.intake.dicom import header as header_module
from core.intake.dicom.header import read_header
from core.intake.dicom.pixels import stored_frames
from core.intake.files import File
from core.intake.gather import Gatherer, read_one
from core.intake.scan import Identity
from tests.makers import ct_slice, encoded, frames_of, image, scan_of, tissue_region, volume

GREY = np.random.default_rng(0).integers(256, size=(48, 64), dtype=np.uint8)
BUNDLED = Path(pydicom.__file__).parent / "data"
BUNDLED_FILES = sorted(path for path in BUNDLED.glob("*_files/**/*") if path.is_file())
# What is wrong with the images that pydicom decodes and Triscope does not open.
CAUSES = ("too small", "not a fundus photograph", "not an image", "not an axial slice")


def as_pydicom_decodes(path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            dataset = pydicom.dcmread(path)
            return dataset, dataset.pixel_array
        except Exception:
            return None, None


@pytest.mark.parametrize("path", BUNDLED_FILES, ids=lambda path: path.name)
def test_pydicoms_files_decode_as_it_does_or_are_refused_with_the_cause(path):
    dataset, expected = as_pydicom_decodes(path)
    for found in Gatherer().paths([path]):
        try:
            scan = found.read()
        except RefusedError as error:
            reason = str(error)
        else:
            if expected is None:
                continue
            if scan.hounsfield:
                expected = apply_rescale(expected, dataset)
            elif dataset.PhotometricInterpretation == "PALETTE COLOR":
                expected = apply_color_lut(expected, dataset) >> 8
            frames = np.stack([scan.frames.read(index, 1) for index in range(scan.frames.count)])
            np.testing.assert_array_equal(frames.reshape(expected.shape), expected)
            continue
        assert reason.endswith(".")
        assert expected is None or any(cause in reason for cause in CAUSES), reason


@pytest.mark.parametrize("path", BUNDLED_FILES, ids=lambda path: path.name)
def test_the_decoder_agrees_with_pydicom_on_other_modalities_and_tiny_images_too(path, monkeypatch):
    monkeypatch.setattr(limits, "MIN_SIDE_PX", 1)
    _, expected = as_pydicom_decodes(path)
    try:
        frames = stored_frames(read_header(File.at(path)))
    except RefusedError:
        assert expected is None
    else:
        assert expected is None or np.array_equal(frames.reshape(expected.shape), expected)


def test_jpeg_baseline():
    smooth = np.add.outer(np.arange(48), np.arange(64)).astype(np.uint8)
    np.testing.assert_allclose(
        scan_of(encoded(image(smooth), uid.JPEGBaseline8Bit)).frame(), smooth.astype(int), atol=2
    )


def test_ybr_becomes_rgb():
    red = np.full((48, 64, 3), (76, 85, 255), np.uint8)
    np.testing.assert_allclose(scan_of(image(red, photometric="YBR_FULL")).frame()[0, 0], (254, 0, 0), atol=1)


def test_a_deep_image_is_shown_in_its_own_window():
    scan = scan_of(image(GREY.astype(np.uint16) * 2 + 1000, WindowCenter=1256, WindowWidth=512))
    np.testing.assert_array_equal(scan.frame(), GREY)


def test_a_cine_loop_keeps_its_frames_and_speed():
    loop = np.stack([GREY, GREY // 2, GREY // 3])
    scan = scan_of(image(loop, "US", FrameTime=40))
    np.testing.assert_array_equal(frames_of(scan), loop)
    assert scan.frames_per_second == 25


@pytest.mark.parametrize(
    ("character_set", "stored", "shown"),
    [
        ("ISO_IR 100", "Müller^Zoë^Anne", "Müller, Zoë Anne"),
        ("ISO_IR 144", "Иванов^Пётр", "Иванов, Пётр"),
        ("GB18030", "Wang^XiaoDong=王^小东", "Wang, XiaoDong / 王, 小东"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎", "Yamada, Tarou / 山田, 太郎"),
        ("ISO_IR 192", "OB^^^^", "OB"),
    ],
)
def test_names_in_any_character_set(character_set, stored, shown):
    assert scan_of(image(GREY, SpecificCharacterSet=character_set, PatientName=stored)).identity.name == shown


def test_identity_eye_and_date():
    attributes = {"PatientBirthDate": "19600229", "PatientSex": "F", "PatientSize": 1.68, "PatientWeight": 61}
    scan = scan_of(image(GREY, "OP", ImageLaterality="L", StudyDate="20240131", **attributes))
    assert scan.identity == Identity("P1", "", date(1960, 2, 29), "female", 168, 61)
    assert (scan.modality, scan.eye, scan.taken_on) == ("fundus", "left", date(2024, 1, 31))


@pytest.mark.parametrize(
    ("regions", "spacing", "note"),
    [
        ([tissue_region(0.02, 0.03, 63, 47)], (0.2, 0.3), None),
        ([tissue_region(0.02, 0.03, 64, 48)], (0.2, 0.3), None),
        ([tissue_region(0.5, 0.5, 63, 47, RegionSpatialFormat=3), tissue_region(0.02, 0.03, 63, 20)], (0.2, 0.3), None),
        ([tissue_region(0.02, 0.03, 63, 47, PhysicalUnitsXDirection=4)], None, None),
        ([tissue_region(0.0, 0.03, 63, 47)], None, None),
        ([tissue_region(0.02, 0.03, 63, 60)], None, "larger than its image"),
        ([tissue_region(0.02, 0.02, 30, 47), tissue_region(0.04, 0.04, 63, 47)], None, "different scales"),
        ([], None, None),
    ],
)
def test_ultrasound_millimetres_come_from_the_tissue_region_alone(regions, spacing, note):
    scan = scan_of(image(GREY, "US", SequenceOfUltrasoundRegions=regions, PixelSpacing=[9, 9]))
    assert scan.spacing == (spacing and pytest.approx(Spacing(*spacing)))
    assert [note in each for each in scan.notes] == ([True] if note else [])


@pytest.mark.parametrize(
    ("name", "crosses", "burned_in_mm"),
    [
        ("JPGLosslessP14SV1_1s_1f_8b.dcm", ((629.5, 319.5), (689.5, 435.5)), 33),
        ("OBXXXX1A_rle.dcm", ((460, 291), (499, 302)), 10.6),
        ("OBXXXX1A_rle_2frame.dcm", ((460, 291), (499, 302)), 10.6),
    ],
)
def test_burned_in_callipers_measure_within_three_percent(data, name, crosses, burned_in_mm):
    scan = read_one([File.at(data / "dicom/ultrasound" / name)])
    for x, y in crosses:
        assert scan.frame()[int(y), int(x) + 4].min() > 230, "each cross has a white arm there"
    assert length_mm(crosses, scan.spacing) == pytest.approx(burned_in_mm, rel=0.03)


def test_a_real_file_that_was_resized_after_calibration_has_no_scale(data):
    assert read_one([File.at(data / "dicom/ultrasound/examples_ybr_color.dcm")]).spacing is None


def test_an_mr_is_refused_by_its_header():
    with pytest.raises(RefusedError, match=r"not a fundus photograph.*an MR image"):
        scan_of(image(GREY, "MR"))


def test_a_picture_wrapped_as_ct_has_no_hounsfield_units():
    scan = scan_of(image(GREY, "CT", RescaleSlope=1, RescaleIntercept=0))
    assert not scan.hounsfield
    np.testing.assert_array_equal(scan.frame(), GREY)


def test_limits_are_checked_before_decoding(monkeypatch):
    with pytest.raises(RefusedError, match="limit is 3,000"):
        scan_of(image(GREY, "US", NumberOfFrames=3001))
    monkeypatch.setattr(header_module, "MAX_DEFLATED_BYTES", 1000)
    with pytest.raises(RefusedError, match="unpacks to over"):
        scan_of(encoded(ct_slice(volume()[0], 0), uid.DeflatedExplicitVRLittleEndian))
