import math
from datetime import date
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.analysis import analyze
from core.assessment import Request
from core.edits import Drawn, Edits, revise
from core.errors import TriscopeError
from core.geometry import Spacing, dice, fill
from core.intake.scan import Scan
from core.records.patients import Patient
from core.records.signing import sign
from core.records.store import Store
from core.records.study import saved_cohort
from core.simulation.phantoms import ellipse, sector
from core.ultrasound.assess import Lumen, summarise
from core.ultrasound.examination import TOKYO, Checklist, Examination, Feature, Tokyo, tokyo
from core.ultrasound.wording import word
from tests.makers import image, scan_of

HALF_MM = Spacing(0.5, 0.5)


def view(name, long_mm, short_mm, degrees=0, spacing=HALF_MM, cut_off=False):
    points = ellipse((100, 100), long_mm, short_mm, degrees) / (spacing or 1)
    lumen = Lumen(tuple(map(tuple, points.tolist())), 1, cut_off)
    return summarise(Scan.of(sector()), Request(view=name, spacing=spacing), 0, lumen)


@given(st.floats(50, 120), st.floats(15, 45), st.floats(0.6, 1), st.floats(0, 180), st.floats(0.1, 0.9))
def test_a_turned_ellipsoid_on_unequal_pixels_is_measured(length, width, flatness, degrees, y_mm):
    spacing, depth = Spacing(0.3, y_mm), width * flatness
    views = [view("longitudinal", length, depth, degrees, spacing), view("transverse", width, depth, degrees, spacing)]
    features = Examination.of(views).features
    assert list(features) == list(Feature)
    assert list(features.values())[:3] == pytest.approx([length, depth, math.pi / 4 * length * depth], rel=0.01)
    assert features[Feature.VOLUME] == pytest.approx(math.pi / 6 * length * width * depth / 1000, rel=0.02)


@pytest.mark.parametrize(
    ("width_mm", "options", "distended"),
    [
        (35.1, {}, True),
        (34.9, {}, False),
        (40, {"spacing": None}, None),
        (30, {"cut_off": True}, None),
        (36, {"cut_off": True}, True),
    ],
)
def test_the_width_rule_answers_only_what_it_can(width_mm, options, distended):
    found = view("longitudinal", 90, width_mm, **options)
    assert found.distended is Examination.of([found, view("transverse", 30, 25)]).distended is distended
    assert ("sensitivity of 83%" in word(found).advice) == (distended is not None)


def test_a_view_that_is_cut_off_bounds_the_volume_and_an_unnamed_one_gives_no_feature():
    examination = Examination.of([view("longitudinal", 90, 30, cut_off=True), view("transverse", 30, 25)])
    assert [examination.is_lower_bound(each) for each in (Feature.VOLUME, Feature.TRANSVERSE_LONG)] == [True, False]
    assert not examination.is_whole
    assert Examination.of([view(None, 90, 30)]).features == {}


def test_an_unknown_sign_never_counts_as_absent():
    local, systemic, imaging = map(list, TOKYO.values())
    for answers in product((True, False, None), repeat=6):
        signs = {
            sign: each for sign, each in zip([*local, *systemic, imaging[0]], answers, strict=True) if each is not None
        }
        at_best = tokyo(dict.fromkeys([*local, *systemic], True) | signs)
        assert (tokyo(signs) is Tokyo.NOT_MET) == (at_best is Tokyo.NOT_MET)
    assert tokyo(dict.fromkeys(imaging, True)) is Tokyo.OPEN
    assert tokyo({local[0]: True, systemic[2]: True}) is Tokyo.SUSPECTED
    assert tokyo({local[0]: True, systemic[2]: True, imaging[4]: True}) is Tokyo.DEFINITE


def test_one_click_proposes_the_lumen_and_one_outside_the_sector_proposes_nothing(library):
    analysis = analyze(scan_of(image(sector(), "US")), Request(), library)
    result = revise(analysis, Request(), Edits(outline=Drawn(frame=0, points=[(220, 130)])))
    assert dice(fill(result.findings.outline, 400, 300), fill(ellipse((200, 120), 110, 56, 20), 400, 300)) > 0.88
    with pytest.raises(TriscopeError, match="No lumen was found"):
        revise(analysis, Request(), Edits(outline=Drawn(frame=0, points=[(5, 5)])))


def test_signed_examinations_with_an_outcome_make_a_cohort(library, home):
    store, day = Store(home), date(2026, 3, 1)
    analyses = [analyze(scan_of(image(pixels, "US")), Request(), library) for pixels in (sector(), sector() // 2)]
    for number in range(33):
        for analysis, name in list(zip(analyses, ("longitudinal", "transverse"), strict=True))[: 1 + (number > 0)]:
            edits = Edits(outline=Drawn(frame=0, points=ellipse((200, 150), 100, 40 + number, 0, 24).tolist()))
            request = Request(view=name, spacing=HALF_MM)
            case = store.save(
                analysis,
                Patient(patient_id=f"P{number:02}"),
                request=request,
                edits=edits,
                taken_on=day,
                confirmed=True,
            )
            if number != 2:
                sign(store, case.case_id, "Doctor")
        store.record(f"P{number:02}", day, Checklist(cholecystitis=None if number == 1 else number > 16, fasted=True))
    cohort = saved_cohort(store)
    np.testing.assert_allclose(cohort.column(Feature.LONGITUDINAL_SHORT), np.arange(43, 73) / 2)
    assert (cohort.acute.sum(), "Left out: 2" in cohort.notes[0]) == (16, True)
