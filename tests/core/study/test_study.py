import io
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from sklearn.metrics import precision_score, recall_score
from sklearn.model_selection import train_test_split

from core.errors import TriscopeError
from core.records.store import Store
from core.study.classifiers import Kind, fitted
from core.study.cohort import simulated
from core.study.compare import WIDTH_RULE, compare
from core.study.table import as_csv, from_table
from core.ultrasound.examination import Feature

COHORT = replace(simulated(), name="ours.csv", simulated=False)
HEADER, *ROWS = (line.split(",") for line in as_csv(COHORT).splitlines())


def table(header=HEADER, rows=ROWS, separator=",", before=""):
    return (before + "\n".join(separator.join(row) for row in (header, *rows))).encode()


def changed(column, value):
    return table(rows=[[*ROWS[0][:column], value, *ROWS[0][column + 1 :]], *ROWS[1:]])


def workbook():
    book, file = Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Gallbladders"], [], HEADER, *([*map(float, row[:-1]), row[-1] == "yes"] for row in ROWS)):
        sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.fixture(scope="module")
def study():
    return compare(COHORT)


@pytest.mark.parametrize(
    "content",
    [
        table(),
        table(rows=[[cell.replace(".", ",") for cell in row] for row in ROWS], separator=";", before="\ufeffTitle\n\n"),
        table(
            [name.replace("_", " ").upper() for name in HEADER], [[*row[:-1], row[-1].title()] for row in ROWS], "\t"
        ),
        table(rows=[[*(f'"{float(cell):,}"' for cell in row[:-1]), row[-1]] for row in ROWS]),
        table(
            [
                "Long axis (sagittal view) [cm]",
                HEADER[1],
                "Longitudinal area (cm²)",
                *HEADER[3:-1],
                "Acute cholecystitis",
            ],
            [[str(float(row[0]) / 10), row[1], str(float(row[2]) / 100), *row[3:]] for row in ROWS],
        ),
        workbook(),
        changed(0, f"{ROWS[0][0]} MM"),
    ],
    ids=["clean", "european", "shouted", "thousands", "other names and units", "excel", "unit in a cell"],
)
def test_a_table_as_people_save_it_gives_the_same_cohort(content):
    assert from_table("ours", content).sha256 == COHORT.sha256


def test_the_axes_are_enough():
    kept = [0, 1, 4, 5, 9]
    cohort = from_table("ours", table([HEADER[i] for i in kept], [[row[i] for i in kept] for row in ROWS]))
    assert len(cohort.features) == 7
    np.testing.assert_allclose(cohort.column(Feature.VOLUME), COHORT.column(Feature.VOLUME), rtol=0.002)


def test_a_row_with_a_gap_is_left_out_and_named():
    cohort = from_table("ours", changed(9, "n/a"))
    assert (len(cohort.acute), cohort.notes) == (126, ("Left out for a missing value: line 2.",))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table(rows=ROWS[:20]), "too small"),
        (table(rows=[[*row[:-1], "no"] for row in ROWS]), "needs both outcomes"),
        (table(rows=ROWS * 40), "5,080 rows"),
        (table(rows=[]), "0 rows"),
        (table(HEADER[1:], [row[1:] for row in ROWS]), "lacks these columns: longitudinal_long_axis_mm"),
        (table(rows=[[str(float(row[0]) / 10), *row[1:]] for row in ROWS]), "another unit"),
        (table(["id", *HEADER], [["7", *row] for row in ROWS]), "patient 7 twice"),
        (changed(9, "chronic"), "line 2: the outcome 'chronic'"),
        (changed(0, "long"), "line 2: .* is not a number"),
        (changed(2, '"1,234"').replace(b",0.9,", b',"0,9",'), "line 2: .* a decimal or a thousands mark"),
        (changed(0, "6.1.5"), "line 2: .* is not a number"),
        (changed(1, "200"), "longer than the long axis"),
        (changed(8, "9000"), "does not fit the axes"),
        (b"\xd0\xcf\x11\xe0", "Save it as"),
        (workbook()[:3000], "Save it as"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_that_cannot_be_used_says_why(content, message):
    with pytest.raises(TriscopeError, match=message):
        from_table("ours", content)


@given(st.integers(0, 9), st.text(max_size=8))
def test_no_cell_gives_a_traceback_or_a_value_that_is_not_a_number(column, text):
    try:
        cohort = from_table("ours", changed(column, text))
    except TriscopeError:
        return
    assert np.isfinite(cohort.values).all()


def test_the_split_agrees_with_scikit_learn_and_the_rule_with_counting(study):
    learn, ask, taught, truth = train_test_split(
        COHORT.values, COHORT.acute, test_size=0.2, stratify=COHORT.acute, random_state=0
    )
    answers, test = fitted(Kind.KNN, learn, taught).predict(ask), study.scores[Kind.KNN].test
    assert (test["precision"].value, test["sensitivity"].value) == pytest.approx(
        (precision_score(truth, answers), recall_score(truth, answers)), abs=1e-4
    )
    wide = COHORT.values[:, [1, 5]].max(axis=1) >= 35
    rule = study.scores[WIDTH_RULE].cross_validated["specificity"]
    assert rule.low < rule.value == pytest.approx(np.mean(~wide[~COHORT.acute]), abs=1e-4)
    assert (len(study.scores), sum(study.importances.values())) == (8, pytest.approx(1, abs=0.01))


def test_shuffled_outcomes_score_no_better_than_chance():
    shuffled = compare(replace(COHORT, acute=np.random.default_rng(1).permutation(COHORT.acute)))
    assert all(each.cross_validated["accuracy"].low < 0.55 for each in shuffled.scores.values())


def test_a_simulated_cohort_cannot_be_adopted_even_from_its_download(study):
    again = from_table("download.csv", as_csv(simulated()).encode())
    with pytest.raises(TriscopeError, match="simulated cohort cannot be adopted"):
        replace(study, cohort=again).adopt(Kind.KNN, date(2027, 1, 1))


@pytest.mark.parametrize("kind", Kind)
def test_an_adopted_classifier_answers_the_same_after_a_restart(study, kind, home):
    Store(home).adopt(study.adopt(kind, date(2027, 1, 1)))
    adopted, cases = Store(home).classifier(), [dict(zip(Feature, row, strict=True)) for row in COHORT.values[:20]]
    expected = fitted(kind, COHORT.values, COHORT.acute).predict(COHORT.values[:20]).tolist()
    assert ["with acute" in adopted.verdict(case) for case in cases] == expected
    assert "outside the cohort's range" in adopted.verdict(cases[0] | {Feature.VOLUME: 900})
    Store(home).adopt(None)
    assert Store(home).classifier() is None
