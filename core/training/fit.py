"""The training loop. Each batch depends only on the seed and its number, so a resumed run equals an unbroken one."""

import json
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from ..errors import TriscopeError
from ..terms import Array
from .layers import Tensor
from .recipe import Recipe, Schedule

CHECKPOINT_EVERY = 100


def fit(recipe: Recipe, schedule: Schedule, checkpoint: Path, on_step: Callable[[int, float], None]) -> None:
    """Train up to the schedule's last step, going on from the checkpoint if there is one."""
    model = build(recipe, schedule.seed, "mixed_bfloat16" if _has_bfloat16() else "float32")
    optimizer = keras.optimizers.AdamW(schedule.rate, weight_decay=0.01, beta_2=0.99, global_clipnorm=2.0)
    optimizer.build(model.trainable_variables)
    averages = [tf.Variable(variable.value, trainable=False) for variable in model.variables]
    state = {"weights": model.variables, "optimizer": optimizer.variables, "average": averages}
    run = [recipe.name, recipe.data.sha256, schedule.batch, schedule.rate, schedule.seed, *schedule.rounds]
    done = _restore(checkpoint, state, run) if checkpoint.exists() else 0
    if done == schedule.steps:
        return

    @tf.function  # type: ignore[untyped-decorator]
    def learn(pixels: Tensor, targets: dict[str, Tensor], momentum: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            loss = recipe.loss(model(tf.cast(pixels, tf.float32)), targets)
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        for average, variable in zip(averages, model.variables, strict=True):
            average.assign_add((variable.value - average) * (1 - momentum))
        return loss

    def batch(step: int) -> tuple[Array, dict[str, Array]]:
        random = np.random.default_rng([schedule.seed, step])
        sample = recipe.sample if step < schedule.rounds[0] else recipe.later_sample
        pixels, targets = zip(*(sample(random) for _ in range(schedule.batch)), strict=True)
        stacked = {name: np.stack([each[name] for each in targets]).astype(np.float32) for name in targets[0]}
        return np.stack([np.atleast_3d(each) for each in pixels]), stacked

    with ThreadPoolExecutor(1) as loader:
        coming = loader.submit(batch, done)
        for step in range(done, schedule.steps):
            pixels, targets = coming.result()
            coming = loader.submit(batch, step + 1)
            optimizer.learning_rate.assign(schedule.rate_at(step))
            # The shipped weights are an average over about the last tenth of the steps so far.
            loss = float(learn(pixels, targets, tf.constant(step / (step + 10.0))))
            if not math.isfinite(loss):
                raise TriscopeError(f"Training diverged at step {step + 1}.")
            if (step + 1) % CHECKPOINT_EVERY == 0 or step + 1 == schedule.steps:
                _save(checkpoint, state, run, step + 1)
            on_step(step + 1, loss)


def build(recipe: Recipe, seed: int, precision: str) -> keras.Model:
    keras.utils.set_random_seed(seed)
    keras.config.set_dtype_policy(precision)
    try:
        return recipe.network()
    finally:
        keras.config.set_dtype_policy("float32")


def trained(recipe: Recipe, checkpoint: Path) -> keras.Model:
    """The network in float32, with the checkpoint's averaged weights."""
    model = build(recipe, 0, "float32")
    with np.load(checkpoint) as saved:
        for index, variable in enumerate(model.variables):
            variable.assign(saved[f"average_{index}"])
    return model


def _has_bfloat16() -> bool:
    """Without these instructions bfloat16 is far slower than float32."""
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and "avx512_bf16" in cpu.read_text()


def _save(checkpoint: Path, state: dict[str, list[Tensor]], run: list[object], step: int) -> None:
    arrays = {f"{name}_{index}": each.numpy() for name, group in state.items() for index, each in enumerate(group)}
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    unfinished = checkpoint.with_suffix(".partial.npz")
    np.savez(unfinished, run=json.dumps(run), step=step, **arrays)
    unfinished.replace(checkpoint)


def _restore(checkpoint: Path, state: dict[str, list[Tensor]], run: list[object]) -> int:
    with np.load(checkpoint) as saved:
        earlier = json.loads(str(saved["run"]))
        if earlier != run[: len(earlier)]:
            raise TriscopeError(
                f"{checkpoint} is from a run with other data or settings. Delete it, or choose another --id."
            )
        for name, group in state.items():
            for index, variable in enumerate(group):
                variable.assign(saved[f"{name}_{index}"])
        return int(saved["step"])
