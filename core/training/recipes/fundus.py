"""A MobileNetV2 grader of diabetic retinopathy, which also learns where the lesions are."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import cv2
import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression

from ...evaluation.fundus import measure
from ...evaluation.labels import Row
from ...fundus.assess import at_least
from ...fundus.findings import FIRST_REFERABLE, GRADES
from ...geometry import resize
from ...runtime.manifest import Figure, Task
from ...runtime.model import Model
from ...simulation.camera import degrade, tone, turn, warp
from ...simulation.retina import LESIONS, MICROANEURYSM, Lesions, uneven_light
from ...steps.local_contrast import LocalContrast
from ...steps.pipeline import Pipeline
from ...steps.regions import FindField
from ...steps.resize import Resize
from ...terms import Array
from ..layers import Conv, Tensor, as_output, merged
from ..mobilenet import mobilenet_v2
from ..recipe import Example, Recipe
from ..schedule import Schedule

SIDE_PX = 512
LESION_STRIDE = 8
CUTS = np.arange(1, 5)
GRAFTED_SHARE, OUTLINED_SHARE = 0.13, 0.04
SENSITIVITY = 0.9
# How often a grader is taken to put an eye on the wrong side of each cut.
UNDERGRADED, OVERGRADED = np.array([(0.03, 0.03, 0.03, 0.03), (0.03, 0.015, 0.003, 0.002)], np.float32)
FIELD = Pipeline(steps=(FindField(), Resize(width_px=SIDE_PX, height_px=SIDE_PX, keep_proportions=False)))


@dataclass(frozen=True)
class Photograph:
    """A retinal field, stretched to fill the square."""

    pixels: Array
    field: Array
    grade: int
    lesions: Array | None

    @classmethod
    def of(cls, row: Row, grade: int) -> "Photograph":
        picture = FIELD.prepare(row.scan()).picture
        field = np.ones((SIDE_PX, SIDE_PX), np.uint8) if picture.mask is None else picture.mask
        lesions = picture.placement.sample(row.mask(), SIDE_PX, SIDE_PX) if row["mask"] else None
        pixels = picture.pixels if picture.pixels.ndim == 3 else cv2.cvtColor(picture.pixels, cv2.COLOR_GRAY2RGB)
        return cls(pixels, field, grade, np.zeros_like(field) if lesions is None and grade == 0 else lesions)


class FundusGrader(Recipe):
    name = "fundus-mobilenetv2"
    title = "Diabetic retinopathy: MobileNetV2 at 512 pixels"
    task = Task.GRADE
    labels = GRADES
    outputs = ("at_least", "lesions", "features")
    thresholds: ClassVar = {"referable": 0.5}
    method = """
        MobileNetV2 gives the chance of at least each ICDR grade, and a map of four kinds of lesion. It learns from
        graded photographs, from lesion masks where the set has them, and from simulated eyes: real lesions grafted onto
        healthy photographs from other cameras. Photographs are varied in rotation, proportions, light, colour, haze,
        focus, noise and JPEG quality. The loss allows for graders' mistakes, and counts the distance between grades.
        Each chance is calibrated on `val`, and the referral threshold is the highest that gives 90% sensitivity there.
        Photographs that fail the quality check are left out of the grading figures.
    """
    limits = (
        "The cameras of `val` and `test` are also in the training data. Expect less on another camera.",
        "Its threshold is set to miss little, so it refers many healthy eyes. That also lowers its kappa.",
        "Near a threshold, a photograph and a smaller copy of it can get different grades.",
        "It grades one colour photograph of the posterior pole, not a wide-field or red-free image.",
        "It does not assess macular oedema, and other diseases or laser scars can raise the grade.",
        "The probabilities assume the training data's share of disease, which is far above that of screening.",
    )
    pipeline = Pipeline(steps=(*FIELD.steps, LocalContrast()))
    schedule = Schedule(rounds=(3200,), batch=12, rate=2e-3)

    def network(self) -> keras.Model:
        pixels = keras.Input((SIDE_PX, SIDE_PX, 3))
        stages = mobilenet_v2(pixels, frozen_blocks=3, head=True)
        local = merged(stages[2], Conv(48, start_gain=0.3)(stages[4]), 48)
        lesions = Conv(len(LESIONS), relu=False, start_gain=0.1, start_bias=-5)(local)
        coarse = stages[-1]
        # The mean says how much disease there is. The maximum keeps one small lesion from being averaged away.
        mean = keras.layers.GlobalAveragePooling2D(keepdims=True)(coarse)
        peaks = [keras.layers.MaxPooling2D(each.shape[1])(each) for each in (coarse, local)]
        votes = [
            Conv(len(CUTS), relu=False, start_gain=gain)(each)
            for each, gain in zip((mean, *peaks), (0.3, 0.03, 0.1), strict=True)
        ]
        outputs = {"at_least": keras.layers.Add()(votes), "lesions": lesions, "features": mean}
        return keras.Model(pixels, {name: as_output(each) for name, each in outputs.items()})

    @cached_property
    def graded(self) -> list[Photograph]:
        return [Photograph.of(row, row.grade) for row in self.data.split("train")]

    @cached_property
    def outlined(self) -> list[Photograph]:
        """Photographs with lesion masks, if the set has any."""
        lesions = self.data.beside("lesions/labels.csv")
        grades = {row.file: row.grade for row in self.data.split("train")}
        rows = [row for row in (lesions.split("train") if lesions else []) if row["same_as"]]
        return [Photograph.of(row, grades[twin]) for row in rows if (twin := row.path("same_as")) in grades]

    @cached_property
    def lifted(self) -> list[Lesions]:
        return [Lesions.lift(each.pixels, each.lesions) for each in self.outlined if each.lesions is not None]

    @cached_property
    def healthy(self) -> list[Photograph]:
        return [each for each in self.graded if each.grade == 0]

    @cached_property
    def chances(self) -> Array:
        """Rare grades are drawn more often, but not so often that their few images are learnt by heart."""
        grades = np.array([each.grade for each in self.graded])
        weights = np.bincount(grades)[grades] ** -0.3
        return np.asarray(weights / weights.sum())

    def seen(self) -> dict[str, list[Row]]:
        """A photograph with lesion masks is the twin of a graded one, in other bytes."""
        seen, lesions = super().seen(), self.data.beside("lesions/labels.csv")
        for rows in seen.values() if lesions else ():
            files = {row.file for row in rows}
            rows += [
                row for row in (lesions.rows if lesions else ()) if row["same_as"] and row.path("same_as") in files
            ]
        return seen

    def sample(self, random: Generator) -> Example:
        choice = random.random() if self.outlined and self.healthy else 1
        known = np.ones(len(CUTS))
        if choice < GRAFTED_SHARE:
            photograph, known = self._grafted(random)
        elif choice < GRAFTED_SHARE + OUTLINED_SHARE:
            photograph = self.outlined[random.integers(len(self.outlined))]
        else:
            photograph = self.graded[random.choice(len(self.graded), p=self.chances)]

        matrix = turn(random, SIDE_PX, SIDE_PX, degrees=180, zoom=(0.95, 1.1), stretch=0.06)
        if random.random() < 0.5:
            matrix[0] = -matrix[0] + (0, 0, SIDE_PX - 1)
        field = warp(photograph.field, matrix, labels=True)
        if random.random() < 0.25:
            cut = int(random.integers(10, 45))
            field[:cut] = field[-cut:] = 0
        pixels = uneven_light(random, warp(photograph.pixels, matrix), field)
        pixels = tone(random, pixels, gain=(0.6, 1.15), gamma=0.3, tint=0.2)
        picture = self.prepare(degrade(random, pixels, blur_px=1.0, noise=2.5, least_quality=55))

        cells = SIDE_PX // LESION_STRIDE
        lesions = np.zeros((cells, cells, len(LESIONS)), np.float32)
        if photograph.lesions is not None and photograph.lesions.any():
            labels = picture.placement.sample(warp(photograph.lesions, matrix, labels=True) * field, SIDE_PX, SIDE_PX)
            cover = [resize((labels == kind).astype(np.float32), cells, cells) for kind in LESIONS]
            lesions = np.minimum(np.stack(cover, axis=-1) * (12, 4, 4, 3), 1)
        return picture.pixels, {
            "at_least": photograph.grade >= CUTS,
            "known": known,
            "lesions": lesions,
            "lesions_known": np.array(photograph.lesions is not None),
        }

    def _grafted(self, random: Generator) -> tuple[Photograph, Array]:
        """A healthy eye with another's lesions, and which of the four cuts these settle."""
        host = self.healthy[random.integers(len(self.healthy))]
        donor = self.lifted[random.integers(len(self.lifted))]
        pixels, labels = donor.graft(random, host.pixels, host.field, only_dots=random.random() < 0.3)
        larger_px, all_px = int((labels > MICROANEURYSM).sum()), int((labels > 0).sum())
        grade = 2 if larger_px else 1 if all_px else 0
        known = [not 0 < all_px < 15, not 0 < larger_px < 50, larger_px < 400, True]
        return Photograph(pixels, host.field, grade, labels), np.array(known)

    def loss(self, outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
        chances, given, known = tf.sigmoid(outputs["at_least"][:, 0, 0]), targets["at_least"], targets["known"]
        # A label that the photograph plainly contradicts then costs a bounded amount, and is not learnt by heart.
        labelled = chances * (1 - UNDERGRADED) + (1 - chances) * OVERGRADED
        cuts = -(given * tf.math.log(labelled) + (1 - given) * tf.math.log(1 - labelled)) * known
        # As kappa does, this counts the square of the distance between grades.
        distance = tf.square(tf.reduce_sum((chances - given) * known, axis=1))
        truth, logits = targets["lesions"], outputs["lesions"]
        cells = tf.nn.sigmoid_cross_entropy_with_logits(truth, logits) * tf.square(truth - tf.sigmoid(logits))
        lesions = tf.reduce_sum(cells, axis=(1, 2, 3)) / (tf.reduce_sum(truth, axis=(1, 2, 3)) + 15)
        grading = tf.reduce_sum(cuts * (1, 1.3, 1, 0.8), axis=1) + 0.3 * distance
        return tf.reduce_mean(grading + 2 * lesions * targets["lesions_known"])

    def tune(self, model: Model) -> dict[str, Any]:
        rows = self.data.split("val")
        logits = np.array([model.run(row.scan()).outputs["at_least"].ravel() for row in rows])
        grades = np.array([row.grade for row in rows])
        calibration = []
        for column, truth in zip(logits.T, grades >= CUTS[:, None], strict=True):
            if truth.all() or not truth.any():
                calibration.append((1.0, 0.0))
                continue
            fitted = LogisticRegression().fit(column[:, None], truth)
            calibration.append((round(float(fitted.coef_[0, 0]), 4), round(float(fitted.intercept_[0]), 4)))
        calibrated = model.manifest.model_copy(update={"calibration": tuple(calibration)})
        referable = [at_least(each, calibrated)[1] for each in logits[grades >= FIRST_REFERABLE]]
        threshold = min(0.5, float(np.quantile(referable or [0.5], 1 - SENSITIVITY, method="lower")))
        return {"calibration": calibrated.calibration, "thresholds": {"referable": math.floor(threshold * 1e4) / 1e4}}

    def measure(self, model: Model, split: str) -> list[Figure]:
        return measure(model, self.data, split)
