"""The training loop. Each batch depends only on the seed and its number, so a resumed run equals an unbroken one."""

import json
import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import keras
import numpy as np
import tensorflow as tf

from ..errors import TriscopeError
from ..runtime.manifest import Loss
from ..runtime.model import Model
from . import HAS_BFLOAT16
from .fine_tune import take_weights
from .layers import Tensor
from .recipe import Example, Recipe
from .schedule import OPTIMISERS, Schedule

CHECKPOINT_EVERY = 100
CURVE_EVERY = 20
"""Before the first checkpoint, where the loss falls fastest."""


def fit(
    recipe: Recipe,
    schedule: Schedule,
    checkpoint: Path,
    on_step: Callable[[int, float], None],
    start: Model | None = None,
) -> None:
    """Train up to the schedule's last step, going on from the checkpoint if there is one, and else from `start`."""
    model = build(recipe, schedule.seed, "mixed_bfloat16" if HAS_BFLOAT16 else "float32")
    if start and not checkpoint.exists():
        exact = build(recipe, schedule.seed, "float32")
        take_weights(exact, start, recipe.sample(np.random.default_rng(0))[0])
        model.set_weights(exact.get_weights())
    optimizers = [OPTIMISERS[name](schedule.rate, global_clipnorm=2.0) for name in schedule.optimisers]
    for optimizer in optimizers:
        optimizer.build(model.trainable_variables)
    weights = _weights(model)
    kept = [tf.Variable(variable.value, trainable=False) for variable in weights]
    least_loss, stale = tf.Variable(math.inf), tf.Variable(0)
    state = {
        "weights": model.variables,
        "optimizer": [variable for optimizer in optimizers for variable in optimizer.variables],
        "average": kept,
        "stopping": [least_loss, stale] * bool(schedule.patience),
    }
    run = [recipe.name, recipe.data.sha256, schedule.batch, schedule.rate, schedule.seed]
    run += [start.sha256] if start else []
    run += [*(name for name in schedule.optimisers if name != "AdamW"), *schedule.rounds]
    done = _restore(checkpoint, state, run) if checkpoint.exists() else 0
    if done == schedule.steps:
        return
    losses, recent, held_out = curves(checkpoint) if done else [], [], [_stacked([each]) for each in recipe.held_out()]

    def keep(share: Tensor) -> None:
        for average, variable in zip(kept, weights, strict=True):
            average.assign_add((variable.value - average) * share)

    @tf.function  # type: ignore[untyped-decorator]
    def learn(which: int, pixels: Tensor, targets: dict[str, Tensor], share: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            loss = recipe.loss(model(tf.cast(pixels, tf.float32), training=True), targets)
        optimizers[which].apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        keep(share)
        return loss

    @tf.function  # type: ignore[untyped-decorator]
    def outputs_for(pixels: Tensor) -> Tensor:
        return model(tf.cast(pixels, tf.float32))

    def has_stalled(loss: float, patience: int) -> bool:
        stale.assign(0 if loss < least_loss else stale + 1)
        if stale == 0:
            least_loss.assign(loss)
            keep(1.0)
        return bool(stale >= patience)

    def batch(step: int) -> Example:
        random = np.random.default_rng([schedule.seed, step])
        sample = recipe.sample if step < schedule.rounds[0] else recipe.later_sample
        return _stacked(sample(random) for _ in range(schedule.batch))

    with ThreadPoolExecutor(1) as loader:
        coming = loader.submit(batch, done)
        for step in range(done, schedule.steps):
            pixels, targets = coming.result()
            coming = loader.submit(batch, step + 1)
            which = min(schedule.round_at(step)[0], len(optimizers) - 1)
            optimizers[which].learning_rate.assign(schedule.rate_at(step))
            # Without early stopping, the shipped weights are an average over about the last tenth of the steps.
            loss = float(learn(which, pixels, targets, tf.constant(0.0 if schedule.patience else 10 / (step + 10))))
            if not math.isfinite(loss):
                raise TriscopeError(f"Training diverged at step {step + 1}.")
            done = step + 1
            recent.append(loss)
            saving = done % CHECKPOINT_EVERY == 0 or done == schedule.steps
            if saving or (done % CURVE_EVERY == 0 and done < CHECKPOINT_EVERY):
                unseen = (
                    fmean(float(recipe.loss(outputs_for(each[0]), each[1])) for each in held_out) if held_out else None
                )
                losses.append(Loss(step=done, training=round(fmean(recent), 4), validation=unseen and round(unseen, 4)))
                recent.clear()
                if saving:
                    watched = losses[-1].training if unseen is None else unseen
                    done = schedule.steps if schedule.patience and has_stalled(watched, schedule.patience) else done
                    _save(checkpoint, state, run, done, losses)
            on_step(done, loss)
            if done == schedule.steps:
                return


def build(recipe: Recipe, seed: int, precision: str) -> keras.Model:
    keras.utils.set_random_seed(seed)
    keras.config.set_dtype_policy(precision)
    try:
        return recipe.network()
    finally:
        keras.config.set_dtype_policy("float32")


def trained(recipe: Recipe, checkpoint: Path) -> keras.Model:
    """The network in float32, with the weights that the checkpoint keeps for shipping."""
    model = build(recipe, 0, "float32")
    with np.load(checkpoint) as saved:
        for index, variable in enumerate(_weights(model)):
            variable.assign(saved[f"average_{index}"])
    return model


def curves(checkpoint: Path) -> list[Loss]:
    with np.load(checkpoint) as saved:
        return [Loss(**each) for each in json.loads(str(saved.get("losses", "[]")))]


def _weights(model: keras.Model) -> list[Tensor]:
    """Without the seeds of dropout."""
    return [variable for variable in model.variables if variable.dtype == "float32"]


def _stacked(examples: Iterable[Example]) -> Example:
    pixels, targets = zip(*examples, strict=True)
    stacked = {name: np.stack([each[name] for each in targets]).astype(np.float32) for name in targets[0]}
    return np.stack([np.atleast_3d(each) for each in pixels]), stacked


def _save(checkpoint: Path, state: dict[str, list[Tensor]], run: list[object], step: int, losses: list[Loss]) -> None:
    arrays = {f"{name}_{index}": each.numpy() for name, group in state.items() for index, each in enumerate(group)}
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    unfinished = checkpoint.with_suffix(".partial.npz")
    np.savez(
        unfinished, run=json.dumps(run), step=step, losses=json.dumps([each.model_dump() for each in losses]), **arrays
    )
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
