"""A U-Net with a MobileNetV2 encoder that outlines the gallbladder's lumen."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import cv2
import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from ...errors import TriscopeError
from ...evaluation.ct_truth import GALLBLADDER
from ...evaluation.labels import Row
from ...evaluation.ultrasound import measure
from ...geometry import Box, fill, resize, trace
from ...runtime.manifest import Figure, Task
from ...runtime.model import Model
from ...simulation.camera import caption, deform, degrade, tone, turn, warp
from ...simulation.gallbladder import paint, place, place_distended, transplant, vessel
from ...steps.grey import BlankMarkers, Normalise
from ...steps.pipeline import Pipeline
from ...steps.regions import FindSector
from ...steps.resize import Resize
from ...steps.surround import to_grey
from ...terms import Array
from ..layers import Conv, Tensor, as_output, merged, separable
from ..mobilenet import mobilenet_v2
from ..recipe import Example, Recipe
from ..schedule import Schedule

WIDTH_PX, HEIGHT_PX = 320, 256
SECTOR = Pipeline(steps=(FindSector(), Resize(width_px=WIDTH_PX, height_px=HEIGHT_PX, keep_proportions=True)))
OUTLINES = json.loads(Path(__file__).with_name("ultrasound_outlines.json").read_text())
HELD_OUT_FRAMES = 24
REAL_SHARE, TRANSPLANTED_SHARE, SIMULATED_SHARE = 0.27, 0.15, 0.25


@dataclass(frozen=True)
class Frame:
    pixels: Array
    sector: Array
    lumen: Array

    @classmethod
    def of(cls, row: Row) -> "Frame":
        picture = SECTOR.prepare(row.scan()).picture
        lumen = picture.placement.sample(lumen_mask(row), WIDTH_PX, HEIGHT_PX)
        sector = np.ones_like(lumen) if picture.mask is None else picture.mask
        return cls(to_grey(picture.pixels) * sector, sector, lumen & sector)


def lumen_mask(row: Row) -> Array:
    """The set's own mask, or else the outline that is kept with this recipe."""
    if row["mask"]:
        return (row.mask() > 0).astype(np.uint8)
    frames = row.scan().frames
    return fill(np.reshape(OUTLINES["outlines"].get(row["file"], []), (-1, 2)), frames.width, frames.height)


def is_settled(row: Row) -> bool:
    """Only the public frames were looked at. Of any other frame without a mask, nothing is known."""
    looked_at = row["source"] in OUTLINES["sources"] and row.split != "test"
    return (
        bool(row["mask"]) or row["gallbladder"].lower() == "no" or (looked_at and row["file"] not in OUTLINES["unsure"])
    )


