"""From a recipe and labelled data to a bundle: fit, export, tune, measure, write."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import keras
import numpy as np

from ..evaluation.metrics import Scorer, mean
from ..runtime.library import MANIFEST
from ..runtime.manifest import NEEDS, Figure, Manifest, Variant
from ..runtime.model import Model, sigmoid
from ..terms import Array
from .card import card
from .credits import credited
from .export import export
from .fit import fit, trained
from .recipe import Recipe, Schedule
from .recipes.ct import CtDetector
from .recipes.fundus import FundusGrader
from .recipes.gate import Gate
from .recipes.ultrasound import UltrasoundSegmenter

RECIPES: dict[str, type[Recipe]] = {each.name: each for each in (FundusGrader, CtDetector, UltrasoundSegmenter, Gate)}
RANGE_EXAMPLES, AGREEMENT_EXAMPLES = 96, 24
INT8_MAY_LOSE = 0.01


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    schedule: Schedule
    checkpoint: Path
    folder: Path
    """The bundle to write. Its name is the model's id."""
    splits: tuple[str, ...] = ("val",)
    default: bool = False


def train(job: Job, on_step: Callable[[int, float], None]) -> Manifest:
    recipe = job.recipe
    fit(recipe, job.schedule, job.checkpoint, on_step)
    network = trained(recipe, job.checkpoint)
    random = np.random.default_rng(job.schedule.seed)
    count = min(RANGE_EXAMPLES, job.schedule.steps * job.schedule.batch)
    files = export(network, recipe.outputs, [recipe.sample(random)[0] for _ in range(count)])

    job.folder.parent.mkdir(parents=True, exist_ok=True)
    # The library passes over names that start with a dot, so it never sees half a bundle.
    with tempfile.TemporaryDirectory(prefix=".", dir=job.folder.parent) as scratch:
        folder = Path(scratch, "bundle")
        folder.mkdir()
        manifest = _described(job, network, files)
        for name, variant in manifest.variants.items():
            (folder / variant.file).write_bytes(files[name])
        manifest = _measured(job, network, folder, manifest)
        (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", "utf-8")
        sizes = {name: len(content) for name, content in files.items()}
        (folder / "CARD.md").write_text(card(manifest, recipe, job.schedule, sizes), "utf-8")
        if job.folder.exists():
            job.folder.rename(Path(scratch, "replaced"))
        shutil.move(folder, job.folder)
    return manifest


def _described(job: Job, network: keras.Model, files: dict[str, bytes]) -> Manifest:
    recipe = job.recipe
    return Manifest(
        id=job.folder.name,
        title=recipe.title,
        task=recipe.task,
        modality=NEEDS[recipe.task][0],
        default=job.default,
        labels=recipe.labels,
        pipeline=recipe.pipeline,
        input_shape=network.input_shape[1:],
        outputs={name: network.output[name].shape[1:] for name in recipe.outputs},
        anchors=recipe.levels,
        thresholds=recipe.thresholds,
        variants={
            name: Variant(file=f"{name}.tflite", sha256=hashlib.sha256(content).hexdigest())
            for name, content in files.items()
        },
        default_variant="int8",
        runtime=f"ai-edge-litert {version('ai-edge-litert')}, XNNPACK",
        sources=credited(recipe.sources()),
    )


def _measured(job: Job, network: keras.Model, folder: Path, manifest: Manifest) -> Manifest:
    recipe = job.recipe
    manifest = manifest.model_copy(update=recipe.tune(Model(folder, manifest, "int8")))
    rows = recipe.data.split("val")
    examples = [
        recipe.pipeline.prepare(row.scan()).picture.pixels for row in rows[:: -(-len(rows) // AGREEMENT_EXAMPLES)]
    ]
    figures, headline = [], {}
    for variant in manifest.variants:
        model = Model(folder, manifest, variant)
        measured = {split: recipe.measure(model, split) for split in job.splits if recipe.data.split(split)}
        headline[variant] = measured["val"][0].value or 0
        figures += [*(figure for each in measured.values() for figure in each), _agreement(model, network, examples)]
    default = "int8" if headline["int8"] >= headline["float16"] - INT8_MAY_LOSE else "float16"
    return manifest.model_copy(update={"figures": tuple(figures), "default_variant": default})


def _agreement(model: Model, network: keras.Model, examples: Sequence[Array]) -> Figure:
    """On the first output, which is the logits that decide the answer."""
    name = next(iter(model.manifest.outputs))
    differences = []
    for pixels in examples:
        expected = np.asarray(network(np.atleast_3d(pixels)[None].astype(np.float32))[name][0])
        differences.append(("", float(np.abs(sigmoid(model.infer(pixels)[name]) - sigmoid(expected)).max())))
    return Scorer(model.variant, "val").figure(
        "Largest difference from Keras in a probability, mean", differences, mean
    )
