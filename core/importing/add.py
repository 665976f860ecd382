"""From a file and its form to a bundle in the site's library."""

import re
import subprocess
from pathlib import Path

from ..errors import TriscopeError, UsageError
from ..intake.files import File
from ..runtime.library import CARD, Bundle, Library, writing_bundle
from ..runtime.manifest import Manifest
from ..runtime.model import ModelError
from ..settings import RESEARCH_USE, own_process
from .form import MOST_BYTES, Form

TRIAL_SECONDS = 120
FILE = "model.tflite"


def add(file: File, form: Form, library: Library) -> Manifest:
    folder = library.own_folder / form.id
    if form.id in library.bundles or folder.exists():
        raise UsageError(f"There is already a model {form.id}. Choose another id.")
    if file.size > MOST_BYTES:
        raise TriscopeError(f"{file.base_name} is past the limit of {MOST_BYTES // 1_000_000} MB for a model.")
    if file.read(8)[4:] != b"TFL3":
        raise ModelError(f"{file.base_name} is not a .tflite file.")
    with writing_bundle(folder) as scratch:
        (scratch / FILE).write_bytes(file.read())
        _try(scratch / FILE, form)
        manifest = Bundle.at(scratch).manifest
        (scratch / CARD).write_text(_card(manifest, form, file), "utf-8")
    return manifest


def _try(path: Path, form: Form) -> None:
    pipe = subprocess.PIPE
    with own_process("importing.trial", str(path), stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as trial:
        try:
            cause, _ = trial.communicate(form.model_dump_json().encode(), TRIAL_SECONDS)
        except subprocess.TimeoutExpired:
            trial.kill()
            cause = f"The trial run took over {TRIAL_SECONDS} seconds.".encode()
    if trial.returncode:
        told = cause.decode(errors="replace").strip() or "The file crashed its trial run."
        raise ModelError(f"{told} Nothing was imported.")


def _card(manifest: Manifest, form: Form, file: File) -> str:
    def plain(text: str) -> str:
        return "`" + re.sub(r"[`\r\n]", " ", text) + "`"

    assert manifest.adapter is not None
    height, width, channels = manifest.input_shape
    used = manifest.adapter.columns if manifest.adapter.classes > 1 else range(len(form.labels))
    lines = [
        f"# {manifest.title}: {plain(manifest.id)}",
        "",
        RESEARCH_USE,
        "",
        "Triscope checked that this file runs. It does not know what the file learnt from, or how good it is.",
        "Evaluate it on labelled images before you rely on it.",
        "",
        f"- File: {plain(file.base_name)}, {file.size / 1e6:.1f} MB, SHA-256 `{file.sha256}`",
        f"- Input: {width} × {height} × {channels}, scaled as {form.scaling}",
        f"- Steps: {' → '.join(step.title.lower() for step in manifest.pipeline.steps)}",
        f"- Output: {'probabilities' if manifest.adapter.gives_chances else 'logits'}",
        "- Labels: "
        + ", ".join(plain(name) + " (not used)" * (place not in used) for place, name in enumerate(form.labels)),
    ]
    return "\n".join(lines) + "\n"
