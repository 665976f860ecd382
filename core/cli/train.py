"""`triscope train`."""

import re
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ..errors import TriscopeError, UsageError
from ..settings import SHIPPED_MODELS, home
from .output import progress_bar, show, tell

FINE_TUNING_STEPS, FINE_TUNING_PACE = 300, 0.25


def train(
    recipe: Annotated[str, typer.Argument(help="Such as fundus-mobilenetv2, ct-ssdlite or ultrasound-unet.")],
    data: Annotated[Path, typer.Option(metavar="LABELS.csv", help="The labelled set.", exists=True, dir_okay=False)],
    model_id: Annotated[str | None, typer.Option("--id", help="The new model's id. Default: RECIPE-local.")] = None,
    steps: Annotated[list[int] | None, typer.Option(min=1, help="Once for each round. Default: the recipe's.")] = None,
    fine_tune: Annotated[bool, typer.Option("--fine-tune", help="Start from the shipped model's weights.")] = False,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    optimiser: Annotated[str | None, typer.Option(help="Such as Adam or SGD. Default: the recipe's.")] = None,
    leave_out: Annotated[str | None, typer.Option(metavar="SOURCE", help="Learn nothing from this source.")] = None,
    score_test: Annotated[bool, typer.Option("--score-test", help="Score the test split too. Do it once.")] = False,
    ship: Annotated[bool, typer.Option("--ship", help="In a checkout: replace the bundle in models/.")] = False,
) -> None:
    """Train, export and register a model. Run the same command again to resume."""
    from ..evaluation.labels import LabelledSet
    from ..runtime.library import Library
    from ..runtime.manifest import NAME

    model_id = model_id or (
        f"{recipe}-without-{leave_out.lower()}" if leave_out else recipe if ship else f"{recipe}-local"
    )
    if not re.fullmatch(NAME, model_id):
        raise UsageError(f"{model_id!r} cannot be an id. Use up to 64 lower-case letters, digits, dots and dashes.")
    folder, checkpoint = (
        (SHIPPED_MODELS if ship else home() / "models") / model_id,
        home() / "training" / f"{model_id}.npz",
    )
    # A checkpoint shows that the bundle is this run's own.
    if not ship and ((SHIPPED_MODELS / model_id).exists() or (folder.exists() and not checkpoint.exists())):
        raise UsageError(f"There is already a model {model_id}. Choose another --id.")
    labelled = LabelledSet(data)
    labelled = labelled.without(leave_out) if leave_out else labelled
    labelled.check_splits()
    if find_spec("tensorflow") is None:
        raise TriscopeError('Training needs TensorFlow. In the checkout, run: pip install ".[train]"')
    from ..training import train as training
    from ..training.fine_tune import VARIANT
    from ..training.schedule import OPTIMISERS

    if recipe not in training.RECIPES:
        raise UsageError(f"There is no recipe {recipe!r}. There are: {', '.join(training.RECIPES)}.")
    chosen = training.RECIPES[recipe](labelled)
    schedule = replace(chosen.schedule, rounds=tuple(steps or chosen.schedule.rounds), seed=seed)
    start = None
    if fine_tune:
        shipped = Library(SHIPPED_MODELS)
        tunable = [
            name
            for name, each in shipped.bundles.items()
            if each.manifest.modality and VARIANT in each.manifest.variants
        ]
        if recipe not in tunable:
            raise UsageError(f"{recipe} cannot be fine-tuned. These can: {', '.join(tunable)}.")
        start = shipped.model(f"{recipe}:{VARIANT}")
        schedule = replace(schedule, rounds=tuple(steps or [FINE_TUNING_STEPS]), rate=schedule.rate * FINE_TUNING_PACE)
    if optimiser:
        names = {name.lower(): name for name in OPTIMISERS}
        if optimiser.lower() not in names:
            raise UsageError(f"There is no optimiser {optimiser!r}. There are: {', '.join(OPTIMISERS)}.")
        schedule = replace(schedule, optimisers=(names[optimiser.lower()],))
    job = training.Job(chosen, schedule, checkpoint, folder, ("val", "test") if score_test else ("val",), ship, start)

    with progress_bar() as bar:
        task = bar.add_task("Training", total=schedule.steps)

        def on_step(step: int, loss: float) -> None:
            bar.update(task, completed=step, description="Exporting" if step == schedule.steps else f"Loss {loss:.3f}")
            if step % 100 == 0 and not sys.stderr.isatty():
                tell(f"Step {step} of {schedule.steps}: loss {loss:.3f}")

        manifest = training.train(job, on_step)
    show(f"{manifest.id} is ready. Its figures are in {folder / 'CARD.md'}")
