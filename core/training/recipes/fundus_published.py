"""The two published methods for diabetic retinopathy."""

from functools import cached_property
from typing import Any, ClassVar

import cv2
import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from ...evaluation.fundus import measure
from ...fundus.findings import GRADES, TREE
from ...runtime.manifest import Figure, Task
from ...runtime.model import Model
from ...simulation.camera import turn, warp
from ...steps.dim import CorrectLight, RetinaFilter
from ...steps.graham import KeepInner, SubtractAverage
from ...steps.pipeline import Pipeline
from ...steps.regions import FindField
from ...steps.resize import Colour, Resize
from ...terms import Array
from ..layers import Conv, Tensor, as_output, centred, plain
from ..mobilenet import mobilenet_v2
from ..recipe import Example, Recipe
from ..schedule import Schedule

SIDE_PX = 224
SQUARE = (FindField(), Resize(width_px=SIDE_PX, height_px=SIDE_PX, keep_proportions=False), Colour())
FOR_COMPARISON = "It is here for comparison, and shares the limits of `fundus-mobilenetv2`."


class _Published(Recipe):
    labels = GRADES
    thresholds: ClassVar = {}
    default = False
    most_of_a_grade: ClassVar[int | None] = None

    @cached_property
    def by_grade(self) -> dict[int, list[Array]]:
        rows = self.data.split("train")
        rows = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]
        return {
            grade: [
                self.pipeline.prepare(row.scan()).picture.pixels
                for row in [row for row in rows if row.grade == grade][: self.most_of_a_grade]
            ]
            for grade in sorted({row.grade for row in rows})
        }

    def sample(self, random: Generator) -> Example:
        """Each grade is drawn as often as any other."""
        grade = int(random.choice(list(self.by_grade)))
        return self.by_grade[grade][random.integers(len(self.by_grade[grade]))], {"grade": np.array(grade)}

    def measure(self, model: Model, split: str) -> list[Figure]:
        return measure(model, self.data, split)


class PublishedMobileNet(_Published):
    name = "fundus-mobilenetv2-published"
    title = "Diabetic retinopathy, as published: MobileNetV2 at width 1.4"
    task = Task.CLASSIFY
    outputs = ("grades", "features")
    method = """
        Dim photographs get a light correction and OpenCV's bioinspired retina filter. MobileNetV2 at width 1.4, with
        its first 80 layers frozen, feeds dense layers of 1,024, 512 and 5 with a dropout of 0.1. Grades are balanced,
        and photographs are flipped and turned by up to 20 degrees. The answer is the likeliest grade.

        The source leaves these open, so they are our choices: the crop to the field, the level below which a photograph
        is dim, and Adam before AdaGrad. ImageNet weights at width 1.4 were not available, so those of width 1.0 are
        widened by copying channels. Batch normalisation is folded into the kernels.
    """
    quoted = (
        "Accuracy 0.917 and AUC 0.9, on 961 photographs picked for quality from a source that it also trained on.",
        "Its confusion matrix gives a quadratic kappa of 0.878, and for referable disease a sensitivity of 0.946 and "
        "a specificity of 0.960.",
    )
    limits = (FOR_COMPARISON, "Its probabilities are not calibrated, and its referrals are not set for sensitivity.")
    pipeline = Pipeline(steps=(*SQUARE, CorrectLight(), RetinaFilter()))
    schedule = Schedule(rounds=(320, 40), batch=32, rate=1.5e-4, optimisers=("Adam", "AdaGrad"), course="constant")

    def network(self) -> keras.Model:
        pixels = keras.Input((SIDE_PX, SIDE_PX, 3))
        # In Keras's count, the first 80 layers are the stem and nine blocks.
        coarse = mobilenet_v2(pixels, frozen_blocks=9, head=True, width=1.4)[-1]
        hidden = features = keras.layers.GlobalAveragePooling2D(keepdims=True)(coarse)
        for units in (1024, 512):
            hidden = keras.layers.Dropout(0.1)(Conv(units)(hidden))
        grades = Conv(len(GRADES), relu=False, start_gain=0.3)(hidden)
        return plain(keras.Model(pixels, {"grades": as_output(grades), "features": as_output(features)}))

    def sample(self, random: Generator) -> Example:
        pixels, targets = super().sample(random)
        pixels = warp(pixels, turn(random, SIDE_PX, SIDE_PX, degrees=20, zoom=(1, 1)))
        flip = int(random.integers(-1, 3))
        return (pixels if flip == 2 else cv2.flip(pixels, flip)), targets

    def loss(self, outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
        grades = tf.cast(targets["grade"], tf.int32)
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(grades, outputs["grades"][:, 0, 0]))


