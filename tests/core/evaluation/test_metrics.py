import csv
import io
import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.stats import binomtest
from sklearn import metrics as reference

from core.evaluation import sheets
from core.evaluation.classes import Kind
from core.evaluation.curves import Curve
from core.evaluation.intervals import Scorer, mcnemar
from core.evaluation.metrics import Pair, Ranking, area_under_roc, average_precision, matched, mean
from core.evaluation.paired import Paired
from core.evaluation.scoring import Outcome
from core.geometry import Box, dice
from tests.runs import graded, results_of

GOLDEN = [[576, 11, 14, 3, 2], [9, 130, 9, 1, 1], [3, 5, 143, 7, 3], [0, 1, 3, 19, 3], [1, 1, 1, 2, 13]]
PAIRS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=40)
SCORED = st.lists(st.tuples(st.booleans(), st.integers(0, 10).map(lambda n: n / 10)), min_size=2, max_size=40)
BOX = st.tuples(*[st.integers(0, 6)] * 2, *[st.integers(4, 9)] * 2).map(lambda b: Box(*b[:2], b[0] + b[2], b[1] + b[3]))
LABELS = ("liver", "gallbladder")
LABEL = st.sampled_from(LABELS)
IMAGE = st.tuples(
    st.lists(st.tuples(LABEL, BOX), max_size=4),
    st.lists(st.tuples(LABEL, BOX, st.integers(1, 6).map(lambda n: n / 6)), max_size=6),
)


def values(results):
    return {name: each[0] for name, each in results.figures(np.ones((len(results.scored), 1))).items()}


def test_the_published_matrix_gives_its_published_figures():
    results = graded([cell for cell, count in np.ndenumerate(GOLDEN) for _ in range(count)])
    found = {name: each.value for name, each in results.estimates.items()}
    assert results.matrix.tolist() == GOLDEN
    published = {
        "accuracy": 0.9168,
        "macro_precision": 0.7764,
        "macro_recall": 0.8317,
        "macro_f1": 0.8011,
        "qwk": 0.8777,
    }
    assert {name: round(found[name], 4) for name in published} == published
    assert (found["sensitivity"], found["specificity"]) == (194 / 205, 726 / 756)
    assert len(results.in_cell(0, 2)) == 14
    assert len(results.mistakes()) == 961 - np.trace(GOLDEN)


@given(PAIRS)
def test_figures_agree_with_scikit_learn(pairs):
    assume(len(set(np.ravel(pairs))) > 1)
    truth, answers = zip(*pairs, strict=True)
    found = values(graded(pairs))
    assert found["accuracy"] == pytest.approx(reference.accuracy_score(truth, answers))
    assert found["qwk"] == pytest.approx(
        reference.cohen_kappa_score(truth, answers, weights="quadratic", labels=range(5))
    )
    macro = reference.precision_recall_fscore_support(truth, answers, average="macro", zero_division=0)
    each = reference.precision_recall_fscore_support(truth, answers, labels=range(5), zero_division=np.nan)
    for place, name in enumerate(("precision", "recall", "f1")):
        assert found[f"macro_{name}"] == pytest.approx(macro[place])
        assert [found[f"{name}:{grade}"] for grade in range(5)] == pytest.approx(each[place], nan_ok=True)


@given(SCORED, st.integers(0, 99))
def test_roc_agrees_with_scikit_learn_with_ties_and_weights(cases, seed):
    truth, scores = np.array(cases).T
    assume(0 < truth.sum() < len(truth))
    weights = np.random.default_rng(seed).integers(1, 4, len(cases)).astype(float)
    assert area_under_roc(cases)(weights[:, None])[0] == pytest.approx(
        reference.roc_auc_score(truth, scores, sample_weight=weights)
    )
    results = graded([(2 * int(each), 0) for each in truth], [(1 - each, 0, each, 0, 0) for each in scores])
    curve = Curve.of(results.ranking("referable"), len(cases))
    false, true, _ = reference.roc_curve(truth, scores, drop_intermediate=False)
    assert np.allclose([curve.false_share, curve.sensitivity], [false, true])
    assert curve.at(0.5, boxes=False)["Missed"] == ((scores < 0.5) * truth).sum()


@given(st.lists(IMAGE, min_size=1, max_size=6))
def test_average_precision_agrees_with_pycocotools(images):
    assume(any(found for _, found in images))

    def entries(side):
        return [
            {
                "image_id": n,
                "category_id": LABELS.index(label),
                "bbox": [*box[:2], box.width, box.height],
                "score": sum(score),
            }
            for n, image in enumerate(images)
            for label, box, *score in image[side]
        ]

    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": n} for n in range(len(images))],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [each | {"id": n, "area": 1, "iscrowd": 0} for n, each in enumerate(entries(0), 1)],
    }
    truth.createIndex()
    coco = COCOeval(truth, truth.loadRes(entries(1)), "bbox")
    coco.evaluate()
    coco.accumulate()
    found = values(results_of([Outcome("ok", pairs=matched(*image)) for image in images], LABELS, Kind.BOXES))
    for place, label in enumerate(LABELS):
        expected = coco.eval["precision"][0, :, place, 0, -1].mean()
        assert found[f"ap50:{label}"] == pytest.approx(expected if expected >= 0 else math.nan, nan_ok=True)


