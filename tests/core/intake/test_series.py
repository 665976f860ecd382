import gzip

import nibabel
import numpy as np
import pytest
from pydicom import uid

from core.errors import RefusedError
from core.intake import limits, volumes
from tests.makers import LOSSLESS, ct_slice, encoded, found_in, frames_of, image, item, scan_of, volume

HU = volume()


def series(**attributes):
    return [ct_slice(hu, 2.5 * z, **attributes) for z, hu in enumerate(HU)]


def assert_is_the_volume(scan):
    np.testing.assert_array_equal(frames_of(scan), HU)
    assert scan.hounsfield
    assert scan.spacing == pytest.approx((0.7, 0.8))
    np.testing.assert_allclose(np.diff(scan.positions_mm), 2.5)


def test_order_comes_from_position_not_from_names_or_numbers():
    slices = series()
    for number, each in zip((3, 1, 5, 2, 4), slices, strict=True):
        each.InstanceNumber = number
    assert_is_the_volume(scan_of(*(slices[index] for index in (4, 0, 2, 1, 3))))


@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
def test_every_lossless_syntax(syntax, tmp_path):
    assert_is_the_volume(scan_of(*(encoded(each, syntax, scratch=tmp_path) for each in series())))


def test_each_slice_has_its_own_slope_and_intercept():
    slices = [
        ct_slice((hu + 100 * z) * 2**z, 2.5 * z, RescaleSlope=0.5**z, RescaleIntercept=-100 * z)
        for z, hu in enumerate(HU)
    ]
    assert_is_the_volume(scan_of(*slices))


@pytest.mark.parametrize(
    ("cosines", "stored"),
    [
        ([-1, 0, 0, 0, -1, 0], lambda hu: hu[::-1, ::-1]),
        ([-1, 0, 0, 0, 1, 0], lambda hu: hu[:, ::-1]),
        ([1, 0, 0, 0, -1, 0], lambda hu: hu[::-1]),
        ([0, 1, 0, 1, 0, 0], lambda hu: hu.T),
        ([0, -1, 0, 1, 0, 0], lambda hu: hu[::-1].T),
    ],
    ids=["prone", "feet first", "prone and feet first", "transposed", "on one side"],
)
def test_any_way_of_lying_is_turned_to_radiological_orientation(cosines, stored):
    attributes = {"ImageOrientationPatient": cosines, "PixelSpacing": [0.8, 0.7] if cosines[0] else [0.7, 0.8]}
    assert_is_the_volume(scan_of(*(ct_slice(stored(hu), 2.5 * z, **attributes) for z, hu in enumerate(HU))))


def test_enhanced_ct():
    order = [3, 0, 4, 1, 2]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[0.8, 0.7])],
    )
    per_frame = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 2.5 * z])],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-z)],
        )
        for z in order
    ]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": per_frame}
    stored = np.stack([HU[z] + z for z in order])
    assert_is_the_volume(scan_of(image(stored, "CT", SOPClassUID=uid.EnhancedCTImageStorage, **groups)))


def test_scouts_reformats_dose_sheets_copies_and_strays_are_set_aside():
    slices = series()
    extras = {
        "scout": ct_slice(HU[0], 0, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
        "coronal": ct_slice(HU[0], 0, ImageOrientationPatient=[1, 0, 0, 0, 0, -1], SeriesInstanceUID="1.5"),
        "reformat": ct_slice(HU[0], 0, ImageType=["DERIVED", "SECONDARY", "REFORMATTED"], SeriesInstanceUID="1.6"),
        "dose sheet": image(HU[0], "CT", ImageType=["DERIVED", "SECONDARY", "SCREEN SAVE"], SeriesInstanceUID="1.7"),
        "captured screen": image(HU[0], "OT", SeriesInstanceUID="1.8"),
        "size or scale": ct_slice(HU[0, :36], 99),
        "second copy": slices[2],
        "not a DICOM": b"Your images are on this disc.",
    }
    scan = scan_of(*slices, *extras.values())
    assert_is_the_volume(scan)
    reasons = {each.file: each.reason for each in scan.set_aside}
    assert [word in reasons[f"f{5 + index}"] for index, word in enumerate(extras)] == [True] * len(extras)


def test_a_scout_alone_is_refused():
    with pytest.raises(RefusedError, match="scout"):
        scan_of(ct_slice(HU[0], 0, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]))


def test_a_gap_is_reported():
    slices = series()
    assert scan_of(*slices).notes == ()
    assert "gap of 5.0 mm between slices 2 and 3" in scan_of(*slices[:2], *slices[3:]).notes[0]


@pytest.mark.parametrize("other", [{"PatientID": "P2"}, {"PatientName": "Other"}, {"SeriesInstanceUID": "1.9"}])
def test_two_patients_or_series_are_never_merged(other):
    more = [ct_slice(hu, 50 + z, **other) for z, hu in enumerate(HU[:3])]
    assert [found.read().frames.count for found in found_in(*series(), *more)] == [5, 3]


def test_two_phases_in_one_series_are_read_apart_or_refused():
    first = series(AcquisitionNumber=1)
    assert [found.read().frames.count for found in found_in(*first, *series(AcquisitionNumber=2))] == [5, 5]
    with pytest.raises(RefusedError, match="same position"):
        scan_of(*first, *series(AcquisitionNumber=1))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEG2000Lossless], ids=["plain", "compressed"])
def test_one_cut_slice_refuses_the_series_and_is_named(syntax):
    contents = [encoded(each, syntax) for each in series()]
    contents[3] = contents[3][:-500]
    with pytest.raises(RefusedError, match=r"f3: .*cut off"):
        scan_of(*contents)


def test_too_many_slices(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SLICES", 4)
    with pytest.raises(RefusedError, match="has 5 slices"):
        scan_of(*series())


def test_a_large_volume_is_mapped_to_disk(monkeypatch):
    monkeypatch.setattr(volumes, "IN_MEMORY_BYTES", 100)
    assert isinstance(volumes.new_volume((5, 40, 48), np.int16), np.memmap)
    assert_is_the_volume(scan_of(*series()))


def nifti(form=nibabel.Nifti1Image):
    return form(HU.T, np.diag([-0.7, -0.8, 2.5, 1]))


@pytest.mark.parametrize("axes", ["LPS", "RAS", "LAI", "SRP", "AIL"])
def test_nifti_in_any_axis_order(axes):
    turn = nibabel.orientations.ornt_transform(*map(nibabel.orientations.axcodes2ornt, ("LPS", axes)))
    assert_is_the_volume(scan_of(gzip.compress(nifti().as_reoriented(turn).to_bytes())))


def test_nifti_2_and_scaled_values():
    assert_is_the_volume(scan_of(nifti(nibabel.Nifti2Image).to_bytes()))
    scaled = nibabel.Nifti1Image((HU.T + 1024) * 2, nifti().affine)
    scaled.header.set_slope_inter(0.5, -1024)
    assert_is_the_volume(scan_of(scaled.to_bytes()))


def test_nifti_without_orientation_is_refused():
    with pytest.raises(RefusedError, match="no orientation"):
        scan_of(nibabel.Nifti1Image(HU.T, None).to_bytes())
