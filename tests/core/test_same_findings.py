"""However an image is packed, the model gets the same pixels and gives the same findings."""

import nibabel
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid

from core.analysis import analyze
from core.assessment import Request
from core.intake.files import File
from core.intake.gather import read_one
from core.simulation.others import screenshot
from tests.makers import LOSSLESS, encoded, frames_of, image, picture, scan_of, zipped


def with_palette(grey):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    return order.argsort().astype(np.uint8)[grey], order


def as_palette_picture(grey):
    indices, order = with_palette(grey)
    paletted = Image.fromarray(indices)
    paletted.putpalette(order.repeat(3).tobytes())
    return picture(paletted)


def as_palette_dicom(grey):
    indices, order = with_palette(grey)
    dataset = image(indices, photometric="PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        dataset.add_new(f"{colour}PaletteColorLookupTableData", "OW", (order.astype("<u2") * 257).tobytes())
    return dataset


def lossless_forms(pixels, scratch):
    turned = Image.Exif()
    turned[0x0112] = 6
    rgb = Image.fromarray(pixels).convert("RGB")
    forms = {
        **{form: picture(pixels, form, lossless=True) for form in ("PNG", "TIFF", "BMP", "WEBP")},
        **{each.keyword: encoded(image(pixels), each, scratch=scratch) for each in LOSSLESS},
        "no preamble": encoded(image(pixels), uid.ImplicitVRLittleEndian, preamble=False),
        "EXIF": picture(np.rot90(pixels).copy(), exif=turned),
        "RGB": picture(rgb),
        "alpha": picture(rgb.convert("RGBA")),
        "CMYK": picture(rgb.convert("CMYK"), "TIFF"),
        "zip": zipped({"a/b": picture(pixels)}),
    }
    if pixels.ndim == 2:
        forms |= {
            "16-bit": picture(pixels.astype(np.uint16) * 257),
            "palette": as_palette_picture(pixels),
            "DICOM palette": as_palette_dicom(pixels),
            "MONOCHROME1": image(255 - pixels, photometric="MONOCHROME1"),
            "12-bit MONOCHROME1": image(4095 - pixels.astype(np.uint16) * 16, photometric="MONOCHROME1", bits=12),
        }
    return forms


@pytest.mark.parametrize("modality", ["fundus", "ct", "ultrasound"])
def test_one_picture_in_every_lossless_form(real, library, modality, tmp_path):
    clean = read_one([File.at(real[modality])])
    expected = analyze(clean, Request(), library).result
    assert (expected.modality, expected.status) == (modality, "ok")
    for name, content in lossless_forms(clean.frame(), tmp_path).items():
        assert analyze(scan_of(content), Request(), library).findings == expected.findings, name


@pytest.mark.parametrize("modality", ["fundus", "ct", "ultrasound"])
def test_a_screenshot_with_borders_and_text_gives_the_same_outcome(real, library, modality):
    def outcome(pixels):
        findings = analyze(scan_of(picture(pixels)), Request(), library).findings
        return (
            findings.kind,
            findings.reason,
            getattr(findings, "referable", None),
            bool(getattr(findings, "stones", 0)),
        )

    pixels = np.asarray(Image.open(real[modality]).convert("RGB"))
    random = np.random.default_rng(0)
    assert [outcome(screenshot(random, pixels)) for _ in range(10)] == [outcome(pixels)] * 10


def rescaled(dataset):
    hu = dataset.pixel_array.astype(np.int32) - 1024
    dataset.RescaleSlope, dataset.RescaleIntercept = 0.5, -4000
    dataset.set_pixel_data(((hu + 4000) * 2).astype(np.uint16), "MONOCHROME2", 16)
    return dataset


def prone(dataset):
    dataset.ImageOrientationPatient = [-1, 0, 0, 0, -1, 0]
    dataset.PixelData = dataset.pixel_array[::-1, ::-1].tobytes()
    return dataset


def as_nifti(slices):
    return [nibabel.Nifti1Image(frames_of(scan_of(*slices)).T, np.diag([-0.78125, -0.78125, 2.5, 1])).to_bytes()]


SERIES_FORMS = {
    "shuffled": lambda slices: [slices[index] for index in np.random.default_rng(0).permutation(len(slices))],
    "rescaled": lambda slices: map(rescaled, slices),
    "prone": lambda slices: map(prone, slices),
    "JPEG-LS": lambda slices: (encoded(each, uid.JPEGLSLossless) for each in slices),
    "JPEG 2000": lambda slices: (encoded(each, uid.JPEG2000Lossless) for each in slices),
    "zipped": lambda slices: [zipped({f"s/{-index}": encoded(each) for index, each in enumerate(slices)})],
    "NIfTI": as_nifti,
}


@pytest.mark.parametrize("form", SERIES_FORMS)
def test_one_series_in_every_form(series_folder, library, form):
    paths = sorted(series_folder.iterdir())
    expected = analyze(read_one([File.at(path) for path in paths]), Request(), library).findings
    assert expected.detections
    changed = SERIES_FORMS[form]([pydicom.dcmread(path) for path in paths])
    assert analyze(scan_of(*changed), Request(), library).findings == expected
