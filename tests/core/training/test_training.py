import copy
from dataclasses import replace

import numpy as np
import pytest

from core.errors import TriscopeError
from core.evaluation.labels import LabelledSet
from core.runtime.model import Model
from core.training import fit as fitting
from core.training.fit import fit, trained
from core.training.recipe import Schedule
from core.training.train import RECIPES, Job, train

SHORT = Schedule(rounds=(4,), batch=2, rate=1e-3)


@pytest.fixture(scope="module")
def small(sets, tmp_path_factory):
    """For each recipe, a few real rows."""

    def thinned(name, every):
        subset = copy.copy(sets[name])
        subset.rows = [row for split in ("train", "val") for row in sets[name].split(split)[::every]]
        return subset

    subsets = {"fundus": thinned("fundus", 60), "ct": thinned("ct", 9), "ultrasound": thinned("ultrasound", 7)}
    table = tmp_path_factory.mktemp("gate") / "labels.csv"
    rows = [f"{row.file},{kind},{row.split}" for kind, subset in subsets.items() for row in subset.rows[::3]]
    others = [f"{row.path('mask')},other,train" for row in subsets["ct"].rows[:4]]
    table.write_text("\n".join(["file,kind,split", *rows, *others]))
    return lambda recipe: RECIPES[recipe](LabelledSet(table) if recipe == "gate" else subsets[recipe.split("-")[0]])


@pytest.mark.parametrize("name", RECIPES)
def test_each_export_agrees_with_its_keras_model(small, tmp_path, name):
    recipe = small(name)
    job = Job(recipe, SHORT, tmp_path / "checkpoint.npz", tmp_path / "models" / name)
    manifest = train(job, lambda *_: None)
    network = trained(recipe, job.checkpoint)
    pixels = np.atleast_3d(recipe.pipeline.prepare(recipe.data.split("val")[0].scan()).picture.pixels)
    expected = network(pixels[None].astype(np.float32))
    for variant, tolerance in (("float16", 0.01), ("int8", 0.2)):
        for output, values in Model(job.folder, manifest, variant).infer(pixels).items():
            truth = np.asarray(expected[output][0])
            assert np.linalg.norm(values - truth) <= tolerance * max(np.linalg.norm(truth), 2), (variant, output)
    assert {figure.split for figure in manifest.figures} == {"val"}


@pytest.mark.parametrize("name", RECIPES)
def test_the_shipped_files_were_made_with_todays_steps_and_agreed_with_keras(library, name):
    manifest = library.bundles[name].manifest
    assert manifest.pipeline == RECIPES[name].pipeline
    differences = {figure.variant: figure.value for figure in manifest.figures if "Keras" in figure.name}
    assert differences.get("float16", 0) < 0.01
    assert differences["int8"] < 0.12


def test_a_resumed_run_equals_an_unbroken_one(small, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "CHECKPOINT_EVERY", 2)
    recipe, steps = small("gate"), []

    def stop_at_three(step, _):
        if step == 3:
            raise KeyboardInterrupt

    fit(recipe, SHORT, tmp_path / "whole.npz", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        fit(recipe, SHORT, tmp_path / "broken.npz", stop_at_three)
    fit(recipe, SHORT, tmp_path / "broken.npz", lambda step, _: steps.append(step))
    assert steps == [3, 4]
    with np.load(tmp_path / "whole.npz") as whole, np.load(tmp_path / "broken.npz") as broken:
        assert all(np.array_equal(whole[name], broken[name]) for name in whole)
    with pytest.raises(TriscopeError, match="other data or settings"):
        fit(recipe, replace(SHORT, seed=1), tmp_path / "broken.npz", lambda *_: None)


def test_a_second_round_starts_at_half_the_rate():
    schedule = Schedule(rounds=(2000, 2000), batch=1, rate=1.0)
    assert schedule.rate_at(2200) == pytest.approx(schedule.rate_at(200) / 2)
    assert schedule.rate_at(1999) < 0.03 < 0.9 < schedule.rate_at(200)
