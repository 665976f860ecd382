"""A model's card, written from its manifest and its recipe."""

from collections.abc import Mapping
from inspect import cleandoc

from ..runtime.manifest import Figure, Manifest
from ..runtime.model import Model
from ..settings import RESEARCH_USE
from .recipe import Recipe
from .schedule import Schedule

QUOTED = "As the method's source reports them, on its own data. They were not measured here."


def card(
    manifest: Manifest, recipe: Recipe, schedule: Schedule, sizes: Mapping[str, int], start: Model | None = None
) -> str:
    rows: dict[tuple[str, str, str], dict[str, Figure]] = {}
    for figure in sorted(manifest.figures, key=lambda figure: figure.split):
        rows.setdefault((figure.split, figure.name, figure.images), {})[figure.variant] = figure
    steps = " → ".join(step.title.lower() for step in (manifest.pipeline.decode, *manifest.pipeline.steps))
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
        f"Made by `triscope train {recipe.name}{' --fine-tune' * bool(start)}`: {schedule}.",
        *([f"It started from the weights of {start.name}, SHA-256 `{start.sha256}`."] if start else []),
        "",
        "## Measured",
        "",
        "Every figure is measured on the exported file. Thresholds and the default variant were chosen on `val`, so",
        "only `test` is unseen. Brackets hold a 95% interval from resampling patients, where there are ten or more.",
        "",
        f"| Split | Figure | Images | {' | '.join(manifest.variants)} |",
        "|---" * (3 + len(manifest.variants)) + "|",
        *(
            f"| {' | '.join(key)} | {' | '.join(_cell(row.get(name)) for name in manifest.variants)} |"
            for key, row in rows.items()
            if any(figure.n for figure in row.values())
        ),
        "",
        *(["## Quoted", "", QUOTED, "", *(f"- {each}" for each in recipe.quoted), ""] if recipe.quoted else []),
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


def _cell(figure: Figure | None) -> str:
    if figure is None:
        return "not measured"
    if figure.value is None:
        return f"undefined, n = {figure.n}"
    interval = "" if figure.low is None else f" [{figure.low:.3f}, {figure.high:.3f}]"
    return f"{figure.value:.3f}{interval}, n = {figure.n}"
