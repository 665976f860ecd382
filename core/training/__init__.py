"""Architectures, recipes and export: the only package that imports TensorFlow."""

import os
from pathlib import Path

_CPU = Path("/proc/cpuinfo")
HAS_BFLOAT16 = _CPU.exists() and "avx512_bf16" in _CPU.read_text()
"""Without these instructions bfloat16 is far slower than float32."""

# TensorFlow reads these when it is imported. bfloat16 is fifty times slower without oneDNN, and on processors that lack
# it, some of oneDNN's float32 convolutions are two hundred times slower than TensorFlow's own.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(HAS_BFLOAT16)))
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
