import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from core.errors import TriscopeError
from core.evaluation.labels import LabelledSet
from core.evaluation.metrics import Matched, Scorer, average_precision, dice, mean, quadratic_kappa
from core.geometry import Box

CLEAN = "file,patient,split,grade\na.png,p1,train,0\nb.png,p2,val,3\n"


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=60))
def test_kappa_agrees_with_scikit_learn(pairs):
    assume(len(set(np.ravel(pairs))) > 1)
    expected = cohen_kappa_score(*zip(*pairs, strict=True), weights="quadratic", labels=range(5))
    assert quadratic_kappa(pairs) == pytest.approx(expected, abs=1e-9)


def test_average_precision_counts_a_second_box_on_one_object_as_false():
    here, there = Box(0, 0, 10, 10), Box(50, 50, 60, 60)
    images = [
        Matched.of([here], [(0.9, here), (0.8, here)]),
        Matched.of([there], [(0.7, there)]),
        Matched.of([there], []),
    ]
    assert average_precision(images) == pytest.approx((1 + 2 / 3) / 3)


def test_undefined_figures_say_so():
    assert math.isnan(quadratic_kappa([(2, 2)]))
    assert math.isnan(dice(np.zeros(3), np.zeros(3)))
    assert Scorer("int8", "val").figure("Nothing", [], mean).value is None


def test_intervals_resample_patients_not_images():
    one_each = [(f"p{index}", index % 2) for index in range(20)]
    once, copied = (Scorer("int8", "val").figure("", cases, mean) for cases in (one_each, one_each * 50))
    assert (copied.low, copied.high, copied.n) == (once.low, once.high, 1000)
    assert once.low < 0.5 < once.high


def read(tmp_path, content):
    (tmp_path / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    table = LabelledSet(tmp_path / "labels.csv")
    table.check_splits()
    return [(row["file"], row.patient, row.split, row.grade) for row in table.rows]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        "\ufeffScreening, spring\n\n" + CLEAN + ",,,\n\n",
        'File, Patient, SPLIT, Grade\n"a.png", p1, Training, 0.0\nb.png , p2, Validation, 3\n',
        "file;patient;split;grade\na.png;p1;train;0,0\nb.png;p2;val;3,0\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, CLEAN) == [("a.png", "p1", "train", 0), ("b.png", "p2", "val", 3)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",3", ",5"), "line 3: the grade '5' is not 0, 1, 2, 3 or 4"),
        (CLEAN.replace("val", "holdout"), "line 3: the split 'holdout'"),
        (CLEAN.replace("p2", "p1"), "other images of p1"),
        (CLEAN.replace("grade", "level"), "no column named grade"),
        (CLEAN.replace("file", "picture"), "no column named file"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, content, message):
    with pytest.raises(TriscopeError, match=message):
        read(tmp_path, content)
