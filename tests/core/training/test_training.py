import copy
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from core.errors import TriscopeError
from core.evaluation.labels import LabelledSet
from core.runtime.anchors import anchors_of
from core.runtime.model import Model
from core.settings import SHIPPED_MODELS
from core.training import fit as fitting
from core.training.export import export
from core.training.fine_tune import take_weights
from core.training.fit import fit, trained
from core.training.mobilenet import mobilenet_v2
from core.training.schedule import Schedule
from core.training.train import RECIPES, Job, described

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
def test_each_recipe_learns_and_its_export_agrees_with_its_keras_model(small, tmp_path, name):
    recipe = small(name)
    schedule = replace(recipe.schedule, rounds=(1,) * len(recipe.schedule.optimisers), batch=1)
    job = Job(recipe, schedule, tmp_path / "checkpoint.npz", tmp_path / name)
    fit(recipe, schedule, job.checkpoint, lambda *_: None)
    network = trained(recipe, job.checkpoint)
    with np.load(job.checkpoint) as saved:
        assert any(saved[each].any() for each in saved if each.startswith("optimizer") and saved[each].ndim == 4)
    pixels = np.atleast_3d(recipe.pipeline.prepare(recipe.data.split("val")[0].scan()).picture.pixels)
    files = export(network, recipe.outputs, [pixels], ("int8", "float16")[: 1 + recipe.default])
    manifest, expected = described(job, network, files), network(pixels[None].astype(np.float32))
    if recipe.levels:
        assert manifest.outputs["scores"] == (len(anchors_of(recipe.levels, *pixels.shape[1::-1])), 5)
    for variant, content in files.items():
        (tmp_path / f"{variant}.tflite").write_bytes(content)
        for output, values in Model(tmp_path, manifest, variant).infer(pixels).items():
            truth, tolerance = np.asarray(expected[output][0]), 0.2 if variant == "int8" else 0.02
            assert np.linalg.norm(values - truth) <= tolerance * max(np.linalg.norm(truth), 2), (variant, output)


@pytest.mark.parametrize("name", ["fundus-inception-tree", "ct-ssdlite", "ultrasound-unet"])
def test_a_shipped_model_is_measured_again_on_validation_rows_alone(small, library, name):
    figures = small(name).measure(library.model(name), "val")
    assert figures[0].value > 0.3
    assert {each.name for each in figures} <= {each.name for each in library.bundles[name].manifest.figures}


def test_a_run_without_a_source_is_scored_on_it_and_never_sees_it(sets):
    subset = sets["fundus"].without("IDRiD")
    assert {row["source"] for row in subset.split("test")} == {"idrid"}
    assert (len(subset.split("test")), len(subset.split("train"))) == (344 + 59, 1034 + 1443)


def test_a_widened_mobilenet_computes_what_the_plain_one_does():
    pixels, given = keras.Input((64, 64, 3)), np.random.default_rng(0).uniform(0, 255, (1, 64, 64, 3))
    ends = [mobilenet_v2(pixels, frozen_blocks=0, head=True, width=width)[-1] for width in (1, 1.4)]
    plain, wide = keras.Model(pixels, ends)(given)
    assert wide.shape[-1] == 1792
    np.testing.assert_allclose(wide[..., :1280], plain, atol=0.01)


def test_early_stopping_keeps_the_best_weights(small, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "CHECKPOINT_EVERY", 1)
    recipe, steps, kept = small("gate"), [], []
    example, signs = recipe.sample(np.random.default_rng(0)), iter([1, 2, 3])
    loss = recipe.loss
    recipe.held_out = lambda: [example]
    recipe.loss = lambda *given: next(signs) if tf.executing_eagerly() else loss(*given)

    def note(step, _):
        steps.append(step)
        with np.load(tmp_path / "run.npz") as saved:
            kept.append([float(saved[each].sum()) for each in saved if each.startswith("average")])

    fit(recipe, replace(SHORT, rounds=(9,), patience=2), tmp_path / "run.npz", note)
    assert steps == [1, 2, 9]
    assert kept[0] == kept[2]


@pytest.mark.parametrize("name", [path.name for path in sorted(SHIPPED_MODELS.iterdir())])
def test_the_shipped_files_were_made_with_todays_steps_and_agreed_with_keras(library, name):
    manifest = library.bundles[name].manifest
    assert manifest.pipeline == RECIPES[name].pipeline
    differences = {figure.variant: figure.value for figure in manifest.figures if "Keras" in figure.name}
    assert differences.get("float16", 0) < 0.01
    # The figure is the worst pixel of a map, and these two models' full-size maps have sharp edges.
    assert differences["int8"] < (0.25 if name in ("ct-second-look", "ultrasound-unet-published") else 0.12)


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


@pytest.mark.parametrize("name", ["fundus-mobilenetv2", "ct-ssdlite"])
def test_fine_tuning_starts_from_the_shipped_answers(small, library, name):
    recipe, shipped = small(name), library.model(f"{name}:float16")
    network = fitting.build(recipe, 0, "float32")
    first, second = (np.atleast_3d(recipe.sample(np.random.default_rng(seed))[0]) for seed in (0, 1))
    take_weights(network, shipped, first)
    output = recipe.outputs[0]
    assert (
        np.abs(np.asarray(network(second[None].astype(np.float32))[output][0]) - shipped.infer(second)[output]).max()
        < 0.05
    )
