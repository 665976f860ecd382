from pathlib import Path

import numpy as np
import pydicom
import pytest
import skimage.data

from core.analysis import analyze
from core.assessment import Request
from core.errors import RefusedError, UsageError
from core.gate import recognise
from core.intake.files import File
from core.intake.gather import read_one
from core.intake.scan import NOT_SUPPORTED, Scan
from core.simulation.phantoms import sector
from tests.makers import ct_slice, image, scan_of


def mr():
    values = pydicom.dcmread(Path(pydicom.__file__).parent / "data/test_files/examples_overlay.dcm").pixel_array
    return (values / np.percentile(values, 99.5) * 255).clip(0, 255).astype(np.uint8)


OTHERS = {
    "snapshot": skimage.data.astronaut,
    "grey snapshot": skimage.data.camera,
    "document": skimage.data.page,
    "MR": mr,
    "noise": lambda: np.random.default_rng(0).integers(256, size=(512, 512, 3), dtype=np.uint8),
    "grey noise": lambda: np.random.default_rng(0).integers(256, size=(512, 512), dtype=np.uint8),
    "black": lambda: np.zeros((512, 512), np.uint8),
    "white": lambda: np.full((512, 512, 3), 255, np.uint8),
}


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("modality", [None, "fundus", "ct", "ultrasound"])
def test_other_pictures_are_stopped_whatever_the_user_calls_them(library, name, modality):
    with pytest.raises(RefusedError, match=NOT_SUPPORTED):
        analyze(Scan.of(OTHERS[name]()), Request(modality=modality), library)


@pytest.mark.parametrize("modality", ["fundus", "ct", "ultrasound"])
def test_real_validation_images_pass(sets, library, modality):
    gate = library.gate()
    assert np.mean([recognise(row.scan(), gate) == modality for row in sets[modality].split("val")]) >= 0.99


def test_a_model_of_the_wrong_modality_is_refused(real, library):
    with pytest.raises(RefusedError, match="looks like an abdominal CT, not a fundus photograph"):
        analyze(read_one([File.at(real["ct"])]), Request(model="fundus-mobilenetv2"), library)
    with pytest.raises(RefusedError, match="header says that this is an ultrasound image"):
        analyze(scan_of(image(sector(), "US")), Request(modality="ct"), library)
    with pytest.raises(UsageError, match="is for ct"):
        analyze(Scan.of(sector()), Request(modality="ultrasound", model="ct-ssdlite"), library)


def test_a_ct_header_does_not_make_an_abdomen(library):
    with pytest.raises(RefusedError, match=NOT_SUPPORTED):
        analyze(scan_of(ct_slice(skimage.data.camera().astype(int) * 2 - 200, 0)), Request(), library)