class InceptionTree(_Published):
    name = "fundus-inception-tree"
    title = "Diabetic retinopathy, as published: a tree of four Inception networks"
    task = Task.TREE
    outputs = ("nodes",)
    pretrained = False
    most_of_a_grade = 200
    method = """
        After Graham's steps, four small networks of Inception modules each tell a normal eye from one grade. They share
        no weights, and lie side by side in one file. The tree asks them in turn, and an eye is healthy only if all four
        say normal. They learn from up to 200 photographs of each grade, without augmentation, by a cosine loss.

        The source leaves these open, so they are our choices: the order of the tree (proliferative, severe, moderate,
        mild), the size of the input, the layers' widths, how far the rate rises, and each network's boundary, which
        lies midway between its two classes on `val`.
    """
    quoted = ("Accuracy 0.9986, sensitivity 0.9925 and specificity 0.9960. The first cannot hold beside the others.",)
    limits = (
        FOR_COMPARISON,
        "So few photographs teach a network from random weights very little. Do not rely on its answer.",
        "The answer is healthy or unhealthy. The branch is not a grade, and sets no interval.",
    )
    pipeline = Pipeline(steps=(*SQUARE, SubtractAverage(), KeepInner()))
    schedule = Schedule(rounds=(700,), batch=20, rate=1e-4, optimisers=("SGD",), course="rising")

    def network(self) -> keras.Model:
        pixels = keras.Input((SIDE_PX, SIDE_PX, 3))
        start, nodes = centred(pixels), []
        for _ in TREE:
            features = Conv(12, 3, 2, start_gain=3)(start)
            for filters in (8, 16, 32):
                features = _inception(keras.layers.MaxPooling2D(2)(features), filters)
            peaks = keras.layers.MaxPooling2D(features.shape[1])(features)
            nodes.append(Conv(2, relu=False, start_gain=0.05, start_bias=0.5)(peaks))
        return plain(keras.Model(pixels, {"nodes": as_output(keras.layers.Concatenate(axis=2)(nodes))}))

    def loss(self, outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
        """A normal eye teaches all four networks, and any other only its own."""
        grade = targets["grade"][:, None]
        wanted = tf.stack([tf.broadcast_to(grade == 0, (len(grade), len(TREE))), grade == TREE], axis=-1)
        truth = tf.cast(wanted, tf.float32)
        cosines = tf.math.l2_normalize(outputs["nodes"][:, 0], axis=-1)
        return len(TREE) * tf.reduce_sum(truth * (1 - cosines)) / tf.reduce_sum(truth)

    def tune(self, model: Model) -> dict[str, Any]:
        rows = self.data.split("val")
        margins = np.array([np.diff(model.run(row.scan()).outputs["nodes"].reshape(-1, 2)).ravel() for row in rows])
        grades = np.array([row.grade for row in rows])
        classes = ([own[grades == each] for each in (0, grade)] for own, grade in zip(margins.T, TREE, strict=True))
        middles = [np.mean([each.mean() for each in pair if each.size] or [0]) for pair in classes]
        return {"calibration": tuple((1.0, round(-float(middle), 4)) for middle in middles)}


def _inception(features: Tensor, filters: int) -> Tensor:
    """Four branches, of twice `filters` and a half in all (Szegedy et al. 2015)."""
    pooled = keras.layers.MaxPooling2D(3, 1, "same")(features)
    return keras.layers.Concatenate()(
        [
            Conv(filters // 2)(features),
            Conv(filters, 3)(Conv(filters)(features)),
            Conv(filters // 2, 5)(Conv(filters // 2)(features)),
            Conv(filters // 2, start_gain=0.5)(pooled),
        ]
    )
