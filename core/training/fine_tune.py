"""Starting from a shipped model: its float16 file holds the weights of its recipe's network."""

import re
from typing import Any

import keras
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from ..errors import TriscopeError
from ..runtime.model import Model
from ..terms import Array
from .layers import Conv

VARIANT = "float16"
OPERATORS = schema.BuiltinOperator
TOLERANCE = 0.03


def take_weights(network: keras.Model, model: Model, pixels: Array) -> None:
    """`pixels` are one input, on which the two must then agree."""
    file = flatbuffer_utils.read_model(str(model.path))
    graph, codes = file.subgraphs[0], [each.builtinCode for each in file.operatorCodes]
    halves = {
        int(each.outputs[0]): int(each.inputs[0])
        for each in graph.operators
        if codes[each.opcodeIndex] == OPERATORS.DEQUANTIZE
    }

    def constant(index: int) -> Array:
        tensor = graph.tensors[halves.get(int(index), int(index))]
        kind = np.float16 if tensor.type == schema.TensorType.FLOAT16 else np.float32
        return np.frombuffer(bytes(file.buffers[tensor.buffer].data), kind).reshape(tensor.shape).astype(np.float32)

    def number(name: str) -> int | None:
        """Keras numbers its layers as they are made, and the converter keeps their names."""
        found = re.search(r"/conv_?(\d*)(?:_\d+)?/", name)
        return found and int(found[1] or 0)

    layers = {number(f"/{layer.name}/"): layer for layer in network.layers if isinstance(layer, Conv)}
    operators: list[tuple[int | None, Any]] = [
        (number(graph.tensors[each.outputs[0]].name.decode()), each)
        for each in graph.operators
        if codes[each.opcodeIndex] in (OPERATORS.CONV_2D, OPERATORS.DEPTHWISE_CONV_2D)
    ]
    shift = min(each or 0 for each in layers) - min(each for each, _ in operators if each is not None)
    # A convolution that writes an output has lost its name, and is known by its shape once the others are taken.
    for place, operator in sorted(operators, key=lambda each: each[0] is None):
        kernel = constant(operator.inputs[1]).transpose(1, 2, 3, 0)
        fitting = [key for key, layer in layers.items() if tuple(layer.kernel.shape) == kernel.shape]
        fitting = fitting if place is None else [key for key in fitting if key == place + shift]
        if len(fitting) == 1:
            layers.pop(fitting[0]).load(kernel, constant(operator.inputs[2]))
    expected, given = model.infer(pixels), network(np.atleast_3d(pixels)[None].astype(np.float32))
    for name, values in expected.items():
        if np.linalg.norm(values - np.asarray(given[name][0], np.float32)) > TOLERANCE * (np.linalg.norm(values) + 1):
            raise TriscopeError(f"{model.name} does not hold the weights of this recipe's network ({name} differs).")