class UltrasoundSegmenter(Recipe):
    name = "ultrasound-unet"
    title = "Gallbladder on ultrasound: U-Net with a MobileNetV2 encoder"
    task = Task.SEGMENT
    labels = ("lumen",)
    outputs: ClassVar[tuple[str, ...]] = ("lumen", "features")
    thresholds: ClassVar = {"lumen": 0.3, "found": 0.55}
    method = """
        A U-Net outlines the gallbladder's lumen, without the wall. Where the set has no masks, it learns from
        model-labelled outlines that are kept with the recipe, from those gallbladders moved into other frames, and
        from simulated ones painted into real frames: contracted to distended, with a wall, enhancement behind, sludge,
        and stones with shadows. The public
        set's `val` figures are against those model-labelled outlines. Its `test` figures are against its authors'
        masks, which follow the wall and so are a little larger than the lumen.
    """
    limits: ClassVar[tuple[str, ...]] = (
        "The public test frames are few, and come from healthy people on one scanner.",
        "Distended, inflamed and stone-bearing gallbladders were only simulated.",
        "A cyst, a vessel or the urinary bladder can be taken for the gallbladder. Check the outline.",
    )
    pipeline = Pipeline(steps=(*SECTOR.steps, BlankMarkers(), Normalise()))
    schedule = Schedule(rounds=(2200, 800), batch=16, rate=2e-3)

    def network(self) -> keras.Model:
        pixels = keras.Input((HEIGHT_PX, WIDTH_PX, 1))
        stages = mobilenet_v2(pixels, frozen_blocks=3, stages=6)
        features = separable(Conv(96, start_gain=0.3)(stages[5]), 96)
        for skip, filters in ((stages[4], 64), (stages[2], 32), (stages[1], 16), (stages[0], 8)):
            features = Conv(filters)(merged(skip, features, features.shape[-1]))
        outputs = {
            "lumen": Conv(1, 3, relu=False, start_gain=0.3, start_bias=-4)(features),
            "features": keras.layers.GlobalAveragePooling2D(keepdims=True)(stages[5]),
        }
        return keras.Model(pixels, {name: as_output(each) for name, each in outputs.items()})

    @cached_property
    def frames(self) -> tuple[list[Frame], list[Frame]]:
        """Those with a gallbladder, and those without."""
        frames = [Frame.of(row) for row in self.data.split("train") if is_settled(row)]
        showing, empty = ([each for each in frames if each.lumen.any() == wanted] for wanted in (True, False))
        if not showing or not empty:
            raise TriscopeError(
                f"{self.data.path} needs training frames with a gallbladder's mask, and frames with none."
            )
        return showing, empty

    @cached_property
    def shapes(self) -> list[Array]:
        """Real gallbladder sections, of length 1, if a CT set lies beside this one."""
        ct = self.data.beside("../ct/labels.csv")
        masks = (row.mask() == GALLBLADDER for row in (ct.split("train") if ct else ()))
        outlines = [trace(cv2.medianBlur(mask.astype(np.uint8), 7)) for mask in masks if mask.sum() > 500]
        return [(each - each.mean(axis=0)) / np.ptp(each, axis=0).max() for each in outlines]

    def sample(self, random: Generator) -> Example:
        return self.example(random, *self.varied(random))

    def example(self, random: Generator, pixels: Array, lumen: Array) -> Example:
        return pixels, {"lumen": resize(lumen.astype(np.float32), WIDTH_PX // 2, HEIGHT_PX // 2)}

    def varied(self, random: Generator) -> tuple[Array, Array]:
        """A model's input, and its lumen."""
        choice = random.random()
        frames = self.frames[0 if choice < REAL_SHARE else 1]
        frame = frames[random.integers(len(frames))]
        pixels, labels = frame.pixels, frame.sector + frame.lumen
        box = Box.around(frame.lumen)
        swell = float(np.exp(random.uniform(-0.15, 0.8) if box else random.uniform(-0.2, 0.3)))
        centre = box.centre if box else (WIDTH_PX * random.uniform(0.3, 0.7), HEIGHT_PX * random.uniform(0.3, 0.6))
        pixels, labels = deform(random, (pixels, labels), centre=centre, radius_px=55, swell=swell)
        sector, lumen = np.minimum(labels, 1), labels // 2

        if not box and random.random() < 0.1 and (tube := vessel(random, sector)).any():
            pixels = paint(random, pixels, sector, tube)
        if choice > 1 - SIMULATED_SHARE:
            placed = place_distended(random, sector) if random.random() < 0.35 else place(random, sector, self.shapes)
            pixels, lumen = (pixels, lumen) if placed is None else (paint(random, pixels, sector, placed), placed)
        elif choice > 1 - SIMULATED_SHARE - TRANSPLANTED_SHARE:
            donor = self.frames[0][random.integers(len(self.frames[0]))]
            pixels, lumen = transplant(random, pixels, sector, donor.pixels, donor.lumen)

        matrix = turn(random, WIDTH_PX, HEIGHT_PX, degrees=12, zoom=(0.95, 1.1), stretch=0.1)
        if random.random() < 0.35:
            # A shallower or zoomed view.
            zoom = random.uniform(1.1, 1.7)
            matrix = matrix * zoom - np.outer(np.array([centre[0], centre[1] * 0.6]) * (zoom - 1), (0, 0, 1))
        if random.random() < 0.5:
            matrix[0] = -matrix[0] + (0, 0, WIDTH_PX - 1)
        pixels = tone(random, warp(pixels, matrix), gain=(0.7, 1.3), gamma=0.45)
        if random.random() < 0.2:
            pixels = caption(random, pixels, count=4, anywhere=True)
        picture = self.prepare(degrade(random, pixels, blur_px=1.2, noise=6, least_quality=45))
        return picture.pixels, picture.placement.sample(warp(lumen, matrix, labels=True), picture.width, picture.height)

    def held_out(self) -> list[Example]:
        """Frames with a gallbladder first."""
        random, examples = np.random.default_rng(0), []
        for row in sorted(filter(is_settled, self.data.split("val")), key=lambda row: not lumen_mask(row).any())[
            :HELD_OUT_FRAMES
        ]:
            picture = self.pipeline.prepare(row.scan()).picture
            examples.append(
                self.example(
                    random, picture.pixels, picture.placement.sample(lumen_mask(row), picture.width, picture.height)
                )
            )
        return examples

    def loss(self, outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
        truth, logits = targets["lumen"], outputs["lumen"][..., 0]
        guess = tf.sigmoid(logits)
        shared, total = (tf.reduce_sum(each, axis=(1, 2)) for each in (truth * guess, truth + guess))
        present = tf.cast(tf.reduce_sum(truth, axis=(1, 2)) > 0, tf.float32)
        dice = tf.reduce_mean(present * (1 - 2 * shared / (total + 1)))
        return dice + 8 * tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(truth, logits))

    def measure(self, model: Model, split: str) -> list[Figure]:
        return measure(model, [(row, lumen_mask(row)) for row in self.data.split(split) if is_settled(row)], split)

    def sources(self) -> set[str]:
        return super().sources() | ({"btcv"} if self.shapes else set())
