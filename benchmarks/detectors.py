"""The CT detectors side by side. Those that do not ship are exported untrained, which changes no size or time."""

import statistics
import time
from typing import TYPE_CHECKING

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils

from benchmarks.inputs import data_folder
from core.evaluation.labels import LabelledSet
from core.runtime.library import Library
from core.runtime.manifest import Task

if TYPE_CHECKING:
    from core.training.recipe import Recipe

REPEATS = 7
CONVOLUTIONS = (schema.BuiltinOperator.CONV_2D, schema.BuiltinOperator.DEPTHWISE_CONV_2D)


def counted(content: bytes) -> tuple[int, int]:
    """The parameters and multiply-adds of a file's convolutions."""
    model = flatbuffer_utils.convert_bytearray_to_object(bytearray(content))
    graph, parameters, multiply_adds = model.subgraphs[0], 0, 0
    for operator in graph.operators:
        if model.operatorCodes[operator.opcodeIndex].builtinCode in CONVOLUTIONS:
            weights, (_, height, width, channels) = (
                graph.tensors[i].shape for i in (operator.inputs[1], *operator.outputs)
            )
            parameters += int(np.prod(weights)) + int(channels)
            multiply_adds += int(np.prod(weights)) * int(height) * int(width)
    return parameters, multiply_adds


def milliseconds(content: bytes) -> float:
    interpreter, times = Interpreter(model_content=content, num_threads=1), []
    interpreter.allocate_tensors()
    for _ in range(REPEATS):
        start = time.perf_counter()
        interpreter.invoke()
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


def untrained(recipe: "Recipe") -> bytes:
    from core.training.export import export
    from core.training.fit import build

    example = recipe.pipeline.prepare(recipe.data.rows[0].scan()).picture.pixels
    return export(build(recipe, 0, "float32"), recipe.outputs, [example], ["int8"])["int8"]


def main() -> None:
    from core.training.train import RECIPES

    data, library = LabelledSet(data_folder(__doc__) / "ct" / "labels.csv"), Library()
    files = {
        name: (library.bundles[name].folder / "int8.tflite").read_bytes()
        if name in library.bundles
        else untrained(recipe(data))
        for name, recipe in RECIPES.items()
        if recipe.task in (Task.DETECT, Task.LOOK_AGAIN)
    }
    print("| Recipe | Parameters | Multiply-adds | int8 file | Time |\n|---|---|---|---|---|")
    for name, content in files.items():
        parameters, multiply_adds = counted(content)
        sizes = f"{parameters / 1e6:.1f} M | {multiply_adds / 1e9:.2f} G | {len(content) / 1e6:.1f} MB"
        print(f"| `{name}` | {sizes} | {milliseconds(content):,.0f} ms |")


if __name__ == "__main__":
    main()
