"""The convolution that every network here is made of."""

from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from ..terms import Array

Tensor = Any
# New layers learn this many times faster than pretrained ones.
NEW_LAYER_PACE = 4.0
CENTRE, SPREAD = 128.0, 64.0


class Conv(keras.layers.Layer):  # type: ignore[misc]
    """A convolution with a bias, and no batch normalisation: on a CPU that trains three times as fast.

    Pretrained statistics are folded into the kernel. The kernel is stored at unit size beside a fixed gain for
    each channel, so that one learning rate changes every channel by the same share, as it would under
    normalisation. Export folds the gain away.
    """

    def __init__(
        self,
        filters: int | Literal["depthwise"],
        size: int = 1,
        stride: int = 1,
        *,
        relu: bool = True,
        start_gain: float = 1.0,
        start_bias: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.depthwise = filters == "depthwise"
        self.filters, self.size, self.stride, self.relu = filters, size, stride, relu
        self.start_gain, self.start_bias = start_gain, start_bias

    def build(self, input_shape: tuple[int, ...]) -> None:
        inputs = input_shape[-1]
        shape = (self.size, self.size, inputs, 1 if self.depthwise else self.filters)
        channels = inputs if self.depthwise else self.filters
        fan_in = self.size**2 * (1 if self.depthwise else inputs)
        gain = self.start_gain * np.sqrt((2 if self.relu else 1) / fan_in) * NEW_LAYER_PACE
        constant = keras.initializers.Constant
        self.kernel = self.add_weight(shape, keras.initializers.RandomNormal(stddev=1 / NEW_LAYER_PACE), name="kernel")
        self.gain = self.add_weight((channels,), constant(gain), trainable=False, name="gain")
        self.bias = self.add_weight((channels,), constant(self.start_bias), name="bias")

    def load(self, kernel: Array, bias: Array) -> None:
        """Take a kernel in Keras's layout, with its batch normalisation folded in."""
        size = np.sqrt(np.square(kernel).mean(axis=(0, 1, 3) if self.depthwise else (0, 1, 2), keepdims=True)) + 1e-12
        self.kernel.assign(kernel / size)
        self.gain.assign(size.ravel())
        self.bias.assign(bias)

    def call(self, inputs: Tensor) -> Tensor:
        if self.depthwise:
            outputs = ops.depthwise_conv(inputs, self.kernel * self.gain[:, None], self.stride, "same")
        else:
            outputs = ops.conv(inputs, self.kernel * self.gain, self.stride, "same")
        # Unlike a plain sum, this fuses with the convolution and has a fast gradient.
        outputs = tf.nn.bias_add(outputs, self.bias)
        return ops.relu6(outputs) if self.relu else outputs


def plain(network: keras.Model) -> keras.Model:
    """With every gain folded into its kernel, which is the scale that published learning rates are meant for."""
    for layer in network.layers:
        if isinstance(layer, Conv):
            layer.kernel.assign(layer.kernel * (layer.gain[:, None] if layer.depthwise else layer.gain))
            layer.gain.assign(ops.ones_like(layer.gain))
    return network


def centred(pixels: Tensor) -> Tensor:
    return keras.layers.Rescaling(1 / SPREAD, -CENTRE / SPREAD)(pixels)


def separable(features: Tensor, filters: int, stride: int = 1, **options: Any) -> Tensor:
    return Conv(filters, **options)(Conv("depthwise", 3, stride)(features))


def doubled(features: Tensor) -> Tensor:
    """Twice the size. Bilinear, because XNNPACK has no nearest-neighbour resize."""
    return keras.layers.UpSampling2D(interpolation="bilinear")(features)


def merged(fine: Tensor, coarse: Tensor, filters: int) -> Tensor:
    """One step down a feature pyramid."""
    lateral = Conv(filters, relu=False, start_gain=0.3)(fine)
    return separable(keras.layers.Add()([lateral, doubled(coarse)]), filters)


def as_output(features: Tensor) -> Tensor:
    """Losses are taken in float32, whatever the network computes in."""
    return keras.layers.Identity(dtype="float32")(features)
