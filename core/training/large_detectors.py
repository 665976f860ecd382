"""The networks under SSD (Liu et al. 2016) and YOLOv2 (Redmon and Farhadi 2017), from random weights."""

import keras
import tensorflow as tf

from .layers import Conv, Tensor, centred

VGG = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
DARKNET = ((32, 1), (64, 1), (128, 3), (256, 3), (512, 5), (1024, 5))


def vgg_16(pixels: Tensor) -> list[Tensor]:
    """The maps conv4_3 and conv7, at strides 8 and 16."""
    features, stages = centred(pixels), list[Tensor]()
    for filters, count in VGG:
        features = keras.layers.MaxPooling2D(2, padding="same")(features) if stages else features
        for _ in range(count):
            features = Conv(filters, 3)(features)
        stages.append(features)
    features = keras.layers.MaxPooling2D(3, 1, "same")(features)
    features = keras.layers.Conv2D(1024, 3, padding="same", dilation_rate=6, activation="relu")(features)
    return [stages[3], Conv(1024)(features)]


def darknet_19(pixels: Tensor) -> Tensor:
    """The map at stride 32, with the finer one passed through to it."""

    def convolve(features: Tensor, filters: int, size: int) -> Tensor:
        return keras.layers.LeakyReLU(0.1)(Conv(filters, size, relu=False, start_gain=1.4)(features))

    features, stages = centred(pixels), list[Tensor]()
    for filters, count in DARKNET:
        features = keras.layers.MaxPooling2D(2)(features) if stages else features
        for place in range(count):
            features = convolve(features, filters // 2, 1) if place % 2 else convolve(features, filters, 3)
        stages.append(features)
    fine = keras.layers.Lambda(lambda each: tf.nn.space_to_depth(each, 2))(convolve(stages[4], 64, 1))
    coarse = convolve(convolve(features, 1024, 3), 1024, 3)
    return convolve(keras.layers.Concatenate()([fine, coarse]), 1024, 3)
