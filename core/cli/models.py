"""`triscope models`."""

from .output import AsJson, show, show_json, tell


def models(as_json: AsJson = False) -> None:
    """List the models that --model can name."""
    from ..runtime.library import Library

    library = Library()
    for problem in library.problems:
        tell(problem)
    entries = []
    for bundle in library.choices():
        manifest = bundle.manifest
        default = bundle is library.choices(manifest.modality)[0]
        entries.append(
            {
                "id": manifest.id,
                "title": manifest.title,
                "modality": manifest.modality,
                "default": default,
                "default_variant": manifest.default_variant,
                "variants": {
                    name: {"files": [str(bundle.folder / variant.file)], "sha256": variant.sha256}
                    for name, variant in manifest.variants.items()
                },
                "card": str(bundle.folder / "CARD.md"),
            }
        )
        if not as_json:
            variants = ", ".join(name + " (default)" * (name == manifest.default_variant) for name in manifest.variants)
            show(f"{manifest.id}{f' (default for {manifest.modality})' * default}\n  {manifest.title}\n  {variants}")
    if as_json:
        show_json(entries)
