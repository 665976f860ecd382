"""A model's card, written from its manifest and its recipe."""

from collections.abc import Mapping
from inspect import cleandoc

from ..runtime.manifest import Figure, Manifest
from ..settings import RESEARCH_USE
from .recipe import Recipe, Schedule


def card(manifest: Manifest, recipe: Recipe, schedule: Schedule, sizes: Mapping[str, int]) -> str:
    rows: dict[tuple[str, str, str], dict[str, Figure]] = {}
    for figure in sorted(manifest.figures, key=lambda figure: figure.split):
        rows.setdefault((figure.split, figure.name, figure.images), {})[figure.variant] = figure
    steps = " → ".join(step.title.lower() for step in (manifest.pipeline.decode, *manifest.pipeline.steps))
    rounds = " + ".join(f"{steps:,}" for steps in schedule.rounds)
    lines = [
        f"# {manifest.title}",
        "",
        RESEARCH_USE,
        "",
        "## Method",
        "",
        cleandoc(recipe.method),
        "",
        f"Steps: {steps}. Their parameters and the thresholds are in `manifest.json`.",
        "",
        f"Made by `triscope train {recipe.name}`: {rounds} steps of {schedule.batch} images, "
        f"AdamW at {schedule.rate:g} with a cosine decay, averaged weights, seed {schedule.seed}.",
        "",
        "## Measured",
        "",
        "Every figure is measured on the exported file. Thresholds and the default variant were chosen on `val`, so",
        "only `test` is unseen. Brackets hold a 95% interval from resampling patients, where there are ten or more.",
        "",
        f"| Split | Figure | Images | {' | '.join(manifest.variants)} |",
        "|---" * (3 + len(manifest.variants)) + "|",
        *(
            f"| {' | '.join(key)} | {' | '.join(_cell(row[name]) for name in manifest.variants)} |"
            for key, row in rows.items()
            if any(figure.n for figure in row.values())
        ),
        "",
        "## Files",
        "",
        "| Variant | Size | SHA-256 |",
        "|---|---|---|",
        *(f"| {name} | {sizes[name] / 1e6:.1f} MB | `{each.sha256}` |" for name, each in manifest.variants.items()),
        "",
        f"The default is {manifest.default_variant}.",
        "",
        "## Limits",
        "",
        *(f"- {limit}" for limit in recipe.limits),
        "",
        "## Sources",
        "",
        *(f"- `{source.name}`: {source.credit}" for source in manifest.sources),
    ]
    return "\n".join(lines) + "\n"


def _cell(figure: Figure) -> str:
    if figure.value is None:
        return f"undefined, n = {figure.n}"
    interval = "" if figure.low is None else f" [{figure.low:.3f}, {figure.high:.3f}]"
    return f"{figure.value:.3f}{interval}, n = {figure.n}"
