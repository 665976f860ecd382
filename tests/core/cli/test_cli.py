import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from core.records.store import Store
from core.runtime.library import Library
from core.settings import RESEARCH_USE
from core.study.cohort import simulated
from core.study.table import as_csv
from tests.commands import lines, triscope

FIELDS = {
    None: "source status reason modality model advice timings_ms",
    "fundus": "eye grade probabilities referable referable_probability",
    "ct": "detections stones set_aside",
    "ultrasound": "outline mm_per_pixel long_axis_mm short_axis_mm area_mm2 eccentricity",
}


def test_one_line_a_case_and_a_bad_file_does_not_stop_the_rest(real, tmp_path, home):
    cut = tmp_path / "cut.jpg"
    cut.write_bytes(real["fundus"].read_bytes()[:9000])
    run = triscope("analyze", cut, *real.values(), "--json", "--mm-per-pixel", 0.4, "--eye", "LEFT")
    refused, *results = lines(run)
    assert (run.returncode, refused["status"]) == (1, "refused")
    assert "cut off" in refused["reason"]
    for (modality, path), result in zip(real.items(), results, strict=True):
        assert (result["source"], result["modality"], result["status"]) == (str(path), modality, "ok")
        assert result.keys() >= {*FIELDS[None].split(), *FIELDS[modality].split()}
    assert (results[0]["eye"], results[2]["mm_per_pixel"]) == ("left", [0.4, 0.4])
    assert not home.exists()


def test_saved_cases_come_back_in_history_once(real):
    first, second = (lines(triscope("analyze", *real.values(), "--patient", "a'b; --", "--json")) for _ in range(2))
    assert [each["case_id"] for each in first] == [each["case_id"] for each in second]
    assert lines(triscope("history", "a'b; --", "--json")) == first
    assert triscope("history", "a'b; --").stdout.count(RESEARCH_USE) == 1
    assert triscope("history", "nobody").returncode == 1


def test_filing_under_another_id_needs_that_id_to_be_confirmed(series_folder):
    refused = triscope("analyze", series_folder, "--patient", "P7", "--confirm-id", "HCC_007", "--json")
    assert (refused.returncode, lines(refused)[0]["status"]) == (1, "refused")
    assert "--confirm-id 'HCC_006'" in lines(refused)[0]["reason"]
    assert triscope("history", "P7").returncode == 1
    assert triscope("analyze", series_folder, "--patient", "P7", "--confirm-id", "HCC_006").returncode == 0
    assert [each["taken_on"] for each in lines(triscope("history", "P7", "--json"))] == ["1999-08-06"]


def test_a_stack_is_one_series(real, tmp_path):
    for number in range(89, 93):
        shutil.copy(real["ct"].with_name(f"0{number}.jpg"), tmp_path)
    (result,) = lines(triscope("analyze", tmp_path, "--stack", "--json"))
    assert (result["source"], result["slice_count"]) == (str(tmp_path), 4)
    assert [(stone["kind"], stone["slices"], stone["size_mm"]) for stone in result["stones"]] == [
        ("muddy_stone", [0, 1, 2, 3], None)
    ]


def test_models_lists_files_with_their_hashes():
    models = json.loads(triscope("models", "--json").stdout)
    assert sorted(model["modality"] for model in models if model["default"]) == ["ct", "fundus", "ultrasound"]
    for model in models:
        variant = model["variants"][model["default_variant"]]
        assert hashlib.sha256(Path(variant["files"][0]).read_bytes()).hexdigest() == variant["sha256"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("analyze",),
        ("analyze", "x", "--model", "absent"),
        ("analyze", "x", "--mm-per-pixel", "0"),
        ("analyze", "x", "--mm-per-pixel", "nan"),
        ("analyze", "x", "--patient", " "),
        ("analyze", "x", "--modality", "mri"),
        ("train", "gate", "--data", "README.md", "--id", "../up"),
        ("train", "gate", "--data", "README.md", "--id", "gate"),
    ],
    ids=" ".join,
)
def test_a_wrong_call_exits_with_two_and_a_message(arguments):
    run = triscope(*arguments)
    assert (run.returncode, run.stdout) == (2, "")
    assert run.stderr.strip()
    assert "Traceback" not in run.stderr


def test_the_server_will_not_listen_beyond_loopback(monkeypatch):
    from core.cli.serve import serve
    from core.errors import UsageError

    monkeypatch.setattr("os.execv", lambda *_: pytest.fail("it started"))
    with pytest.raises(UsageError, match="no accounts"):
        serve(host="0.0.0.0")


def test_a_file_name_cannot_drive_the_terminal(tmp_path):
    assert "no?[2J.png" in triscope("analyze", tmp_path / "no\x1b[2J.png").stdout


def test_a_picture_is_analysed_without_the_heavy_imports(real):
    run = triscope("analyze", real["fundus"], python=("-X", "importtime"))
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "ai_edge_litert" in imported
    assert not imported & {"tensorflow", "keras", "streamlit", "pydicom", "pandas", "sklearn", "sqlalchemy"}


def test_train_registers_a_model_that_analyze_can_use(data, real, tmp_path):
    rows = (data / "ultrasound/labels.csv").read_text().splitlines()
    chosen = [row for row in rows if row.startswith(("vitale/c2", "vitale/d4"))]
    (tmp_path / "vitale").symlink_to(data / "ultrasound/vitale")
    (tmp_path / "labels.csv").write_text("\n".join([rows[0], *chosen]))
    run = triscope(
        "train",
        "ultrasound-unet",
        "--data",
        tmp_path / "labels.csv",
        "--steps",
        2,
        "--id",
        "mine",
        "--fine-tune",
        "--optimiser",
        "adam",
    )
    assert run.returncode == 0, run.stderr
    (mine,) = (model for model in json.loads(triscope("models", "--json").stdout) if model["id"] == "mine")
    card = Path(mine["card"]).read_text("utf-8")
    assert ("| val | Dice" in card, "| test |" in card, mine["default"]) == (True, False, False)
    manifest = Library().bundles["mine"].manifest
    assert ("started from the weights of ultrasound-unet" in card, " Adam at " in card) == (True, True)
    assert [(each.step, each.validation < 1) for each in manifest.losses] == [(2, True)]
    assert Library().model("mine").seen().keys() >= Library().model("ultrasound-unet").seen().keys()
    (result,) = lines(triscope("analyze", real["ultrasound"], "--model", "mine:float16", "--json"))
    assert result["model"]["sha256"] == mine["variants"]["float16"]["sha256"]


def test_a_study_adopts_a_classifier_from_a_table_and_never_from_the_simulation(tmp_path, home):
    (tmp_path / "ours.csv").write_text(as_csv(replace(simulated(), simulated=False)))
    refused = triscope("study", "--simulated", "--adopt", "knn")
    assert (refused.returncode, "cannot be adopted" in refused.stderr, Store(home).classifier()) == (1, True, None)
    (line,) = lines(triscope("study", tmp_path / "ours.csv", "--adopt", "KNN", "--json"))
    stored = Store(home).classifier()
    assert (line["n"], stored.kind, stored.cohort) == (127, "knn", "ours.csv")
    assert line["classifiers"]["knn"]["cross_validated"]["accuracy"] == stored.figures["accuracy"].model_dump()
