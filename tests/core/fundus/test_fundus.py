import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st

from core.analysis import analyze
from core.assessment import Request
from core.errors import RefusedError
from core.fundus.assess import graded
from core.geometry import resize
from core.intake.scan import Scan
from core.simulation.retina import Spoiling, spoilt
from tests.makers import image, picture, scan_of

RETINA = skimage.data.retina()


@given(st.lists(st.floats(-12, 12), min_size=4, max_size=4))
def test_grade_referral_and_probabilities_never_contradict(library, logits):
    manifest = library.default("fundus").manifest
    findings = graded(np.array(logits), manifest)
    assert findings.referable == (findings.grade >= 2)
    assert min(findings.probabilities) >= 0
    assert sum(findings.probabilities) == pytest.approx(1, abs=1e-5)
    assert sum(findings.probabilities[2:]) == pytest.approx(findings.referable_probability, abs=1e-5)


@pytest.mark.parametrize(
    ("how", "reason"), [(Spoiling.BLURRED, "blurred"), (Spoiling.DARKENED, "dark"), (Spoiling.HALF_COVERED, "covered")]
)
def test_a_spoilt_photograph_is_not_assessed_and_is_no_negative(library, how, reason):
    result = analyze(Scan.of(spoilt(np.random.default_rng(0), RETINA, how)), Request(), library).result
    assert (result.status, result.findings.grade, result.findings.referable) == ("not_assessed", None, None)
    assert reason in result.reason
    assert "Retake" in result.advice


def test_a_thumbnail_and_a_red_free_photograph_are_not_graded(library):
    assert "pixels wide" in analyze(Scan.of(resize(RETINA, 128, 128)), Request(), library).result.reason
    assert "colour" in analyze(Scan.of(RETINA[..., 1].copy()), Request(), library).result.reason


def test_a_large_photograph_grades_like_its_reduced_twin(library, real):
    small = scan_of(real["fundus"].read_bytes())
    large = scan_of(picture(resize(small.frame(), 4288, 2848), "JPEG", quality=95))
    assert analyze(large, Request(), library).findings.grade == analyze(small, Request(), library).findings.grade >= 2


def test_the_eye_comes_from_the_file_or_the_user_and_never_from_a_default(library):
    left = scan_of(image(RETINA, "OP", ImageLaterality="L"))
    assert analyze(Scan.of(RETINA), Request(), library).findings.eye is None
    assert analyze(Scan.of(RETINA), Request(eye="right"), library).findings.eye == "right"
    assert analyze(left, Request(), library).findings.eye == "left"
    with pytest.raises(RefusedError, match="left eye, not the right"):
        analyze(left, Request(eye="right"), library)


def test_a_site_can_replace_one_entry_of_the_advice(library, real, home):
    home.mkdir()
    (home / "advice.toml").write_text('[fundus]\nalways = "Call room 4."')
    advice = analyze(scan_of(real["fundus"].read_bytes()), Request(), library).result.advice
    assert advice.startswith("Refer to an ophthalmologist")
    assert advice.endswith("Call room 4.")


def test_a_full_size_photograph_gets_nearly_the_chances_of_its_reduced_twin(library, data):
    paths = sorted((data / "fundus/full_size").glob("*.jpg"))
    assert paths
    for path in paths:
        full, reduced = (
            analyze(scan_of(each.read_bytes()), Request(), library).findings
            for each in (path, data / "fundus/idrid" / path.name)
        )
        assert full.referable_probability == pytest.approx(reduced.referable_probability, abs=0.2)
        assert np.dot(full.probabilities, range(5)) == pytest.approx(np.dot(reduced.probabilities, range(5)), abs=0.3)
