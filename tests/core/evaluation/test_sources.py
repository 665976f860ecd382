import json
import shutil
import zipfile

import numpy as np
import pytest
from openpyxl import Workbook
from PIL import Image

from core.errors import TriscopeError
from core.evaluation.classes import GRADE_LABELS, HEALTH, REFERABLE, classes_for
from core.evaluation.scoring import true_boxes
from core.evaluation.sources.opening import open_data_set
from core.evaluation.sources.table import UnclearColumnsError
from core.fundus.findings import grade_named

CLEAN = "file,patient,split,grade\nimages/a.png,p1,train,0\nimages/b.png,p2,test,3\n"
EXPECTED = [("images/a.png", "p1", "train", "0"), ("images/b.png", "p2", "test", "3")]


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "set", "images/a.png", "images/b.png")


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.zeros((50, 100), np.uint8)).save(folder / name, "PNG")
    return folder


def table(folder, text, columns=None):
    (folder / "labels.csv").write_bytes(text.encode())
    return open_data_set(folder / "labels.csv", columns)


def read(data, library):
    meanings = classes_for(library.bundles["fundus-mobilenetv2"].manifest, data).meanings
    return [(each.file, each.patient, each.split, meanings[each.label]) for each in data.examples]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "sep=;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n").replace(";3", ";3,0"),
        "\ufeffScreening, spring\n\n" + CLEAN.replace(",", "\t") + "\t\t\t\n\n",
        "Image name, Patient ID, Set, Retinopathy grade\na, p1, Training, No DR\nB.PNG, p2, TEST, Severe NPDR\n",
        CLEAN.replace("images/", "C:\\Users\\me\\images\\"),
        CLEAN.replace("images/", ".\\images\\").replace(",3", ",Grade 3"),
    ],
)
def test_a_table_as_people_save_it(folder, library, text):
    assert read(table(folder, text), library) == EXPECTED


def test_excel_and_a_zip_of_it(folder, library, tmp_path):
    book = Workbook()
    for row in (
        ["Screening"],
        [],
        ["File", "Patient", "Split", "Grade"],
        *([*each[:3], float(each[3])] for each in EXPECTED),
    ):
        book.active.append(row)
    book.save(folder / "graded.xlsx")
    archive = shutil.make_archive(tmp_path / "sent", "zip", tmp_path, "set")
    for path in (folder / "graded.xlsx", folder, tmp_path / archive):
        assert read(open_data_set(path), library) == EXPECTED


@pytest.mark.parametrize(
    ("text", "grade"),
    [
        ("2 - Moderate", 2),
        ("Proliferate_DR", 4),
        ("4,00", 4),
        ("2.5", None),
        ("-1", None),
        ("1 severe", None),
        ("22", None),
        ("", None),
        ("0.0", 0),
    ],
)
def test_a_grade_as_people_write_it(text, grade):
    assert grade_named(text) == grade


def test_unclear_columns_are_asked_for(folder, library):
    text = "Bild;Stufe;Zweitmeinung\na;0;1\nb;3;2\n"
    for chosen, role in (({}, "file"), ({"file": "Bild"}, "label")):
        with pytest.raises(UnclearColumnsError, match="bild, stufe, zweitmeinung") as caught:
            table(folder, text, chosen)
        assert caught.value.role == role
    assert [each[3] for each in read(table(folder, text, {"file": "Bild", "label": "Stufe"}), library)] == ["0", "3"]
    with pytest.raises(UnclearColumnsError):
        table(folder, "file,diagnosis,level\na,1,2\n")


def test_nothing_is_dropped_in_silence(folder):
    write(folder, "other/a.png")
    data = table(folder, CLEAN + "images/c.png,p3,test,1\na,p3,train,1\nleft/b.png,p3,test,1\nimages/b.png,p1,val,2\n")
    assert [(where.split(", ")[-1], why[:11]) for where, why in data.problems] == [
        ("images/c.png", "There is no"),
        ("a", "It could be"),
        ("left/b.png", "There is no"),
    ]
    assert len(data.only("Test").problems) == 2
    assert data.only("test").warnings == (
        "Patients in more than one split: p1.",
        "Files that are listed more than once, and count each time: images/b.png.",
    )
    with pytest.raises(TriscopeError, match="There are: test, train, val"):
        data.only("holdout")


