"""The published gallstone method, and the four detectors that its source compares it with."""

from typing import Any, ClassVar

import keras
from numpy.random import Generator

from ...intake.scan import Scan
from ...runtime.anchors import AnchorLevel
from ...steps.grey import Equalise, Window
from ...steps.pipeline import Pipeline
from ...steps.regions import Crop
from ...steps.resize import Resize
from ..large_detectors import darknet_19, vgg_16
from ..layers import Conv, Tensor, as_output, separable
from ..mobilenet import mobilenet_v1, mobilenet_v2
from ..recipe import Example
from ..schedule import Schedule
from ..ssdlite import detection_loss, predictions
from .ct import LABELS, STONE_LIMITS, Detector, boxes_of
from .ct_slices import vary

ROI = Crop(shares=(0, 95 / 512, 256 / 512, 400 / 512))
SHARED_METHOD = """
        It sees the fixed region x 0 to 256, y 95 to 400 of a 512-pixel slice, after histogram equalisation. Slices are
        shifted, turned and scaled. The source's stones were real; here they are simulated, as for `ct-ssdlite`, and
        the slices are varied in the same further ways. Matching and loss are also those of `ct-ssdlite`, so that the
        detectors differ in their networks alone. For AP50, n counts slices, with and without the organ.
"""
NOT_SHIPPED = "No ImageNet weights were available for it, and it needs a GPU to be trained to the end."


def _steps(side_px: int) -> Pipeline:
    return Pipeline(
        steps=(Window(), Equalise(), ROI, Resize(width_px=side_px, height_px=side_px, keep_proportions=False))
    )


def _levels(side_px: int, strides: tuple[int, ...]) -> tuple[AnchorLevel, ...]:
    """SSD's scales, evenly spaced up to 0.9 of the side. The first level also has boxes as small as a stone."""
    levels = []
    for number, stride in enumerate(strides):
        size = side_px * (0.15 + 0.75 * number / (len(strides) - 1))
        sizes = [(size, size), (size * 1.41, size / 1.41), (size / 1.41, size * 1.41)]
        sizes += [(size * 1.3, size * 1.3)] if number else [(size / 2, size / 2), (size / 4, size / 4)]
        levels.append(AnchorLevel(stride_px=stride, sizes_px=tuple((round(w), round(h)) for w, h in sizes)))
    return tuple(levels)


class _Published(Detector):
    default = False
    side_px: ClassVar[int]
    limits = (
        "It is here for comparison. Use `ct-ssdlite` for review.",
        "It misses many stones, so take no comfort from its negatives.",
        "The fixed region misses the gallbladder in a cropped picture.",
        *STONE_LIMITS,
    )
    schedule = Schedule(rounds=(20000,), batch=16, rate=1e-3)

    def maps(self, pixels: Tensor) -> list[Tensor]:
        """One for each level of anchors."""
        raise NotImplementedError

    def head(self, features: Tensor, filters: int, **options: Any) -> Tensor:
        return Conv(filters, 3, relu=False, **options)(features)

    def network(self) -> keras.Model:
        pixels = keras.Input((self.side_px, self.side_px, 1))
        maps = self.maps(pixels)
        features = as_output(keras.layers.GlobalAveragePooling2D(keepdims=True)(maps[:2][-1]))
        return keras.Model(pixels, {**predictions(maps, self.levels, len(LABELS), self.head), "features": features})

    def sample(self, random: Generator) -> Example:
        pixels, labels, deposits = vary(random, self.draw(random, gallbladder_weight=4))
        prepared = self.pipeline.prepare(Scan.of(pixels))
        return prepared.picture.pixels, boxes_of(prepared, labels, deposits, self.levels)[0]

    def loss(self, outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
        return detection_loss(outputs, targets)


class _Lite(_Published):
    side_px = 256
    pipeline = _steps(side_px)
    levels = _levels(side_px, (16, 32, 64, 128, 256, 256))
    schedule = Schedule(rounds=(800,), batch=8, rate=2e-3)

    def head(self, features: Tensor, filters: int, **options: Any) -> Tensor:
        return separable(features, filters, relu=False, **options)

    @staticmethod
    def with_extras(fine: Tensor, coarse: Tensor) -> list[Tensor]:
        maps = [fine, coarse]
        for filters in (512, 256, 256, 128):
            maps.append(separable(Conv(filters // 2, start_gain=0.5)(maps[-1]), filters, 2))
        return maps


class MobileNetV2Lite(_Lite):
    name = "ct-mobilenetv2-published"
    title = "Gallstones on CT, as published: MobileNetV2 + SSDLite"
    method = "MobileNetV2 with SSDLite's six feature maps finds the five classes on each slice." + SHARED_METHOD
    quoted = (
        "Accuracy 0.923 on a workstation and 0.908 on phones, with 4.3 million parameters and under 4 s an image. "
        "All its patients had stones, so it has no specificity.",
    )

    def maps(self, pixels: Tensor) -> list[Tensor]:
        stages = mobilenet_v2(pixels, frozen_blocks=3, head=True)
        return self.with_extras(Conv(576, start_gain=0.3)(stages[4]), stages[-1])


class MobileNetV1Lite(_Lite):
    name = "ct-mobilenetv1"
    title = "Gallstones on CT, for comparison: MobileNetV1 + SSDLite"
    method = "MobileNetV1 with SSDLite, from random weights: none from ImageNet were available." + SHARED_METHOD
    quoted = ("5.1 million parameters.",)
    schedule = Schedule(rounds=(800, 2400), batch=8, rate=2e-3)
    pretrained = False

    def maps(self, pixels: Tensor) -> list[Tensor]:
        blocks = mobilenet_v1(pixels)
        return self.with_extras(blocks[10], blocks[12])


class Ssd300(_Published):
    name = "ct-ssd300"
    title = "Gallstones on CT, for comparison: SSD300 on VGG-16"
    method = f"SSD on VGG-16. {NOT_SHIPPED}{SHARED_METHOD}"
    quoted = ("36.1 million parameters.",)
    pretrained = False
    side_px = 300
    pipeline = _steps(side_px)
    levels = _levels(side_px, (8, 16, 32, 64, 128, 300))

    def maps(self, pixels: Tensor) -> list[Tensor]:
        maps = vgg_16(pixels)
        for number in range(2, len(self.levels)):
            filters, stride = 512 if number == 2 else 256, 3 if self.levels[number].stride_px == 300 else 2
            maps.append(Conv(filters, 3, stride)(Conv(filters // 2)(maps[-1])))
        return maps


class Ssd512(Ssd300):
    name = "ct-ssd512"
    title = "Gallstones on CT, for comparison: SSD512 on VGG-16"
    side_px = 512
    pipeline = _steps(side_px)
    levels = _levels(side_px, (8, 16, 32, 64, 128, 256, 512))


class YoloV2(_Published):
    name = "ct-yolov2"
    title = "Gallstones on CT, for comparison: YOLOv2"
    method = f"YOLOv2's network, with five anchors on one grid and SSD's box coding. {NOT_SHIPPED}{SHARED_METHOD}"
    quoted = ("50.7 million parameters.",)
    pretrained = False
    side_px = 416
    pipeline = _steps(side_px)
    levels = (AnchorLevel(stride_px=32, sizes_px=((16, 16), (44, 34), (80, 72), (100, 130), (270, 290))),)

    def maps(self, pixels: Tensor) -> list[Tensor]:
        return [darknet_19(pixels)]

    def head(self, features: Tensor, filters: int, **options: Any) -> Tensor:
        return Conv(filters, relu=False, **options)(features)
