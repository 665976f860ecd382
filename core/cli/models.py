"""`triscope models`."""

from pathlib import Path
from typing import Annotated

import typer

from ..terms import Modality
from .output import AsJson, show, show_json, tell, write_file

models = typer.Typer(help="List the models that --model can name, import or export one, or choose the default.")


@models.callback(invoke_without_command=True)
def listing(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand:
        return
    from ..runtime.library import Library

    library = Library()
    for problem in library.problems:
        tell(problem)
    entries = []
    for bundle in library.choices():
        manifest = bundle.manifest
        default = bundle is library.choices(manifest.modality)[0]
        variant = library.names(manifest.modality)[0].partition(":")[2] if default else manifest.default_variant
        entries.append(
            {
                "id": manifest.id,
                "title": manifest.title,
                "modality": manifest.modality,
                "default": default,
                "default_variant": variant,
                "variants": {
                    name: {"files": [str(bundle.folder / each.file)], "sha256": each.sha256}
                    for name, each in manifest.variants.items()
                },
                "card": str(bundle.folder / "CARD.md"),
            }
        )
        if not as_json:
            variants = ", ".join(name + " (default)" * (name == variant) for name in manifest.variants)
            show(f"{manifest.id}{f' (default for {manifest.modality})' * default}\n  {manifest.title}\n  {variants}")
    if as_json:
        show_json(entries)


@models.command()
def add(
    file: Annotated[Path, typer.Argument(help="A .tflite file.", exists=True, dir_okay=False)],
    model_id: Annotated[str, typer.Option("--id", help="The name that --model will take.")],
    modality: Annotated[Modality, typer.Option(case_sensitive=False)],
    labels: Annotated[str, typer.Option(help="With commas between them, in the order of the file's outputs.")],
    scaling: Annotated[
        str, typer.Option(metavar="0..255|0..1|-1..1|imagenet", help="The input that the file expects.")
    ],
    kind: Annotated[str, typer.Option(metavar="classifier|detector|segmenter")] = "classifier",
    step: Annotated[list[str] | None, typer.Option(help="Such as find_field. Give it once for each step.")] = None,
    keep_proportions: Annotated[bool, typer.Option("--keep-proportions", help="Pad, and do not stretch.")] = False,
    bgr: Annotated[bool, typer.Option("--bgr", help="The file expects blue first.")] = False,
    box_order: Annotated[str | None, typer.Option(metavar="xyxy|yxyx|cxcywh", help="For a detector.")] = None,
    threshold: Annotated[float, typer.Option(help="For a detector or a segmenter.")] = 0.5,
) -> None:
    """Import a .tflite file, after a trial run."""
    from ..importing.add import add
    from ..importing.form import Form
    from ..intake.files import File
    from ..runtime.library import Library

    form = Form.of(
        id=model_id,
        modality=modality,
        kind=kind.lower(),
        labels=labels,
        scaling=scaling.lower(),
        steps=step or (),
        keep_proportions=keep_proportions,
        blue_first=bgr,
        box_order=box_order,
        threshold=threshold,
    )
    manifest = add(File.at(file), form, Library())
    show(f"{manifest.id}:{manifest.default_variant} is imported. Its labels: {', '.join(manifest.labels)}.")


@models.command()
def default(model: Annotated[str, typer.Argument(metavar="ID[:VARIANT]")]) -> None:
    """Make a model this site's default for its modality."""
    from ..runtime.library import Library

    library = Library()
    library.choose_default(model)
    show(f"{library.model(model).name} is now the default for {library.model(model).manifest.modality}.")


@models.command()
def export(
    model: Annotated[str, typer.Argument(metavar="ID[:VARIANT]")],
    folder: Annotated[Path | None, typer.Option("--output", "-o", help="Default: ID-VARIANT-android.")] = None,
) -> None:
    """Write what an Android project needs: the .tflite file, its labels and steps, and a golden picture."""
    from ..android.export import exported
    from ..runtime.library import Library

    chosen = Library().model(model)
    folder = folder or Path(f"{chosen.manifest.id}-{chosen.variant}-android")
    for name, content in exported(chosen).items():
        write_file(folder / name, content)
    show(f"{chosen.name} is in {folder}. Start with its README.txt.")
