"""The gate: is a picture a fundus photograph, an abdominal CT, an ultrasound image, or something else?"""

from collections import defaultdict
from functools import cached_property
from typing import ClassVar

import cv2
import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from ...evaluation.gate import measure
from ...evaluation.labels import Row
from ...geometry import resize
from ...runtime.manifest import Figure, Task
from ...runtime.model import Model
from ...simulation import others
from ...simulation.camera import caption, degrade, smooth_noise, tone, turn, warp
from ...steps.grey import Window, windowed
from ...steps.pipeline import Pipeline
from ...steps.resize import Colour, Resize
from ...steps.surround import to_grey
from ...terms import Array, Modality
from ..layers import Conv, Tensor, as_output
from ..mobilenet import mobilenet_v2
from ..recipe import Example, Recipe
from ..schedule import Schedule

SIDE_PX = 160
OTHER = "other"
KINDS = (*(modality.value for modality in Modality), OTHER)


def _small(row: Row) -> Array:
    pixels = row.scan().frame()
    zoom = others.SIDE_PX / max(pixels.shape)
    return others.in_colour(
        resize(pixels, max(8, round(pixels.shape[1] * zoom)), max(8, round(pixels.shape[0] * zoom)))
    )


class Gate(Recipe):
    name = "gate"
    title = "The gate: which kind of image is this?"
    task = Task.GATE
    labels = KINDS
    outputs = ("kinds",)
    thresholds: ClassVar = {"recognised": 0.7, "possible": 0.2}
    method = """
        A small MobileNetV2 sorts pictures into fundus, CT, ultrasound and other. Real images are also shown as
        screenshots, in other windows, with colour Doppler, and spoilt. The others are snapshots, figures and brain MR,
        with simulated blanks, noise, abdominal MR, radiographs and head CT. `tools/gate_set.py` lays out the set. The
        other pictures in `test` come from scikit-image, scikit-learn, matplotlib, pydicom-data and nilearn, none of
        which training saw. Nine of its MR pictures are sections of one template.
    """
    limits = (
        "The test holds two radiographs and no MR of the abdomen, which is the likeliest picture to pass for CT.",
        "Any CT of the trunk passes, and ultrasound of any organ. The model then looks for a gallbladder.",
    )
    pipeline = Pipeline(
        steps=(Window(keep_colour=True), Resize(width_px=SIDE_PX, height_px=SIDE_PX, keep_proportions=False), Colour())
    )
    schedule = Schedule(rounds=(1400,), batch=32, rate=1.2e-3)

    def network(self) -> keras.Model:
        pixels = keras.Input((SIDE_PX, SIDE_PX, 3))
        features = Conv(256, start_gain=0.3)(mobilenet_v2(pixels, frozen_blocks=6, stages=6)[-1])
        pooled = keras.layers.GlobalAveragePooling2D(keepdims=True)(features)
        return keras.Model(pixels, {"kinds": as_output(Conv(len(KINDS), relu=False, start_gain=0.3)(pooled))})

    @cached_property
    def pictures(self) -> dict[str, list[Array]]:
        """By kind. Other kinds of medical image are kept apart, to be drawn more often than their number gives."""
        by_kind = defaultdict(list)
        for row in self.data.split("train"):
            by_kind["MR" if row["shows"] == "MR" else row["kind"]].append(_small(row))
        return dict(by_kind)

    def sample(self, random: Generator) -> Example:
        kind = KINDS[random.choice(len(KINDS), p=[0.2, 0.17, 0.21, 0.42])]
        pixels = self._other(random) if kind == OTHER else _as_it_may_come(random, kind, self._pick(random, kind))
        height, width = pixels.shape[:2]
        if random.random() < 0.6:
            degrees = 180 if kind in (Modality.FUNDUS, OTHER) and random.random() < 0.3 else 12
            pixels = warp(pixels, turn(random, width, height, degrees=degrees, zoom=(0.85, 1.3), stretch=0.1))
        if random.random() < 0.4:
            top, bottom, left, right = (random.uniform(0, 0.17, 4) * (height, height, width, width)).astype(int)
            pixels = pixels[top : height - bottom, left : width - right]
        pixels = np.ascontiguousarray(pixels[:, :: random.choice([1, -1])])
        grey = kind != Modality.FUNDUS and random.random() < 0.9
        pixels = tone(random, pixels, gain=(0.7, 1.25), gamma=0.4, tint=0 if grey else 0.25)
        if random.random() < (0.3 if kind == Modality.ULTRASOUND else 0.12):
            pixels = others.scanner_screen(random, pixels)
        elif random.random() < 0.3:
            pixels = others.screenshot(random, pixels)
        pixels = degrade(random, pixels, blur_px=1.3, noise=5, least_quality=40)
        return self.prepare(pixels).pixels, {"kind": np.array(KINDS) == kind}

    def _pick(self, random: Generator, kind: str) -> Array:
        pictures = self.pictures.get(kind, self.pictures[OTHER])
        return pictures[random.integers(len(pictures))]

    def _other(self, random: Generator) -> Array:
        choice = random.random()
        if choice < 0.1:
            return others.pattern(random)
        if choice < 0.16:
            return others.like_mr(random, self._pick(random, Modality.CT))
        if choice < 0.32:
            return others.like_fat_suppressed_mr(random, self._pick(random, Modality.CT))
        if choice < 0.4:
            return others.like_radiograph(random)
        if choice < 0.45:
            return others.like_head_ct(random, self._pick(random, "MR"))
        if choice < 0.56:
            return self._pick(random, "MR")
        pixels = self._pick(random, OTHER)
        if random.random() < 0.45:
            pixels = others.in_colour(to_grey(pixels))
        return others.through_a_hole(random, pixels) if random.random() < 0.2 else pixels

    def loss(self, outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
        smoothed = targets["kind"] * 0.99 + 0.01 / len(KINDS)
        return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(smoothed, outputs["kinds"][:, 0, 0]))

    def measure(self, model: Model, split: str) -> list[Figure]:
        return measure(model, self.data, split)


