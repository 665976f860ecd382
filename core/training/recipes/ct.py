"""MobileNetV2 + SSDLite for the liver, gallbladder, spine and stones on one CT slice."""

from functools import cached_property
from typing import ClassVar

import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from ...ct.findings import Label
from ...evaluation.ct import measure
from ...evaluation.ct_truth import GALLBLADDER, LIVER, marked_stones
from ...geometry import Box
from ...intake.scan import Scan
from ...runtime.anchors import AnchorLevel, anchors_of
from ...runtime.manifest import Figure, Task
from ...runtime.model import Model
from ...steps.grey import Window
from ...steps.pipeline import Pipeline
from ...steps.regions import FindBody
from ...steps.resize import Resize
from ...terms import Array
from ..layers import Conv, Tensor, as_output, merged, separable
from ..mobilenet import mobilenet_v2
from ..recipe import Recipe, Schedule
from ..ssdlite import assign, detection_loss, predictions
from .ct_slices import ORGANS, REAL_LAYER, SPINE, Slice, lumen_of, vary

WIDTH_PX, HEIGHT_PX = 320, 256
LEVELS = (
    AnchorLevel(stride_px=8, sizes_px=((9, 9), (22, 16), (30, 34))),
    AnchorLevel(stride_px=16, sizes_px=((56, 52), (58, 90))),
    AnchorLevel(stride_px=32, sizes_px=((105, 145), (190, 170))),
)
LABELS = tuple(Label)


