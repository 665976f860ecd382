import pytest

from core.errors import TriscopeError
from core.evaluation.labels import LabelledSet

CLEAN = "file,patient,split,grade\na.png,p1,train,0\nb.png,p2,val,3\n"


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