def _as_it_may_come(random: Generator, kind: str, pixels: Array) -> Array:
    """A spoilt photograph is still a fundus photograph: it must be told to be retaken, not turned away."""
    height, width = pixels.shape[:2]
    choice = random.random()
    if kind == Modality.CT:
        if choice < 0.25:
            return windowed(pixels, random.uniform(20, 70), random.uniform(140, 220))
        if choice < 0.45:
            body = cv2.morphologyEx((pixels > 6).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
            return np.asarray(windowed(pixels, random.uniform(-300, -30), random.uniform(280, 500)) * body)
        return pixels
    if kind == Modality.ULTRASOUND:
        inner = pixels[height // 6 : height * 2 // 3, width // 3 : width * 2 // 3]
        if choice < 0.25 and inner.std() > 12:
            # A linear probe, or a zoomed view.
            pixels = resize(inner, width, height)
        if random.random() < 0.2:
            # Colour or power Doppler.
            pixels = pixels.copy()
            box = pixels[height // 4 : height * 2 // 3, width // 4 : width * 3 // 4]
            flow = smooth_noise(random, box.shape[1], box.shape[0], int(random.integers(6, 30)))
            least = random.uniform(0.5, 1.4)
            box[flow > least], box[flow > least + 0.4] = (220, 60, 20), (255, int(random.integers(60, 230)), 30)
            box[flow < -random.uniform(1.2, 4)] = (30, 80, 230)
        return caption(random, pixels, count=int(random.integers(8)))
    if choice < 0.1:
        return cv2.GaussianBlur(pixels, (0, 0), random.uniform(2, 9))
    if choice < 0.2:
        return tone(random, pixels, gain=(0.07, 0.35), gamma=0.1)
    if choice < 0.3:
        covered = np.rot90(pixels, int(random.integers(4))).copy()
        covered[: int(len(covered) * random.uniform(0.3, 0.6))] = 0
        return covered
    if choice < 0.38:
        return np.where(pixels.max(axis=2, keepdims=True) < 10, np.uint8(255), pixels)
    return others.in_colour(pixels[..., 1]) if choice < 0.43 else pixels
