"""The demo: a site of its own, with example patients whose results come from the real models."""

from importlib.util import find_spec
from pathlib import Path

from ..intake.files import File

MARK = "demo.txt"
"""In a data folder, it says that the site is the demo."""


def real_retina() -> File:
    """scikit-image's, by Mikael Häggström (CC0). It is found without importing that package."""
    package = find_spec("skimage")
    assert package is not None
    return File.at(Path(str(package.origin)).with_name("data") / "retina.jpg", "Example retina")