class CtDetector(Recipe):
    name = "ct-ssdlite"
    title = "Gallstones on CT: MobileNetV2 + SSDLite"
    task = Task.DETECT
    labels = tuple(label.value for label in LABELS)
    outputs = ("scores", "offsets", "features")
    thresholds: ClassVar = {"organ": 0.3, "gallbladder": 0.5, "stone": 0.5}
    levels = LEVELS
    method = """
        An SSDLite detector on a MobileNetV2 feature pyramid finds the liver, gallbladder, spine and stones on each
        slice. Organ boxes come from the set's masks. Spine boxes are derived from bone, and are model-labelled.
        Nearly all training stones are simulated: single, many, faint, rim-calcified or layered, 3 to 30 mm, put into
        real gallbladders in Hounsfield units, with dense look-alikes outside. The second round adds
        contrast-filled bowel against the wall. The boxes of real stones, in
        `stones.csv`, are model-labelled. Slices are varied in shape, contrast phase, window, noise, crop and JPEG
        quality. For AP50, n counts slices, with and without the organ.
    """
    limits = (
        "Stone detection is learnt from simulation. The few series with real stones, above, give no sensitivity.",
        "The training patients all had contrast. Unenhanced scans were only simulated.",
        "A stone as dense as bile cannot be seen on CT. Stones that touch count as one.",
        "A picture must be in radiological orientation. Situs inversus is not handled.",
    )
    pipeline = Pipeline(
        steps=(Window(), FindBody(), Resize(width_px=WIDTH_PX, height_px=HEIGHT_PX, keep_proportions=True))
    )
    schedule = Schedule(rounds=(3600, 2000), batch=16, rate=2.5e-3)
    anchors = anchors_of(LEVELS, WIDTH_PX, HEIGHT_PX)

    def network(self) -> keras.Model:
        pixels = keras.Input((HEIGHT_PX, WIDTH_PX, 1))
        stages = mobilenet_v2(pixels, frozen_stages=1)
        coarse = separable(Conv(96, start_gain=0.3)(stages[6]), 96)
        middle = merged(stages[4], coarse, 96)
        fine = separable(merged(stages[2], Conv(64)(middle), 64), 64)
        outputs = predictions((fine, middle, coarse), LEVELS, len(LABELS))
        # With so few patients, naming every organ teaches what the gallbladder is not. It is not exported.
        outputs["organs"] = as_output(Conv(ORGANS, relu=False, start_gain=0.1)(fine))
        outputs["features"] = as_output(keras.layers.GlobalAveragePooling2D(keepdims=True)(stages[6]))
        return keras.Model(pixels, outputs)

    @cached_property
    def slices(self) -> list[Slice]:
        """Without slices whose stones are in doubt, and patients whose gallbladder was never labelled."""
        rows, stones = self.data.split("train"), marked_stones(self.data)
        labelled = {row.patient for row in rows if (row.mask() == GALLBLADDER).any()}
        doubtful = {file for file, marks in stones.items() if any(mark["confidence"] == "possible" for mark in marks)}
        usable = [row for row in rows if row.patient in labelled and row.file not in doubtful]
        return [Slice.of(row, stones.get(row.file, [])) for row in usable]

    @cached_property
    def shows_gallbladder(self) -> Array:
        return np.array([lumen_of(each.labels).any() for each in self.slices])

    def sample(self, random: Generator) -> tuple[Array, dict[str, Array]]:
        return self._example(random, gallbladder_weight=2.5, with_bowel=False)

    def later_sample(self, random: Generator) -> tuple[Array, dict[str, Array]]:
        """The organs are learnt early. What stays hard is a stone against contrast in the bowel beside it."""
        return self._example(random, gallbladder_weight=7, with_bowel=random.random() < 0.3)

    def _example(
        self, random: Generator, gallbladder_weight: float, with_bowel: bool
    ) -> tuple[Array, dict[str, Array]]:
        weights = np.where(self.shows_gallbladder, gallbladder_weight, 1)
        source = self.slices[random.choice(len(self.slices), p=weights / weights.sum())]
        pixels, labels, deposits = vary(random, source, with_bowel=with_bowel)
        roi = None
        if random.random() < 0.3 and (body := Box.around(pixels > 45)):
            # A region moved by the user, or a picture that was cropped to one side.
            inward = random.uniform(-0.05, (0.06, 0.1, 0.4, 0.25)) * (
                body.width,
                body.height,
                -body.width,
                -body.height,
            )
            roi = Box(*(np.array(body) + inward)).clipped(*labels.shape[::-1])
        prepared = self.pipeline.prepare(Scan.of(pixels), roi=roi)
        assert prepared.region is not None
        seen = np.zeros_like(labels)
        window = prepared.region.on_source.window()
        seen[window] = labels[window]

        masks = [
            (Label.LIVER, seen == LIVER),
            (Label.GALLBLADDER, lumen_of(seen)),
            (Label.SPINE, seen == SPINE),
            (Label.MUDDY_STONE, seen == REAL_LAYER),
            *((kind, seen == label) for label, kind in deposits.items()),
        ]
        placement = prepared.picture.placement
        objects = [
            (LABELS.index(label), Box(*placement.from_source(np.array(box))))
            for label, mask in masks
            if (box := Box.around(mask)) and min(box.width, box.height) >= 2
        ]
        organs = placement.then(scale=(8, 8)).sample(seen, WIDTH_PX // 8, HEIGHT_PX // 8)
        organs = np.where(organs > SPINE, GALLBLADDER, organs * (organs < SPINE))
        return prepared.picture.pixels, {**assign(objects, self.anchors, len(LABELS)), "organs": organs}

    def loss(self, outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
        organs = tf.cast(targets["organs"], tf.int32)
        misses = tf.nn.sparse_softmax_cross_entropy_with_logits(organs, outputs["organs"])
        weights = tf.where(organs == GALLBLADDER, 6.0, 1.5)
        return detection_loss(outputs, targets) + tf.reduce_mean(misses * weights)

    def measure(self, model: Model, split: str) -> list[Figure]:
        return measure(model, self.data, split)

    def sources(self) -> set[str]:
        """The public set has no source column, and names its source in its patients."""
        return {"btcv" if row.patient.startswith("btcv") else row["source"] for row in self.data.split("train")}
