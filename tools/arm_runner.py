"""Runs on ARM64 with NumPy and LiteRT alone. For each path and input on standard input, it writes the outputs."""

import sys
from functools import lru_cache

import numpy as np
from ai_edge_litert.interpreter import Interpreter


@lru_cache(maxsize=2)
def loaded(path: str) -> Interpreter:
    interpreter = Interpreter(path, num_threads=1)
    interpreter.allocate_tensors()
    return interpreter


while line := sys.stdin.buffer.readline():
    model = loaded(line.decode().strip())
    into = model.get_input_details()[0]
    pixels = np.frombuffer(sys.stdin.buffer.read(int(np.prod(into["shape"]))), np.uint8)
    model.set_tensor(into["index"], pixels.reshape(into["shape"]))
    model.invoke()
    outputs = b"".join(model.get_tensor(each["index"]).tobytes() for each in model.get_output_details())
    sys.stdout.buffer.write(b"%d\n%b" % (len(outputs), outputs))
    sys.stdout.buffer.flush()
