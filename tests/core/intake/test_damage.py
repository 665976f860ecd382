"""Cut and corrupted files. They are read in a process with a memory cap and a time limit."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import cv2
import nibabel
import numpy as np
import pytest
from pydicom import uid

from core.settings import ROOT
from tests.makers import LOSSLESS, ct_slice, encoded, image, picture, tissue_region, volume, zipped

pytest.importorskip("resource", reason="memory cannot be capped on this system")
CUTS, CORRUPTIONS = 12, 30
READER = """
import hashlib, json, resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from core.errors import RefusedError
from core.intake.gather import Gatherer
results = {}
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        scans = [found.read() for found in Gatherer().paths([path])]
        frames = b"".join(scan.frame(index).tobytes() for scan in scans for index in range(scan.frames.count))
        results[path.name] = hashlib.sha256(frames).hexdigest()
    except RefusedError as error:
        results[path.name] = f"refused: {error}"
print(json.dumps(results))
"""


def samples(scratch):
    grey = cv2.resize(np.random.default_rng(0).integers(256, size=(12, 16), dtype=np.uint8), (64, 48))
    colour = np.dstack([grey, grey[::-1], grey[:, ::-1]])
    nifti = nibabel.Nifti1Image(volume().T, np.eye(4)).to_bytes()
    return {
        **{form: picture(colour, form) for form in ("JPEG", "PNG", "TIFF", "BMP", "WEBP")},
        **{each.keyword: encoded(ct_slice(volume()[0], 0), each, scratch=scratch) for each in LOSSLESS},
        "progressive": picture(colour, "JPEG", progressive=True),
        "lzw": picture(colour, "TIFF", compression="tiff_lzw"),
        "heic": Path(__file__).with_name("ramp.heic").read_bytes(),
        "baseline": encoded(image(grey, "US"), uid.JPEGBaseline8Bit),
        "cine": encoded(image(np.stack([colour] * 3), "US", SequenceOfUltrasoundRegions=[tissue_region(1, 1, 9, 9)])),
        "nifti": nifti,
        "niftigz": gzip.compress(nifti, mtime=0),
        "zip": zipped({f"{z}": encoded(ct_slice(hu, z)) for z, hu in enumerate(volume())}),
    }


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("damaged"), np.random.default_rng(7)
    for name, content in samples(tmp_path_factory.mktemp("scratch")).items():
        (folder / f"{name}-whole").write_bytes(content)
        for number, end in enumerate([len(content) - 3, *random.integers(len(content), size=CUTS)]):
            (folder / f"{name}-cut{number}").write_bytes(content[:end])
        for number in range(CORRUPTIONS):
            damaged = np.frombuffer(content, np.uint8).copy()
            # Mostly in the headers, where one byte decides a size or a type.
            reach = min(len(content), random.choice([100, 1000, len(content)]))
            places = random.integers(reach, size=random.integers(1, 8))
            damaged[places] = random.choice([0, 255, random.integers(256)], len(places))
            (folder / f"{name}-corrupt{number}").write_bytes(damaged.tobytes())
    command = [sys.executable, "-c", READER, folder]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace", timeout=400)


def test_no_damage_gives_a_traceback_a_crash_or_a_hang(run):
    assert run.returncode == 0, run.stderr[-3000:]
    assert "Traceback" not in run.stderr


def test_a_cut_file_is_never_half_read(run):
    results = json.loads(run.stdout.splitlines()[-1])
    cuts = {name: result for name, result in results.items() if "-cut" in name}
    assert len(cuts) > 200
    for name, result in cuts.items():
        whole = results[name.split("-")[0] + "-whole"]
        assert not whole.startswith("refused"), name
        # A cut may take only padding.
        assert result.startswith("refused") or result == whole, name
