"""A test stand-in for the classic benchmark_model. It really runs the model, and has no GPU and no NNAPI."""

import sys
import time
from pathlib import Path

flags = dict(each.removeprefix("--").split("=", 1) for each in sys.argv[1:])
if flags.get("use_nnapi"):
    sys.exit("ERROR: Failed to apply NNAPI delegate.\nERROR: Benchmarking failed.")
if flags.get("use_gpu"):
    print("GPU acceleration is unsupported on this platform.")

import numpy as np  # noqa: E402
from ai_edge_litert.interpreter import Interpreter  # noqa: E402

began = time.perf_counter()
model = Interpreter(flags["graph"], num_threads=int(flags["num_threads"]))
model.allocate_tensors()
print("INFO: Explicitly applied XNNPACK delegate, and the model graph will be completely executed by the delegate.")
print(f"INFO: Initialized session in {(time.perf_counter() - began) * 1000:.3f}ms.", flush=True)
into = model.get_input_details()[0]
values = np.zeros(into["shape"], into["dtype"])
if "input_layer_value_files" in flags:
    name, _, path = flags["input_layer_value_files"].rpartition(":")
    assert name.replace("::", ":") == flags["input_layer"] == into["name"]
    values = np.fromfile(path, into["dtype"]).reshape([int(each) for each in flags["input_layer_shape"].split(",")])

for count in (1, int(flags["num_runs"])):
    times = []
    for _ in range(count):
        model.set_tensor(into["index"], values)
        began = time.perf_counter()
        model.invoke()
        times.append(round((time.perf_counter() - began) * 1e6))
    spread = f"first={times[0]} curr={times[-1]} min={min(times)} max={max(times)}"
    spread += f" avg={np.mean(times):g} std={np.std(times):.0f}"
    percentiles = "p5={:.0f} median={:.0f} p95={:.0f}".format(*np.percentile(times, (5, 50, 95)))
    print(f"INFO: count={count} {spread if count > 1 else f'curr={times[0]}'} {percentiles}")

if "output_filepath" in flags:
    outputs = [model.get_tensor(each["index"]) for each in model.get_output_details()]
    if Path("/data/local/tmp/stand-in/wrong").exists():
        outputs = [np.full_like(each, -9) for each in outputs]
    Path(flags["output_filepath"]).write_bytes(b"".join(each.tobytes() for each in outputs))
if flags.get("enable_op_profiling"):
    print("INFO: Operator-wise Profiling Info for Regular Benchmark Runs:\n\t[node type]\t[first]\t[avg ms]\t[Name]")
    print(f"\tTfLiteXNNPackDelegate\t{times[0] / 1000:.3f}\t{np.mean(times) / 1000:.3f}\t[whole graph]")
