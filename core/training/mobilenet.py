"""MobileNetV2 (Sandler et al. 2018), starting from timm's ImageNet weights, and MobileNetV1 (Howard et al. 2017)."""

import keras
import numpy as np

from ..terms import Array
from .layers import CENTRE, SPREAD, Conv, Tensor, centred

WEIGHTS = "timm/mobilenetv2_100.ra_in1k"
# Expansion, channels, blocks and first stride of each stage.
STAGES = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))
# Channels and stride of each separable block.
V1_BLOCKS = ((64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1))
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406]) * 255
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225]) * 255


def mobilenet_v2(
    pixels: Tensor, *, frozen_blocks: int, stages: int = 7, head: bool = False, width: float = 1.0
) -> list[Tensor]:
    """The output of each stage, for grey or RGB pixels from 0 to 255. Their strides: 2, 4, 8, 16, 16, 32, 32.

    The stem is frozen with the first block. `head` adds the last, 1,280-channel convolution.
    """
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights, random = load_file(hf_hub_download(WEIGHTS, "model.safetensors")), np.random.default_rng(0)
    number = 0

    def convolve(
        features: Tensor, conv: str, norm: str, filters: int | None, stride: int = 1, **options: bool
    ) -> Tensor:
        """Depthwise without `filters`."""
        kernel, bias = _folded(weights, conv, norm)
        if conv == "conv_stem":
            kernel, bias = _for_centred_pixels(kernel, bias, features.shape[-1])
        copies = np.arange(filters or features.shape[-1]) % len(bias)
        kernel, bias = kernel[..., copies], bias[copies]
        layer = Conv(filters or "depthwise", len(kernel), stride, **options)
        outputs = layer(features)
        layer.load(_shared_out(random, kernel, features.shape[-1]) if filters else kernel.swapaxes(2, 3), bias)
        layer.trainable = number >= frozen_blocks
        return outputs

    def wide(channels: int) -> int:
        return round(channels * width / 8) * 8

    features = convolve(centred(pixels), "conv_stem", "bn1", wide(32), stride=2)
    outputs = []
    for stage, (expansion, channels, blocks, stride) in enumerate(STAGES[:stages]):
        for block in range(blocks):
            layers = [("conv_pw", expansion * features.shape[-1]), ("conv_dw", None), ("conv_pwl", wide(channels))]
            layers = layers if expansion > 1 else [("conv_dw", None), ("conv_pw", wide(channels))]
            inner, prefix = features, f"blocks.{stage}.{block}"
            for place, (name, filters) in enumerate(layers, 1):
                step = 1 if block or filters else stride
                inner = convolve(
                    inner, f"{prefix}.{name}", f"{prefix}.bn{place}", filters, step, relu=place < len(layers)
                )
            features = keras.layers.Add()([features, inner]) if block else inner
            number += 1
        outputs.append(features)
    return [*outputs, convolve(features, "conv_head", "bn2", wide(1280))] if head else outputs


def mobilenet_v1(pixels: Tensor) -> list[Tensor]:
    """The output of each of the 13 blocks, from random weights."""
    outputs = [Conv(32, 3, 2)(centred(pixels))]
    for filters, stride in V1_BLOCKS:
        depthwise = Conv("depthwise", 3, stride)
        outputs.append(Conv(filters)(depthwise(outputs[-1])))
        # Each starts near a plain copy. With no normalisation, 13 random ones in a row would let nothing through.
        kernel = depthwise.kernel.numpy() * 0.4
        kernel[1, 1] += 1
        depthwise.load(kernel, depthwise.bias.numpy())
    return outputs[1:]


def _shared_out(random: np.random.Generator, kernel: Array, inputs: int) -> Array:
    """Split each input's weights among its copies, so that a widened network computes the same (Chen et al. 2016).

    The shares are unequal, or the copies would never come to differ.
    """
    originals = np.arange(inputs) % kernel.shape[2]
    shares = random.uniform(0.2, 1, (inputs, kernel.shape[3]))
    totals = np.zeros(kernel.shape[2:])
    np.add.at(totals, originals, shares)
    return np.asarray(kernel[:, :, originals] * shares / totals[originals])


def _folded(weights: dict[str, Array], conv: str, norm: str) -> tuple[Array, Array]:
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * scale
    return kernel, weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale


def _for_centred_pixels(kernel: Array, bias: Array, channels: int) -> tuple[Array, Array]:
    """Fold ImageNet's mean and deviation into the stem. A grey pixel stands for all three channels."""
    kernel = kernel / IMAGENET_DEVIATION[:, None]
    bias = bias + (kernel * (CENTRE - IMAGENET_MEAN)[:, None]).sum(axis=(0, 1, 2))
    return (kernel if channels == 3 else kernel.sum(axis=2, keepdims=True)) * SPREAD, bias
