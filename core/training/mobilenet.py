"""MobileNetV2 (Sandler et al. 2018), starting from timm's ImageNet weights."""

import keras
import numpy as np

from ..terms import Array
from .layers import Conv, Tensor

WEIGHTS = "timm/mobilenetv2_100.ra_in1k"
# Expansion, channels, blocks and first stride of each stage.
STAGES = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406]) * 255
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225]) * 255
CENTRE, SPREAD = 128.0, 64.0


def mobilenet_v2(pixels: Tensor, *, frozen_stages: int, stages: int = 7, head: bool = False) -> list[Tensor]:
    """The output of each stage, for grey or RGB pixels from 0 to 255. Their strides: 2, 4, 8, 16, 16, 32, 32.

    `head` adds the last, 1,280-channel convolution.
    """
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download(WEIGHTS, "model.safetensors"))

    def convolve(features: Tensor, conv: str, norm: str, stage: int, stride: int = 1, relu: bool = True) -> Tensor:
        kernel, bias = _folded(weights, conv, norm)
        depthwise = conv.endswith("_dw")
        if conv == "conv_stem":
            kernel, bias = _for_centred_pixels(kernel, bias, features.shape[-1])
        layer = Conv("depthwise" if depthwise else len(bias), len(kernel), stride, relu=relu)
        outputs = layer(features)
        layer.load(kernel.swapaxes(2, 3) if depthwise else kernel, bias)
        layer.trainable = stage >= frozen_stages
        return outputs

    features = keras.layers.Rescaling(1 / SPREAD, -CENTRE / SPREAD)(pixels)
    features = convolve(features, "conv_stem", "bn1", 0, stride=2)
    outputs = []
    for stage, (expansion, _, blocks, stride) in enumerate(STAGES[:stages]):
        names = ("conv_pw", "conv_dw", "conv_pwl") if expansion > 1 else ("conv_dw", "conv_pw")
        for block in range(blocks):
            inner, prefix = features, f"blocks.{stage}.{block}"
            for number, name in enumerate(names, 1):
                step = stride if block == 0 and name == "conv_dw" else 1
                inner = convolve(inner, f"{prefix}.{name}", f"{prefix}.bn{number}", stage, step, number < len(names))
            features = keras.layers.Add()([features, inner]) if block else inner
        outputs.append(features)
    return [*outputs, convolve(features, "conv_head", "bn2", stages)] if head else outputs


def _folded(weights: dict[str, Array], conv: str, norm: str) -> tuple[Array, Array]:
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * scale
    return kernel, weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale


def _for_centred_pixels(kernel: Array, bias: Array, channels: int) -> tuple[Array, Array]:
    """Fold ImageNet's mean and deviation into the stem. A grey pixel stands for all three channels."""
    kernel = kernel / IMAGENET_DEVIATION[:, None]
    bias = bias + (kernel * (CENTRE - IMAGENET_MEAN)[:, None]).sum(axis=(0, 1, 2))
    return (kernel if channels == 3 else kernel.sum(axis=2, keepdims=True)) * SPREAD, bias
