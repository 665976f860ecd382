import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.fundus.findings import FundusFindings
from core.fundus.visit import Examination, Outcome, Sign, conclude
from core.terms import Eye


def visit(right=(), left=(), unnamed=(), **examination):
    """Each eye's grades. None is a photograph that cannot be graded."""
    eyes = {Eye.RIGHT: right, Eye.LEFT: left, None: unnamed}
    fields = [FundusFindings(eye=eye, grade=grade) for eye, grades in eyes.items() for grade in grades]
    return conclude(fields, Examination(**examination))


@pytest.mark.parametrize(
    ("given_", "outcome", "words"),
    [
        ({"right": [0, 0], "left": [0]}, Outcome.NO_REFERRAL, "again in 1 to 2 years"),
        ({"right": [0, 1], "left": [None, 0]}, Outcome.NO_REFERRAL, "6 to 12 months"),
        ({"right": [0, 2], "left": [0]}, Outcome.REFER, "3 to 6 months"),
        ({"right": [3], "left": [4]}, Outcome.REFER, "within 1 month"),
        ({"right": [None], "left": [3]}, Outcome.REFER, "within 3 months"),
        ({"right": [0], "left": [0], "unnamed": [2]}, Outcome.REFER, "Refer"),
        ({"right": [0]}, Outcome.INCOMPLETE, "Photograph the left eye"),
        ({"right": [0], "unnamed": [0]}, Outcome.INCOMPLETE, "Photograph the left eye"),
        ({"right": [0], "left": [None]}, Outcome.INCOMPLETE, "Retake the left eye"),
        ({"right": [0], "absent_eyes": ["left"]}, Outcome.NO_REFERRAL, "1 to 2 years"),
        ({"right": [0], "left": [None], "absent_eyes": ["left"]}, Outcome.INCOMPLETE, "Retake the left eye"),
        ({"right": [0], "left": [0], "signs": ["poor_vision"]}, Outcome.REFER, "Refer"),
        ({"right": [0], "signs": ["maculopathy"]}, Outcome.REFER, "Refer"),
        ({"right": [0], "left": [1], "signs": ["pregnancy"]}, Outcome.SPECIALIST, "specialist's plan"),
        ({"right": [2], "left": [1], "signs": ["earlier_laser"]}, Outcome.REFER, "specialist's plan"),
        ({"right": [4], "left": [1], "signs": ["earlier_laser"]}, Outcome.REFER, "within 1 month"),
        ({"right": [0], "left": [0], "signs": ["sudden_loss"]}, Outcome.SAME_DAY, "today"),
    ],
)
def test_the_rules(given_, outcome, words):
    conclusion = visit(**given_)
    assert conclusion.outcome is outcome
    assert words in conclusion.advice
    assert "Macular oedema was not assessed" in conclusion.advice


grades = st.lists(st.none() | st.integers(0, 4), max_size=2)


@given(grades, grades, grades, st.lists(st.sampled_from(Sign), max_size=1))
def test_no_referral_needs_both_eyes_graded_mild_at_worst_and_no_sign(right, left, unnamed, signs):
    cleared = all({0, 1} & set(eye) for eye in (right, left)) and not {2, 3, 4} & {*right, *left, *unnamed}
    assert (visit(right, left, unnamed, signs=signs).outcome is Outcome.NO_REFERRAL) == (cleared and not signs)
