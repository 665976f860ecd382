import json
import shutil

import numpy as np
import pytest
from PIL import Image

from core.evaluation import run as running
from core.evaluation.bench import Bench
from core.evaluation.results import Results
from core.evaluation.run import evaluate, evaluate_all
from core.evaluation.sources.opening import open_data_set
from core.records.store import Store
from tests.commands import lines, triscope

GRADER = "fundus-mobilenetv2"


@pytest.fixture
def labels(sets, tmp_path):
    """Eight good rows, of which one was trained on, and then a dark, a cut-off, a missing and an oddly labelled one."""
    rows = [*sets["fundus"].split("val")[::70], sets["fundus"].split("train")[0]]
    for number, row in enumerate(rows):
        shutil.copyfile(row.file, tmp_path / f"{number}.jpg")
    Image.fromarray(np.array(Image.open(rows[0].file)) // 12).save(tmp_path / "dark.jpg")
    (tmp_path / "cut.jpg").write_bytes(rows[0].file.read_bytes()[:5000])
    good = [f"{number}.jpg,{row.grade},{row['source']}" for number, row in enumerate(rows)]
    (tmp_path / "labels.csv").write_text(
        "\n".join(["file,grade,<b>camera", *good, "dark.jpg,1", "cut.jpg,1", "gone.jpg,1", "0.jpg,7"])
    )
    return tmp_path / "labels.csv"


def test_the_command_agrees_with_analyze(labels, tmp_path):
    done = triscope(
        "evaluate",
        labels,
        "--model",
        GRADER,
        "--model",
        f"{GRADER}:float16",
        "--json",
        "--by",
        "<b>camera",
        "--html",
        tmp_path / "run.html",
        "--csv",
        tmp_path / "out",
    )
    (first, second), (paired,) = json.loads(done.stdout).values()
    assert (done.returncode, second["variant"], first["n"], first["not_assessed"], first["refused"]) == (
        1,
        "float16",
        10,
        2,
        1,
    )
    assert [each["where"] for each in first["problems"]] == ["line 12, gone.jpg", "cut.jpg", "0.jpg"]
    assert f"{GRADER}:int8 learnt from 1 of these" in done.stderr
    truths = [int(line.split(",")[1]) for line in labels.read_text().splitlines()[1:9]]
    answers = [
        each["grade"] for each in lines(triscope("analyze", *(tmp_path / f"{n}.jpg" for n in range(8)), "--json"))
    ]
    counts = np.zeros((5, 5))
    np.add.at(counts, (truths, answers), 1)
    assert first["confusion"]["counts"] == counts.tolist()
    assert first["metrics"]["accuracy"]["value"] == counts.trace() / 8
    assert paired["differences"]["qwk"]["value"] == pytest.approx(
        first["metrics"]["qwk"]["value"] - second["metrics"]["qwk"]["value"]
    )
    assert {"deepdrid", "odir"} <= first["subgroups"].keys()
    assert len((tmp_path / f"out/{GRADER}-int8-cases.csv").read_text().splitlines()) == 12
    assert first["data_sha256"] in (tmp_path / "run.html").read_text()


def test_a_repeated_or_broken_off_run_computes_only_what_is_new(labels, library, home, monkeypatch):
    store, analysed, attempt = Store(home), [], running.attempt
    monkeypatch.setattr(running, "attempt", lambda *given, **named: analysed.append(1) or attempt(*given, **named))
    data = open_data_set(labels)

    def stop(done, *_):
        if done == 5:
            raise KeyboardInterrupt

    def again(report=lambda *_: None):
        analysed.clear()
        return evaluate_all(data, [GRADER], library, store, report)[0]

    with pytest.raises(KeyboardInterrupt):
        again(stop)
    first = again()
    assert len(analysed) == 5
    # The cut-off file is tried each time.
    assert (again(), len(analysed)) == (first, 1)
    Image.open(labels.with_name("3.jpg")).save(labels.with_name("3.jpg"), quality=93)
    changed = again()
    assert (len(analysed), changed.data_sha256 == first.data_sha256) == (2, False)
    bench = Bench(store.database)
    assert [bench.run(each.runs[f"{GRADER}:int8"][0]) for each in bench.evaluations()] == [changed, first]


@pytest.mark.parametrize(
    ("name", "figure", "on_card"),
    [
        ("ct-ssdlite", "ap50:gallbladder", "AP50, gallbladder"),
        ("ultrasound-unet", "dice", "Dice, where there is a gallbladder"),
    ],
)
def test_a_shipped_models_card_is_what_evaluate_gives(data, library, name, figure, on_card):
    model = library.model(name)
    examples = open_data_set(data / name.split("-")[0] / "labels.csv").only("test")
    results = Results.of(examples, evaluate(examples, model, library, None))
    stated = next(each for each in model.manifest.figures if (each.split, each.name) == ("test", on_card))
    assert results.estimates[figure].value == pytest.approx(stated.value, abs=0.02)
    assert np.abs(results.matrix - model.manifest.confusions[0].counts).sum() <= 4
    assert results.run.warnings == ()


def test_every_shipped_model_has_its_matrix_and_knows_its_training_images(library):
    for name in library.names():
        model = library.model(name)
        assert [each.split for each in model.manifest.confusions if each.variant == model.variant].count("test") == 1
        assert set(model.seen().values()) == {"train", "val"}
