from dataclasses import replace

import numpy as np
import pytest

from core.analysis import analyze
from core.assessment import Request
from core.ct.assess import select, summarise
from core.ct.findings import Detection
from core.ct.wording import word
from core.evaluation.ct import by_patient, series_of
from core.evaluation.ct_truth import GALLBLADDER, as_hounsfield
from core.geometry import Box, Spacing
from core.intake.files import File
from core.intake.gather import read_one
from core.intake.scan import Frames, Scan
from core.simulation.phantoms import abdomen
from core.simulation.stones_3d import plant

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


def test_a_planted_stone_is_counted_once_measured_and_shown(library, sets):
    rows = next(iter(by_patient([row for row in sets["ct"].split("val") if row["gallbladder"] == "1"]).values()))
    scan, lumen = series_of(rows), np.stack([row.mask() == GALLBLADDER for row in rows])
    hu = np.stack([as_hounsfield(row.scan().frame()) for row in rows])
    stone = plant(np.random.default_rng(5), hu, lumen, (rows[0].number("slice_mm"), *scan.spacing))
    analysis = analyze(replace(scan, frames=Frames.of(hu.astype(np.int16)), hounsfield=True), Request(), library)
    (found,) = analysis.findings.stones
    assert found.size_mm == pytest.approx(stone.diameter_mm, abs=1.5)
    assert analysis.findings.frame in stone.boxes
    assert analysis.result.model.second_look.id == "ct-second-look"
    assert analysis.passes[1].picture.on_source.contains(stone.boxes[analysis.findings.frame].centre)


def test_the_published_region_scales_with_the_picture(library):
    steps = library.model("ct-mobilenetv2-published").manifest.pipeline
    regions = [steps.prepare(Scan.of(np.zeros((side, side), np.uint8))).region.on_source for side in (512, 1024)]
    assert regions == [(0, 95, 256, 400), (0, 190, 512, 800)]


def test_a_long_series_is_searched_coarsely_and_gives_the_findings_of_the_short_one(library, sets):
    short = series_of(
        [row for row in by_patient(sets["ct"].split("train"))["btcv0007"] if 80 <= row.number("slice") <= 112]
    )
    pixels = np.stack([short.frame(max(0, index - 80)) for index in range(80 + short.frames.count)])
    long = replace(short, frames=Frames.of(pixels), positions_mm=tuple(3.0 * index for index in range(len(pixels))))
    done = []
    found = analyze(long, Request(), library, lambda *_: done.append(1)).findings
    expected = analyze(short, Request(), library).findings
    assert [(each.kind, each.size_mm) for each in found.stones] == [
        (each.kind, each.size_mm) for each in expected.stones
    ]
    assert (found.stones[-1].kind, found.frame) == ("muddy_stone", expected.frame + 80)
    assert len(done) < 0.7 * len(pixels)