@given(st.lists(st.tuples(IMAGE, st.integers(0, 3)), min_size=1, max_size=6))
def test_a_weight_is_the_same_as_that_many_copies(drawn):
    # Copies of tied answers would be ranked in another order.
    scores = iter(np.random.default_rng(0).random(99))
    images = [matched(truths, [(label, box, next(scores)) for label, box, _ in found]) for (truths, found), _ in drawn]
    weights = np.array([[times] for _, times in drawn], float)
    copies = [image for image, (_, times) in zip(images, drawn, strict=True) for _ in range(times)]
    expected = average_precision(Ranking.of(copies, "liver"))(np.ones((len(copies), 1)))
    assert average_precision(Ranking.of(images, "liver"))(weights) == pytest.approx(expected, nan_ok=True)


def test_a_detectors_matrix_has_confusions_misses_and_false_alarms():
    here, there = Box(0, 0, 10, 10), Box(50, 50, 60, 60)
    pairs = matched([("liver", here), ("gallbladder", there)], [("gallbladder", here, 0.9), ("gallbladder", here, 0.8)])
    assert pairs == [Pair("liver", "gallbladder", 0.9), Pair("", "gallbladder", 0.8), Pair("gallbladder", "")]
    assert results_of([Outcome("ok", pairs=pairs)], LABELS, Kind.BOXES).matrix.tolist() == [
        [0, 1, 0],
        [0, 0, 1],
        [0, 1, 0],
    ]


@pytest.mark.parametrize("kind", Kind)
def test_with_nothing_scored_every_figure_is_undefined(kind):
    results = results_of([Outcome("refused", "Cut off.")], LABELS[kind is Kind.OUTLINES :], kind)
    assert {str(each) for each in results.estimates.values()} == {"undefined"}
    assert (results.n, results.not_assessed, results.mistakes()) == (1, 1, [])


def test_undefined_figures_say_so():
    estimates = graded([(2, 2)]).estimates
    assert [str(estimates[name]) for name in ("qwk", "auc", "specificity", "recall:0")] == ["undefined"] * 4
    assert math.isnan(dice(np.zeros(3), np.zeros(3)))
    assert Scorer("int8", "val").figure("Nothing", [], mean).value is None


def test_intervals_resample_patients_not_images():
    one_each = [(f"p{index}", index % 2) for index in range(100)]
    once, copied = (Scorer("int8", "val").figure("", cases, mean) for cases in (one_each, one_each * 20))
    assert (copied.low, copied.high, copied.n) == (once.low, once.high, 2000)
    assert (once.low, once.high) == pytest.approx((0.402, 0.598), abs=0.02)


@given(st.integers(0, 40), st.integers(1, 40))
def test_mcnemar_is_the_exact_binomial_test(first, second):
    assert mcnemar(first, second) == pytest.approx(binomtest(first, first + second).pvalue)


def test_a_paired_difference_is_on_the_same_patients():
    patients = [f"p{n // 2}" for n in range(80)]
    answers = [(0, n % 2) for n in range(80)]
    first, second = graded(answers, patients=patients), graded([(0, 1)] * 12 + answers[12:], patients=patients)
    paired = Paired(first, second)
    assert paired.differences["accuracy"].value == pytest.approx(6 / 80)
    assert 0 < paired.differences["accuracy"].low < 6 / 80
    assert (paired.wins, paired.p_value, paired.differing) == ((6, 0), 2 / 64, [0, 2, 4, 6, 8, 10])
    assert Paired(first, first).differences["accuracy"] == (0, 0, 0)


def test_any_column_makes_subgroups_and_stays_text_in_a_csv():
    columns = [{"age": str(20 + n), "site": ("=cmd()", "North", "NORTH", "")[n % 4]} for n in range(40)]
    results = graded([(0, 0)] * 40, columns=columns)
    assert {name: len(each) for name, each in sheets.groups_of(results.data, "site").items()} == {
        "(blank)": 10,
        "=cmd()": 10,
        "North": 20,
    }
    assert list(sheets.groups_of(results.data, "age")) == ["20 to 29", "30 to 39", "40 to 49", "50 to 59"]
    rows = list(csv.DictReader(io.StringIO(sheets.cases(results).csv().decode("utf-8-sig"))))
    assert (rows[0]["site"], rows[0]["chance of 0"]) == ("'=cmd()", "1.0")
