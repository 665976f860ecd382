"""A Keras network to TFLite files that take uint8 pixels and run wholly under XNNPACK."""

import contextlib
import io
import tempfile
from collections.abc import Iterator, Sequence

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from ..runtime.model import INPUT
from ..terms import Array


def export(
    network: keras.Model, outputs: Sequence[str], examples: Sequence[Array], variants: Sequence[str]
) -> dict[str, bytes]:
    """Each variant's bytes. `examples` are model inputs, from which int8 takes its ranges."""
    shape = (1, *np.atleast_3d(examples[0]).shape)

    def serve(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        results = network(pixels)
        return {name: results[name] for name in outputs}

    def representative() -> Iterator[list[Array]]:
        for example in examples:
            pixels = np.atleast_3d(example)[None].astype(np.float32)
            # With both ends present the input's scale is exactly 1, so quantising it changes no pixel.
            pixels[0, 0, :2, 0] = 0, 255
            yield [pixels]

    files = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        archive = keras.export.ExportArchive()
        archive.track(network)
        archive.add_endpoint("serving_default", serve, [tf.TensorSpec(shape, tf.float32, name=INPUT)])
        archive.write_out(folder)
        for variant in variants:
            converter = tf.lite.TFLiteConverter.from_saved_model(folder)
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            if variant == "int8":
                converter.representative_dataset = representative
                converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            else:
                converter.target_spec.supported_types = [tf.float16]
            model = flatbuffer_utils.convert_bytearray_to_object(converter.convert())
            _take_bytes(model)
            files[variant] = bytes(flatbuffer_utils.convert_object_to_bytearray(model))
    return files


def _take_bytes(model: schema.ModelT) -> None:
    """Put a uint8 input before the float one. XNNPACK runs neither of the converter's own ways to do that."""
    graph = model.subgraphs[0]
    floats = int(graph.inputs[0])
    pixels = schema.TensorT()
    pixels.name, pixels.shape, pixels.type = INPUT.encode(), graph.tensors[floats].shape, schema.TensorType.UINT8
    pixels.quantization = schema.QuantizationParametersT()
    pixels.quantization.scale, pixels.quantization.zeroPoint = [1.0], [0]
    graph.tensors.append(pixels)
    graph.inputs = [len(graph.tensors) - 1]
    model.signatureDefs[0].inputs[0].tensorIndex = graph.inputs[0]

    code = schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.DEQUANTIZE
    model.operatorCodes.append(code)
    operator = schema.OperatorT()
    operator.opcodeIndex, operator.inputs, operator.outputs = len(model.operatorCodes) - 1, graph.inputs, [floats]
    graph.operators.insert(0, operator)
