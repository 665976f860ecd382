"""Real CT slices, varied into other patients, contrast phases, scanners and screenshots."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from ...ct.findings import Label
from ...evaluation.ct_truth import (
    GALLBLADDER,
    LIVER,
    STORED,
    as_hounsfield,
    body_box,
    marked_stones,
    spine_box,
    stone_box,
)
from ...evaluation.labels import Row
from ...geometry import Box
from ...simulation.camera import blurred, caption, deform, degrade, turn, warp, white_noise
from ...simulation.stones import add_bowel, add_folds, add_look_alikes, add_stones
from ...steps.grey import windowed
from ...steps.surround import disc
from ...terms import Array
from ..recipe import Recipe

# Labels added to the set's organ masks, so that one warp moves everything.
SPINE, REAL_LAYER, FIRST_DEPOSIT = 9, 10, 11
ORGANS = 9
USUAL_SITE = Box(125, 180, 195, 260)


@dataclass(frozen=True)
class Slice:
    hu: Array
    labels: Array
    bone: Array
    mm_per_pixel: float
    body_px: float
    site: Box = USUAL_SITE
    """Where a gallbladder would be, if the slice shows none."""

    @classmethod
    def of(cls, row: Row, stones: list[Row]) -> "Slice":
        grey, labels, mm_per_pixel = row.scan().frame(), row.mask(), row.number("mm_per_pixel")
        hu = as_hounsfield(grey)
        bone = blurred(cv2.dilate(((grey > 235) & (labels == 0)).astype(np.uint8), disc(7)), 2)
        if spine := spine_box(grey, labels, mm_per_pixel):
            area = labels[spine.window()]
            area[area == 0] = SPINE
            bone[spine.window()] = np.maximum(bone[spine.window()], area == SPINE)
        for stone in stones:
            window = stone_box(stone).window()
            labels[window][(labels[window] == GALLBLADDER) & (blurred(hu, 1)[window] > 70)] = REAL_LAYER
            bone[window] = 1
        return cls(hu, labels, bone, mm_per_pixel, body_box(grey).width)

    def around(self, centre: Array, side_px: int) -> "Slice":
        """A square of the slice, which is faster to vary than all of it."""
        x, y = np.clip(centre - side_px / 2, 0, np.array(self.labels.shape[::-1]) - side_px).astype(int)
        window = Box(x, y, x + side_px, y + side_px).window()
        site = Box(*[side_px / 2] * 4).grown(35)
        return replace(self, hu=self.hu[window], labels=self.labels[window], bone=self.bone[window], site=site)


class SliceRecipe(Recipe):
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

    def draw(self, random: Generator, gallbladder_weight: float) -> Slice:
        weights = np.where(self.shows_gallbladder, gallbladder_weight, 1)
        return self.slices[random.choice(len(self.slices), p=weights / weights.sum())]

    def sources(self) -> set[str]:
        """The public set has no source column, and names its source in its patients."""
        return {"btcv" if row.patient.startswith("btcv") else row["source"] for row in self.data.split("train")}


def vary(
    random: Generator, source: Slice, *, with_bowel: bool = False, with_decoys: bool = False
) -> tuple[Array, Array, dict[int, Label]]:
    """A picture of the slice, its label image, and the kind of each simulated deposit in that."""
    hu, labels = _other_phase(random, source), source.labels
    if box := Box.around(lumen_of(labels)):
        swell = float(np.exp(random.uniform(-0.45, 0.55)))
        hu, labels = deform(random, (hu + 1000, labels), centre=box.centre, radius_px=45, swell=swell)
    else:
        hu, labels = deform(
            random, (hu + 1000, labels), centre=source.site.centre, radius_px=70, swell=random.uniform(0.8, 1.2)
        )
    matrix = turn(random, *labels.shape[::-1], degrees=11, zoom=(0.85, 1.08), stretch=0.1)
    hu, labels = warp(hu, matrix) - 1000, warp(labels, matrix, labels=True)
    if with_decoys:
        with_bowel = random.random() < 0.3
        add_folds(random, hu, (labels == GALLBLADDER).astype(np.uint8), source.mm_per_pixel)
    if with_bowel and (box := Box.around(lumen_of(labels))):
        around = box.grown(50).window()
        add_bowel(random, hu[around], lumen_of(labels[around]), source.mm_per_pixel)
    kinds = _fill_gallbladder(random, hu, labels, source)

    if random.random() < 0.5:
        hu += blurred(white_noise(random, hu.shape), random.uniform(0.4, 0.9)) * random.uniform(5, 38)
    low, high = STORED.low_hu, STORED.high_hu
    if random.random() < 0.55:
        width = float(np.exp(random.uniform(np.log(170), np.log(620))))
        level = random.uniform(25, 85)
        low, high = round(level - width / 2), round(level + width / 2)
    pixels = windowed(hu, low, high)
    if random.random() < 0.15:
        pixels = caption(random, pixels, count=6)
    return degrade(random, pixels, blur_px=1.1, noise=3, least_quality=45), labels, kinds


def lumen_of(labels: Array) -> Array:
    return np.asarray((labels == GALLBLADDER) | (labels >= REAL_LAYER), np.uint8)


def organs_of(labels: Array) -> Array:
    """The set's own labels alone. With so few patients, naming every organ teaches what the gallbladder is not."""
    return np.where(labels > SPINE, GALLBLADDER, labels * (labels < SPINE))


def _other_phase(random: Generator, source: Slice) -> Array:
    """Less contrast or none, a fatty or dense liver, denser bile."""
    hu = source.hu.copy()
    if random.random() < 0.4:
        washout = min(1.0, random.uniform(0.2, 1.3)) * 0.92
        hu -= (blurred(hu, 1.2) - 48).clip(0) * (1 - source.bone) * washout
    if random.random() < 0.3:
        hu += blurred(source.labels == LIVER, 1.2) * random.uniform(-35, 25)
    if random.random() < 0.3:
        hu += blurred(source.labels == GALLBLADDER, 1.2) * random.uniform(-10, 18)
    return hu


def _fill_gallbladder(random: Generator, hu: Array, labels: Array, source: Slice) -> dict[int, Label]:
    """In place: stones inside it, look-alikes around it, or fat and clips where it was."""
    around = (Box.around(lumen_of(labels)) or source.site).grown(45).window()
    hu, labels = hu[around], labels[around]
    lumen = lumen_of(labels)
    choice = random.random()
    kinds = {}
    if choice < 0.06:
        hu += (-95 + (hu - blurred(hu, 1.5)).clip(-20, 20) - hu) * blurred(cv2.dilate(lumen, disc(7)), 1.2)
        labels[lumen > 0] = 0
    elif choice < 0.62 and not (labels == REAL_LAYER).any():
        for label, deposit in enumerate(add_stones(random, hu, lumen, source.mm_per_pixel), FIRST_DEPOSIT):
            labels[deposit.mask > 0] = label
            kinds[label] = Label.MUDDY_STONE if deposit.layered else Label.GRANULAR_STONE
    if choice < 0.06 or random.random() < 0.3:
        outside = (cv2.dilate(lumen_of(labels), disc(9)) == 0) & (hu > -120)
        add_look_alikes(random, hu, outside.astype(np.uint8), source.mm_per_pixel)
    return kinds
