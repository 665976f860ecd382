import numpy as np
import pytest

from core.analysis import analyze
from core.assessment import Request
from core.ct.assess import select, summarise
from core.ct.findings import Detection
from core.ct.spots import fitted
from core.ct.wording import word
from core.evaluation.ct import by_patient, series_of
from core.geometry import Box, Spacing
from core.intake.files import File
from core.intake.gather import read_one
from core.intake.scan import Frames, Scan
from core.steps.grey import windowed
from tests.phantoms import abdomen

THRESHOLDS = {"organ": 0.3, "gallbladder": 0.5, "stone": 0.5}
HALF_MM = Spacing(0.5, 0.5)


def bladder(index, score=0.9):
    return Detection(slice=index, label="gallbladder", box=Box(70, 78, 110, 122), score=score)


def stone(index, x=90.0, size=10.0, score=0.9, label="granular_stone"):
    return Detection(slice=index, label=label, box=Box(x, 105, x, 105).grown(size / 2), score=score)


def series(stone_px=0.0, positions=(0, 1, 2, 3, 4)):
    return Scan(Frames.of(np.stack([abdomen(stone_px=stone_px)] * 5)), hounsfield=True, positions_mm=positions)


def test_only_stones_in_the_gallbladder_count():
    inside, far_away, other_slice = stone(2), stone(2, x=160), stone(9)
    assert select([bladder(2), inside, far_away, other_slice], [], THRESHOLDS) == [bladder(2), inside]
    assert select([bladder(2, 0.4), inside], [], THRESHOLDS) == []


def test_a_faint_slice_counts_only_beside_a_sure_one():
    organ = [bladder(index) for index in range(6)]
    kept = select([*organ, stone(0, score=0.4), stone(1), stone(4, score=0.4)], [], THRESHOLDS)
    assert [each.slice for each in kept if each.label.is_stone] == [0, 1]


def test_each_stone_counts_once_and_sand_is_one_finding():
    sand = [stone(index, x=75, label="muddy_stone") for index in (0, 3)]
    found = summarise(series(), HALF_MM, [stone(1), stone(2), stone(3), stone(2, x=102, size=6), *sand])
    assert [(each.kind, each.slices) for each in found.stones] == [
        ("granular_stone", (1, 2, 3)),
        ("granular_stone", (2,)),
        ("muddy_stone", (0, 3)),
    ]
    assert word(found).summary == "2 stones, the largest 5 mm (small), and a layer of sand or sludge"


@pytest.mark.parametrize("diameter_px", [7, 14, 26])
@pytest.mark.parametrize("box_error", [0.95, 1.3])
def test_a_stone_is_measured_on_its_pixels_and_not_on_its_box(diameter_px, box_error):
    (found,) = summarise(series(diameter_px), HALF_MM, [stone(2, size=diameter_px * box_error)]).stones
    assert found.size_mm == pytest.approx(diameter_px / 2, abs=0.4)
    assert found.density_hu == 300


def test_small_boxes_on_one_large_stone_become_one_box_around_it():
    grey = windowed(abdomen(stone_px=24), -125, 275)
    (found,) = fitted([stone(0, x=85, size=6, score=0.5), stone(0, x=96, size=6, score=0.6)], bladder(0).box, grey)
    assert (found.score, found.box) == (0.6, pytest.approx((78, 93, 102, 117), abs=1))


def test_a_box_on_plain_bile_or_on_the_edge_of_the_bowel_is_dropped():
    grey = windowed(abdomen(), -125, 275)
    grey[95:200, 108:200] = 255
    assert fitted([stone(0, size=6), stone(0, x=108, size=6)], bladder(0).box, grey) == []


def test_without_a_scale_there_are_pixels_only():
    found = summarise(series(14), None, [stone(2, size=14)])
    assert (found.stones[0].size_mm, word(found).summary) == (None, "1 stone")


@pytest.mark.parametrize(
    ("slices", "positions", "summary"),
    [
        ((1, 2, 3), (0, 1, 2, 3, 4), "No stone seen"),
        ((0, 1, 2), (0, 1, 2, 3, 4), "No stone seen on the 5 slices supplied"),
        ((1, 2, 3), (0, 1, 2, 7, 8), "No stone seen on the 5 slices supplied"),
        ((1, 2, 3), None, "No stone seen on the 5 slices supplied"),
    ],
)
def test_a_negative_says_how_much_was_seen(slices, positions, summary):
    wording = word(summarise(series(positions=positions), HALF_MM, [bladder(index) for index in slices]))
    assert wording.summary == summary
    assert "ultrasound is needed" in wording.advice


def test_no_gallbladder_is_not_a_negative(library, data):
    result = analyze(read_one([File.at(data / "ct/images/btcv0005/000.jpg")]), Request(), library).result
    assert (result.status, result.findings.stones) == ("not_assessed", None)


def test_stone_free_patients_have_a_gallbladder_and_no_stone(library, sets, series_folder):
    scans = [series_of(rows) for rows in by_patient(sets["ct"].split("val")).values()]
    scans.append(read_one([File.at(path) for path in series_folder.iterdir()]))
    assert [analyze(scan, Request(), library).findings.stones for scan in scans] == [(), (), ()]
