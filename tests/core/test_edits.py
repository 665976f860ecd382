import pytest

from core.analysis import analyze
from core.assessment import Request
from core.edits import Calliper, Edits, revise, spacing_from
from core.errors import TriscopeError
from core.geometry import Spacing
from core.simulation.phantoms import ellipse, sector
from tests.makers import image, scan_of

LINE = Calliper(frame=0, ends=((10, 10), (40, 50)))


@pytest.fixture
def ultrasound(library):
    return analyze(scan_of(image(sector(), "US")), Request(), library)


@pytest.mark.parametrize("modality", ["fundus", "ct", "ultrasound"])
def test_no_edits_change_nothing(real, library, modality):
    analysis = analyze(scan_of(real[modality].read_bytes()), Request(), library)
    assert revise(analysis, Request(), Edits()) == analysis.result


def test_callipers_use_both_axes_of_the_scale(ultrasound):
    (distance,) = revise(ultrasound, Request(spacing=Spacing(0.4, 0.125)), Edits(callipers=[LINE])).distances
    assert (distance.length_px, distance.length_mm) == (50, 13)
    assert revise(ultrasound, Request(), Edits(callipers=[LINE])).distances[0].length_mm is None


def test_a_drawn_outline_is_measured_at_a_drawn_scale(ultrasound):
    edits = Edits(outline={"frame": 0, "points": ellipse((200, 150), 100, 40, 30).tolist()})
    result = revise(ultrasound, Request(spacing=spacing_from(LINE, 25)), edits)
    assert (result.summary, result.corrected, result.findings.confidence) == (
        "Gallbladder 50 × 20 mm, not distended",
        True,
        None,
    )


def test_an_outline_that_leaves_the_sector_gives_lower_bounds(ultrasound):
    edits = Edits(outline={"frame": 0, "points": ellipse((110, 100), 120, 40, 0).tolist()})
    assert "at least" in revise(ultrasound, Request(), edits).summary


def test_deleting_the_outline_leaves_no_answer(ultrasound):
    assert revise(ultrasound, Request(), Edits(outline={"frame": 0, "points": []})).status == "not_assessed"


def test_stones_follow_the_boxes(real, library):
    analysis = analyze(scan_of(real["ct"].read_bytes()), Request(), library)
    organs = [each for each in analysis.findings.detections if not each.label.is_stone]
    added = {"slice": 0, "label": "granular_stone", "box": (120, 230, 130, 240)}
    assert revise(analysis, Request(), Edits(boxes=organs)).findings.stones == ()
    assert revise(analysis, Request(), Edits(boxes=[*organs, added])).summary == "1 stone"


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"outline": {"frame": 0, "points": [(0, 0), (50, 50), (50, 0), (0, 50)]}}, "crosses itself"),
        ({"outline": {"frame": 0, "points": [(0, 0), (50, 50), (99, 99)]}}, "no area"),
        ({"callipers": [{"frame": 1, "ends": LINE.ends}]}, "outside the image"),
        ({"roi": (0, 0, 500, 100)}, "outside the image"),
        ({"roi": (0, 0, 5, 100)}, "at least 16"),
    ],
)
def test_marks_that_cannot_be_measured_are_named(ultrasound, edits, message):
    with pytest.raises(TriscopeError, match=message):
        revise(ultrasound, Request(), Edits(**edits))