def test_a_zip_names_no_file_outside_itself(folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "sent.zip", "w") as archive:
        archive.writestr(
            "labels.csv", f"file,grade\n{folder}/images/a.png,0\n../../../set/images/a.png,0\nin/b.png,2\n"
        )
        archive.writestr("../in\\b.png", b"")
    data = open_data_set(tmp_path / "sent.zip")
    assert ([each.file for each in data.examples], len(data.problems)) == (["in/b.png"], 2)


def test_a_folder_for_each_class(tmp_path):
    data = open_data_set(write(tmp_path, "train/No_DR/a.png", "valid/Mild/b.png", "valid/Mild/.hidden", "loose.png"))
    assert [(each.label, each.split) for each in data.examples] == [("No_DR", "train"), ("Mild", "val")]
    assert [each.where for each in data.problems] == ["loose.png"]


def test_masks_beside_images(tmp_path):
    data = open_data_set(
        write(tmp_path, "images/a.jpg", "masks/A.png", "images/b.png", "images/b_mask.png", "images/c.png")
    )
    assert [(each.file, each.mask) for each in data.examples] == [
        ("images/a.jpg", "masks/A.png"),
        ("images/b.png", "images/b_mask.png"),
    ]
    assert data.problems == (("images/c.png", "It has no mask."),)


def test_coco_and_yolo_give_the_same_boxes(tmp_path, library):
    coco, yolo = (
        write(tmp_path / "coco", "val/a.png", "val/b.png"),
        write(tmp_path / "yolo", "images/val/a.png", "images/val/b.png", "images/val/c.png"),
    )
    images = [{"id": n, "file_name": f"{name}.png", "width": 200, "height": 100} for n, name in enumerate("abc")]
    annotations = [{"image_id": 0, "category_id": 7, "bbox": [20, 20, 60, 40]}]
    (coco / "annotations").mkdir()
    path = coco / "annotations/instances_val.json"
    path.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": [{"id": 7, "name": "Gallstones"}]})
    )
    (yolo / "labels/val").mkdir(parents=True)
    (yolo / "data.yaml").write_text("names:\n  0: liver\n  1: Gallstones\n")
    (yolo / "labels/val/a.txt").write_text("1 0.25 0.4 0.3 0.4\r\n\r\n")
    (yolo / "labels/val/c.txt").write_text("1 25 20 30 20")
    for data in map(open_data_set, (coco, path, yolo)):
        (name, box), nothing = true_boxes(data.examples[0], tmp_path, (100, 50))[0], data.examples[1].boxes
        assert (box, nothing, len(data.problems), data.splits) == (pytest.approx((10, 10, 40, 30)), (), 1, ["val"])
        assert classes_for(library.bundles["ct-ssdlite"].manifest, data).meanings == {name: "stone"}


@pytest.mark.parametrize(
    ("model", "column", "texts", "labels", "meant"),
    [
        ("fundus-mobilenetv2", "grade", "0 1", GRADE_LABELS, (0, 1)),
        ("fundus-mobilenetv2", "label", "4 poor", GRADE_LABELS, (4, None)),
        ("fundus-mobilenetv2", "referable", "0 Yes", REFERABLE, (0, 1)),
        ("fundus-mobilenetv2", "class", "No_DR DR", HEALTH, (0, 1)),
        ("fundus-inception-tree", "grade", "0 3", HEALTH, (0, 1)),
    ],
)
def test_labels_are_put_on_the_models_scale(folder, library, model, column, texts, labels, meant):
    first, second = texts.split()
    classes = classes_for(library.bundles[model].manifest, table(folder, f"file,{column}\na,{first}\nb,{second}\n"))
    assert classes.labels == labels
    assert [classes.meanings.get(text) for text in (first, second)] == [
        None if each is None else labels[each] for each in meant
    ]


@pytest.mark.parametrize(
    ("model", "texts", "message"),
    [
        ("fundus-mobilenetv2", "01", "could be grades, or no and yes"),
        ("fundus-mobilenetv2", "xy", "has x, y"),
        ("ct-ssdlite", "02", "neither boxes nor masks"),
        ("ultrasound-unet", "02", "has no masks"),
    ],
)
def test_a_set_that_does_not_fit_the_model_says_why(folder, library, model, texts, message):
    with pytest.raises(TriscopeError, match=message):
        classes_for(library.bundles[model].manifest, table(folder, f"file,label\na,{texts[0]}\nb,{texts[1]}\n"))
