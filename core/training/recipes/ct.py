"""MobileNetV2 + SSDLite for the liver, gallbladder, spine and stones on one CT slice."""

from functools import partial
from typing import ClassVar

import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from ...ct.findings import Label
from ...evaluation.ct import measure
from ...evaluation.ct_truth import GALLBLADDER, LIVER
from ...geometry import Box
from ...intake.scan import Scan
from ...runtime.anchors import AnchorLevel, anchors_of
from ...runtime.manifest import Figure, Task
from ...runtime.model import Model
from ...steps.grey import Window
from ...steps.pipeline import Pipeline, Prepared
from ...steps.regions import FindBody
from ...steps.resize import Resize
from ...terms import Array
from ..layers import Conv, Tensor, as_output, merged, separable
from ..mobilenet import mobilenet_v2
from ..recipe import Example
from ..schedule import Schedule
from ..ssdlite import assign, detection_loss, predictions
from .ct_slices import ORGANS, REAL_LAYER, SPINE, SliceRecipe, lumen_of, organs_of, vary

WIDTH_PX, HEIGHT_PX = 320, 256
LEVELS = (
    AnchorLevel(stride_px=8, sizes_px=((9, 9), (22, 16), (30, 34))),
    AnchorLevel(stride_px=16, sizes_px=((56, 52), (58, 90))),
    AnchorLevel(stride_px=32, sizes_px=((105, 145), (190, 170))),
)
LABELS = tuple(Label)
STONE_LIMITS = (
    "Stone detection is learnt from simulation. One series with real stones gives no sensitivity.",
    "The training patients all had contrast. Unenhanced scans were only simulated.",
    "Stones under 5 mm, and stones in the neck, are often missed.",
    "A stone as dense as bile cannot be seen on CT. Stones that touch count as one.",
    "A picture must be in radiological orientation. Situs inversus is not handled.",
)


class Detector(SliceRecipe):
    task = Task.DETECT
    labels = tuple(label.value for label in LABELS)
    outputs = ("scores", "offsets", "features")
    thresholds: ClassVar = {"organ": 0.3, "gallbladder": 0.5, "stone": 0.5}

    def measure(self, model: Model, split: str) -> list[Figure]:
        return measure(model, self.data, split)


class CtDetector(Detector):
    name = "ct-ssdlite"
    title = "Gallstones on CT: MobileNetV2 + SSDLite, with a second look"
    levels = LEVELS
    second_look = "ct-second-look"
    thresholds: ClassVar = {"worth_a_look": 0.15, "organ": 0.3, "gallbladder": 0.68, "stone": 0.9}
    method = """
        An SSDLite detector on a MobileNetV2 feature pyramid finds the liver, gallbladder and spine on each slice.
        `ct-second-look` then outlines the gallbladder and its stones at the scan's own resolution, and follows it to
        its ends. In a series, the liver's boxes are averaged over neighbouring slices. The figures are for the
        two together. For AP50, n counts slices, with and without the organ.

        Organ boxes come from the set's masks. Spine boxes are derived from bone, and are model-labelled. Nearly all
        training stones are simulated: single, many, faint, rim-calcified or layered, 3 to 30 mm, put into real
        gallbladders in Hounsfield units, with dense look-alikes outside. The second round adds contrast-filled bowel
        against the wall. The boxes of real stones, in `stones.csv`, are model-labelled. Slices are varied in shape,
        contrast phase, window, noise, crop and JPEG quality.
    """
    limits = STONE_LIMITS
    pipeline = Pipeline(
        steps=(Window(), FindBody(), Resize(width_px=WIDTH_PX, height_px=HEIGHT_PX, keep_proportions=True))
    )
    schedule = Schedule(rounds=(3600, 2000), batch=16, rate=2.5e-3)

    def network(self) -> keras.Model:
        pixels = keras.Input((HEIGHT_PX, WIDTH_PX, 1))
        stages = mobilenet_v2(pixels, frozen_blocks=1)
        coarse = separable(Conv(96, start_gain=0.3)(stages[6]), 96)
        middle = merged(stages[4], coarse, 96)
        fine = separable(merged(stages[2], Conv(64)(middle), 64), 64)
        outputs = predictions((fine, middle, coarse), LEVELS, len(LABELS), partial(separable, relu=False))
        outputs["organs"] = as_output(Conv(ORGANS, relu=False, start_gain=0.1)(fine))
        outputs["features"] = as_output(keras.layers.GlobalAveragePooling2D(keepdims=True)(stages[6]))
        return keras.Model(pixels, outputs)

    def sample(self, random: Generator) -> Example:
        return self._example(random, gallbladder_weight=2.5, with_bowel=False)

    def later_sample(self, random: Generator) -> Example:
        """The organs are learnt early. What stays hard is a stone against contrast in the bowel beside it."""
        return self._example(random, gallbladder_weight=7, with_bowel=random.random() < 0.3)

    def _example(self, random: Generator, gallbladder_weight: float, with_bowel: bool) -> Example:
        pixels, labels, deposits = vary(random, self.draw(random, gallbladder_weight), with_bowel=with_bowel)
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
        targets, seen = boxes_of(prepared, labels, deposits, LEVELS)
        organs = prepared.picture.placement.then(scale=(8, 8)).sample(seen, WIDTH_PX // 8, HEIGHT_PX // 8)
        return prepared.picture.pixels, {**targets, "organs": organs_of(organs)}

    def loss(self, outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
        organs = tf.cast(targets["organs"], tf.int32)
        misses = tf.nn.sparse_softmax_cross_entropy_with_logits(organs, outputs["organs"])
        weights = tf.where(organs == GALLBLADDER, 6.0, 1.5)
        return detection_loss(outputs, targets) + tf.reduce_mean(misses * weights)


def boxes_of(
    prepared: Prepared, labels: Array, deposits: dict[int, Label], levels: tuple[AnchorLevel, ...]
) -> tuple[dict[str, Array], Array]:
    """The anchors' targets, and the part of the label image that the model sees."""
    assert prepared.region is not None
    seen, picture = np.zeros_like(labels), prepared.picture
    window = prepared.region.on_source.window()
    seen[window] = labels[window]
    masks = [
        (Label.LIVER, seen == LIVER),
        (Label.GALLBLADDER, lumen_of(seen)),
        (Label.SPINE, seen == SPINE),
        (Label.MUDDY_STONE, seen == REAL_LAYER),
        *((kind, seen == label) for label, kind in deposits.items()),
    ]
    objects = [
        (LABELS.index(label), picture.placed(box))
        for label, mask in masks
        if (box := Box.around(mask)) and min(box.width, box.height) >= 2
    ]
    return assign(objects, anchors_of(levels, picture.width, picture.height), len(LABELS)), seen
