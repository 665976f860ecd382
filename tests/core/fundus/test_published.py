import numpy as np
import pytest

from core.analysis import analyze
from core.assessment import Request
from core.fundus.assess import likeliest, through_tree
from core.fundus.findings import FundusFindings
from core.fundus.visit import Examination, Outcome, conclude
from core.intake.scan import Scan
from core.simulation.phantoms import retina
from core.steps.base import Picture
from core.steps.dim import CorrectLight, RetinaFilter
from core.steps.graham import KeepInner, SubtractAverage
from tests.makers import scan_of


def test_the_tree_stops_at_the_first_network_that_does_not_say_normal():
    found = through_tree(np.array([[1, 0], [1, 0.5], [0, 1], [1, 0]]))
    assert [(each.against_grade, each.normal) for each in found.path] == [(4, True), (3, True), (2, False)]
    assert (found.healthy, found.grade, found.referable) == (False, None, None)
    assert through_tree(np.array([[1, 0]] * 4)).healthy


def test_a_trees_answer_never_clears_an_eye():
    clear = [FundusFindings(eye=eye, grade=0) for eye in ("left", "right")]
    healthy, unhealthy = (FundusFindings(eye="left", healthy=each) for each in (True, False))
    assert conclude([*clear, healthy], Examination()).outcome is Outcome.NO_REFERRAL
    for fields in ([*clear, unhealthy], [clear[1], healthy]):
        conclusion = conclude(fields, Examination())
        assert (conclusion.outcome, "no grade" in conclusion.advice) == (Outcome.INCOMPLETE, True)


def test_the_likeliest_grade_decides_the_referral():
    found = likeliest(np.log([0.4, 0.05, 0.3, 0.15, 0.1]))
    assert (found.grade, found.referable, found.referable_probability) == (0, False, pytest.approx(0.55))


def test_only_a_dim_photograph_is_corrected_and_the_filter_forgets_it():
    def prepared(pixels):
        return RetinaFilter().apply(CorrectLight().apply(Picture(pixels))).pixels

    lit = retina(224)
    np.testing.assert_array_equal(prepared(lit), lit)
    first, _, again = (prepared(each) for each in (lit // 4, lit[::-1] // 5, lit // 4))
    np.testing.assert_array_equal(first, again)
    assert first.mean() > 2 * (lit // 4).mean()


def test_grahams_steps_take_away_the_light_and_the_rim():
    ramp = np.tile(np.arange(20, 220, dtype=np.uint8)[:, None], (200, 1, 3))
    ramp[100, 100] = ramp[4, 100] = 255
    pixels = KeepInner().apply(SubtractAverage().apply(Picture(ramp))).pixels
    assert [pixels[at].tolist() for at in ((50, 50), (100, 100), (4, 100))] == [[128] * 3, [255] * 3, [128] * 3]


@pytest.mark.parametrize("model", ["fundus-mobilenetv2-published", "fundus-inception-tree"])
def test_each_published_method_answers_and_keeps_the_quality_check(library, real, model):
    scan = scan_of(real["fundus"].read_bytes())
    result = analyze(scan, Request(model=model), library).result
    assert (result.status, bool(result.findings.path), result.findings.grade is None) == ("ok", *["tree" in model] * 2)
    dark = analyze(Scan.of(scan.frame() // 10), Request(model=model), library).result
    assert (dark.status, dark.findings.healthy) == ("not_assessed", None)
