from pathlib import Path

import numpy as np
import pydicom
import pytest

from core.analysis import gatherer
from core.errors import RefusedError
from core.intake import limits
from core.intake.gather import Gatherer
from tests.makers import ct_slice, encoded, frames_of, picture, scan_of, volume, zipped

HU = volume()
SLICES = {f"DICOM/IM{z}": encoded(ct_slice(hu, z)) for z, hu in enumerate(HU)}
DICOMDIR = (Path(pydicom.__file__).parent / "data/test_files/dicomdirtests/DICOMDIR").read_bytes()
LOGO = picture(np.full((64, 64), 200, np.uint8))
DISC = SLICES | {"DICOMDIR": DICOMDIR, "README.TXT": b"Hello", "viewer/logo.png": LOGO, "__MACOSX/._IM0": b"\0"}


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def outcomes(found):
    def outcome(each):
        try:
            return each.read().frames.count
        except RefusedError as error:
            return str(error)

    return {Path(each.source).name: outcome(each) for each in found}


@pytest.mark.parametrize("as_zip", [False, True])
def test_a_patients_disc_is_one_case_that_lists_its_strays(tmp_path, library, as_zip):
    path = write(tmp_path, {"disc.zip": zipped(DISC)}) / "disc.zip" if as_zip else write(tmp_path / "disc", DISC)
    (found,) = gatherer(library).paths([path])
    scan = found.read()
    assert scan.source == str(path if as_zip else path / "DICOM")
    np.testing.assert_array_equal(frames_of(scan), HU)
    assert {Path(each.file).name for each in scan.set_aside} == {"DICOMDIR", "README.TXT", "logo.png"}


def test_a_photograph_beside_a_series_is_a_case_and_a_preview_is_not(tmp_path, library, real):
    extras = {"DICOM/eye.jpg": real["fundus"].read_bytes(), "DICOM/preview.jpg": real["ct"].read_bytes()}
    assert outcomes(gatherer(library).paths([write(tmp_path, SLICES | extras)])) == {"DICOM": 5, "eye.jpg": 1}


def test_an_unreadable_file_among_lone_images_is_refused_and_not_hidden(tmp_path):
    write(tmp_path, SLICES | {"eyes/a.png": LOGO, "eyes/b.jpg": b"<html>", "eyes/c.jpg": b""})
    results = outcomes(Gatherer().paths([tmp_path, tmp_path / "absent.png"]))
    assert (results["DICOM"], results["a.png"]) == (5, 1)
    assert "not a DICOM" in results["b.jpg"]
    assert results["c.jpg"] == "The file is empty."
    assert results["absent.png"] == "There is no such file."


def test_an_empty_folder_is_refused(tmp_path):
    assert list(outcomes(Gatherer().paths([tmp_path])).values()) == ["There are no files in it."]


def test_no_path_in_an_archive_reaches_the_disk(tmp_path, monkeypatch):
    inner = write(
        tmp_path / "a" / "b", {"x.zip": zipped({"../../out.png": LOGO, str(tmp_path / "absolute.png"): LOGO})}
    )
    monkeypatch.chdir(inner)
    assert outcomes(Gatherer().paths([inner / "x.zip"])) == {"out.png": 1, "absolute.png": 1}
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["x.zip"]


def test_a_nested_archive_is_not_opened():
    with pytest.raises(RefusedError, match="archive inside an archive"):
        scan_of(zipped({"inner.zip": zipped({"a.png": LOGO})}))


def test_an_archive_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    with pytest.raises(RefusedError, match="archive unpacks to"):
        scan_of(zipped({"zeros": bytes(200_000)}))


def test_cases_come_in_the_order_of_the_paths(tmp_path):
    write(tmp_path, {"z.png": LOGO, "y.zip": zipped({"in.png": LOGO}), "x/a.png": LOGO, "w.png": LOGO})
    paths = [tmp_path / name for name in ("z.png", "y.zip", "absent", "x", "w.png")]
    assert list(outcomes(Gatherer().paths(paths))) == ["z.png", "in.png", "absent", "a.png", "w.png"]


def test_slices_named_by_relative_and_absolute_paths_are_one_series(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, SLICES))
    first, *rest = map(Path, SLICES)
    assert outcomes(Gatherer().paths([tmp_path / first, *rest])) == {"DICOM": 5}
