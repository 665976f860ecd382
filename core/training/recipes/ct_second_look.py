"""A small U-Net that looks again at the gallbladder, at the scan's own resolution."""

from typing import ClassVar

import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from ...ct.findings import Label
from ...ct.second_look import PARTS, region_around
from ...evaluation.ct_second_look import measure
from ...geometry import Box
from ...intake.scan import Scan
from ...runtime.manifest import Figure, Task
from ...runtime.model import Model
from ...steps.grey import Window
from ...steps.pipeline import Pipeline
from ...steps.regions import Crop
from ...steps.resize import Resize
from ..layers import Conv, Tensor, as_output, doubled, merged, separable
from ..mobilenet import mobilenet_v2
from ..recipe import Example
from ..schedule import Schedule
from .ct_slices import ORGANS, REAL_LAYER, SliceRecipe, lumen_of, organs_of, vary

SIDE_PX, CUT_PX = 128, 224
ASTRAY_SHARE = 0.25


class SecondLook(SliceRecipe):
    name = "ct-second-look"
    title = "Gallstones on CT: a second look at the gallbladder"
    task = Task.LOOK_AGAIN
    labels = PARTS
    outputs = ("parts",)
    thresholds: ClassVar = {}
    method = """
        A U-Net on MobileNetV2's first five stages marks the lumen, stones and sand in a square around a detector's
        gallbladder box. Its slices are varied, and given simulated stones, as the detector's are. They also get folds,
        shading from the liver, and contrast-filled bowel against the wall. A quarter of its squares are cut where a
        detector could go astray. The figures here are for squares cut around the true box. Those for whole series are
        in the card of `ct-ssdlite`.
    """
    limits = (
        "It cannot be picked. It runs after a detector whose manifest names it.",
        "It sees one slice at a time, and has learnt stones from simulation.",
    )
    pipeline = Pipeline(steps=(Window(), Crop(), Resize(width_px=SIDE_PX, height_px=SIDE_PX, keep_proportions=True)))
    schedule = Schedule(rounds=(5000, 3000), batch=16, rate=3e-3)

    def network(self) -> keras.Model:
        pixels = keras.Input((SIDE_PX, SIDE_PX, 1))
        stages = mobilenet_v2(pixels, frozen_blocks=0, stages=5)
        coarse = separable(Conv(64, start_gain=0.3)(stages[4]), 64)
        middle = merged(stages[1], Conv(32)(merged(stages[2], coarse, 64)), 32)
        fine = merged(stages[0], Conv(24, relu=False, start_gain=0.3)(middle), 24)
        # At a low gain, so few features, each at most 6, could not lift a stone's logit above zero.
        detail, context = (Conv(len(PARTS), relu=False)(each) for each in (fine, middle))
        parts = keras.layers.Add()([detail, doubled(context)])
        organs = Conv(ORGANS, relu=False, start_gain=0.1)(middle)
        return keras.Model(pixels, {"parts": as_output(doubled(parts)), "organs": as_output(organs)})

    def sample(self, random: Generator) -> Example:
        source = self.draw(random, gallbladder_weight=4)
        box, astray = Box.around(lumen_of(source.labels)), random.random() < ASTRAY_SHARE
        centre = np.array((box or source.site).centre) + random.normal(0, 35 if astray else 8, 2)
        pixels, labels, deposits = vary(random, source.around(centre, CUT_PX), with_decoys=True)
        box = Box.around(lumen_of(labels))
        if box is None or astray:
            box = Box(*[CUT_PX / 2] * 4).grown(random.uniform(10, 35))
        box = Box(*(np.array(box) + random.normal(0, 3 + 0.06 * box.width, 4)))
        region = region_around(box, source.body_px * float(np.exp(random.uniform(-0.35, 0.25))))
        picture = self.pipeline.prepare(Scan.of(pixels), roi=region).picture

        labels = picture.placement.sample(labels, SIDE_PX, SIDE_PX)
        layers = [REAL_LAYER, *(label for label, kind in deposits.items() if kind is Label.MUDDY_STONE)]
        sand = np.isin(labels, layers)
        parts = np.stack([lumen_of(labels), (labels >= REAL_LAYER) & ~sand, sand], axis=-1)
        return picture.pixels, {"parts": parts, "organs": organs_of(labels[2::4, 2::4])}

    def loss(self, outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
        truth, logits = targets["parts"], outputs["parts"]
        chances, areas = tf.sigmoid(logits), tf.reduce_sum(truth, axis=(1, 2))
        misses = tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(truth, logits), axis=(1, 2))
        # By its own area, so that a small stone counts as much as a large one.
        pixels = misses / (0.4 * areas + tf.constant([1500.0, 400, 600]))
        shared, given = (tf.reduce_sum(each, axis=(1, 2)) for each in (chances * truth, chances))
        overlap = 1 - (2 * shared + 20) / (given + areas + 20)
        organs = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.cast(targets["organs"], tf.int32), outputs["organs"])
        return tf.reduce_mean(tf.reduce_sum(pixels + overlap * (1, 1, 0.5), axis=1)) + 0.5 * tf.reduce_mean(organs)

    def measure(self, model: Model, split: str) -> list[Figure]:
        return measure(model, self.data, split)
