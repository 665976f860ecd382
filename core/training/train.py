"""From a recipe and labelled data to a bundle: fit, export, tune, measure, write."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import keras
import numpy as np

from ..errors import TriscopeError
from ..evaluation.intervals import Scorer
from ..evaluation.metrics import mean
from ..evaluation.results import Results
from ..evaluation.run import evaluate
from ..evaluation.sources.opening import open_data_set
from ..intake.files import File
from ..runtime.library import CARD, MANIFEST, Library, writing_bundle
from ..runtime.manifest import NEEDS, Confusion, Figure, Manifest, Variant
from ..runtime.model import SEEN, SEEN_DIGITS, Model, sigmoid
from ..terms import Array
from .card import card
from .credits import credited
from .export import export
from .fit import curves, fit, trained
from .recipe import Recipe
from .recipes.ct import CtDetector
from .recipes.ct_published import MobileNetV1Lite, MobileNetV2Lite, Ssd300, Ssd512, YoloV2
from .recipes.ct_second_look import SecondLook
from .recipes.fundus import FundusGrader
from .recipes.fundus_published import InceptionTree, PublishedMobileNet
from .recipes.gate import Gate
from .recipes.ultrasound import UltrasoundSegmenter
from .recipes.ultrasound_published import PublishedUNet
from .schedule import Schedule

RECIPES: dict[str, type[Recipe]] = {
    each.name: each
    for each in (
        *(FundusGrader, PublishedMobileNet, InceptionTree),
        *(CtDetector, SecondLook, MobileNetV2Lite, MobileNetV1Lite, Ssd300, Ssd512, YoloV2),
        *(UltrasoundSegmenter, PublishedUNet, Gate),
    )
}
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
    ship: bool = False
    start: Model | None = None
    """The model to fine-tune."""


def train(job: Job, on_step: Callable[[int, float], None]) -> Manifest:
    recipe = job.recipe
    fit(recipe, job.schedule, job.checkpoint, on_step, job.start)
    network = trained(recipe, job.checkpoint)
    random = np.random.default_rng(job.schedule.seed)
    count = min(RANGE_EXAMPLES, job.schedule.steps * job.schedule.batch)
    variants = ("int8", "float16") if recipe.default else ("int8",)
    return bundled(job, network, export(network, recipe.outputs, recipe.ranges(random, count), variants))


def bundled(job: Job, network: keras.Model, files: dict[str, bytes]) -> Manifest:
    recipe = job.recipe
    with writing_bundle(job.folder) as folder:
        manifest = described(job, network, files)
        for name, variant in manifest.variants.items():
            (folder / variant.file).write_bytes(files[name])
        manifest = _measured(job, network, folder, manifest)
        (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", "utf-8")
        sizes = {name: len(content) for name, content in files.items()}
        (folder / CARD).write_text(card(manifest, recipe, job.schedule, sizes, job.start), "utf-8")
        (folder / SEEN).write_text(json.dumps(_seen(job), indent=1) + "\n", "utf-8")
    return manifest


def described(job: Job, network: keras.Model, files: dict[str, bytes]) -> Manifest:
    recipe = job.recipe
    example = np.atleast_3d(recipe.pipeline.prepare(recipe.data.split("val")[0].scan()).picture.pixels)
    outputs = network(example[None].astype(np.float32))
    return Manifest(
        id=job.folder.name,
        title=recipe.title,
        task=recipe.task,
        modality=NEEDS[recipe.task][0],
        default=job.ship and recipe.default,
        labels=recipe.labels,
        pipeline=recipe.pipeline,
        input_shape=example.shape,
        outputs={name: tuple(outputs[name].shape[1:]) for name in recipe.outputs},
        anchors=recipe.levels,
        thresholds=recipe.thresholds,
        second_look=recipe.second_look,
        variants={
            name: Variant(file=f"{name}.tflite", sha256=hashlib.sha256(content).hexdigest())
            for name, content in files.items()
        },
        default_variant="int8",
        runtime=f"ai-edge-litert {version('ai-edge-litert')}, XNNPACK",
        sources=tuple(
            dict.fromkeys(
                (
                    *credited(recipe.sources(), pretrained=recipe.pretrained),
                    *(job.start.manifest.sources if job.start else ()),
                )
            )
        ),
        losses=curves(job.checkpoint),
    )


def _measured(job: Job, network: keras.Model, folder: Path, manifest: Manifest) -> Manifest:
    recipe = job.recipe
    library = Library()

    def load(variant: str) -> Model:
        return Model(folder, manifest, variant, library.second_look(manifest, variant))

    manifest = manifest.model_copy(update=recipe.tune(load("int8")))
    rows = recipe.data.split("val")
    examples = [
        recipe.pipeline.prepare(row.scan()).picture.pixels for row in rows[:: -(-len(rows) // AGREEMENT_EXAMPLES)]
    ]
    figures, confusions, headline = [], list[Confusion](), {}
    for variant in manifest.variants:
        model = load(variant)
        measured = {split: recipe.measure(model, split) for split in job.splits if recipe.data.split(split)}
        confusions += _confusions(job, model, library, measured)
        headline[variant] = measured["val"][0].value or 0
        figures += [*(figure for each in measured.values() for figure in each), _agreement(model, network, examples)]
    figures += _left_out(job, library)
    default = "float16" if headline.get("float16", -np.inf) > headline["int8"] + INT8_MAY_LOSE else "int8"
    return manifest.model_copy(
        update={"figures": tuple(figures), "confusions": tuple(confusions), "default_variant": default}
    )


def _confusions(job: Job, model: Model, library: Library, splits: Iterable[str]) -> Iterator[Confusion]:
    """As `triscope evaluate` would give them. A split with no truth for the model has none."""
    for split in splits if model.manifest.modality else ():
        with suppress(TriscopeError):
            data = open_data_set(job.recipe.data.path)
            files = {row.file.absolute() for row in job.recipe.data.split(split)}
            data = data.model_copy(
                update={"examples": [each for each in data.examples if Path(data.folder, each.file) in files]}
            )
            results = Results.of(data, evaluate(data, model, library, None))
            counts = results.matrix.tolist()
            yield Confusion(
                variant=model.variant,
                split=split,
                labels=results.labels,
                counts=counts,
                not_assessed=results.not_assessed,
            )


def _seen(job: Job) -> dict[str, str]:
    seen = {File.at(row.file).sha256[:SEEN_DIGITS]: split for split, rows in job.recipe.seen().items() for row in rows}
    seen = (job.start.seen() if job.start else {}) | seen
    return {split: " ".join(sorted(start for start in seen if seen[start] == split)) for split in ("train", "val")}


def _left_out(job: Job, library: Library) -> Iterator[Figure]:
    """The first test figure of each run of the same recipe with `--leave-out`. It was measured on that run's files."""
    prefix = f"{job.recipe.name}-without-"
    for name, bundle in library.bundles.items():
        tested = [figure for figure in bundle.manifest.figures if figure.split == "test"]
        for figure in tested if name.startswith(prefix) and not job.folder.name.startswith(prefix) else ():
            if figure.name == tested[0].name:
                named = f"{figure.name} on {name.removeprefix(prefix)}, for the same recipe trained without it"
                yield figure.model_copy(update={"name": named, "split": "unseen source"})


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
