"""The models that are installed: those that ship, and the site's own in `TRISCOPE_HOME/models`."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from ..errors import UsageError
from ..settings import SHIPPED_MODELS, home
from ..terms import Modality
from .manifest import Manifest, Task
from .model import Model, ModelError

MANIFEST, CARD = "manifest.json", "CARD.md"
DEFAULT = "default-{}.txt"
"""Beside the site's own models: the `ID:VARIANT` that the site chose for a modality."""


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def at(cls, folder: Path) -> "Bundle":
        try:
            return cls(folder, Manifest.model_validate_json((folder / MANIFEST).read_bytes()))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise ModelError(f"{folder / MANIFEST} is not valid: {where}: {first['msg']}.") from error


@contextmanager
def writing_bundle(folder: Path) -> Iterator[Path]:
    """A folder to fill, which then takes the place of `folder`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    # The library passes over names that start with a dot, so it never sees half a bundle.
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        Path(scratch, "bundle").mkdir()
        yield Path(scratch, "bundle")
        if folder.exists():
            folder.rename(Path(scratch, "replaced"))
        Path(scratch, "bundle").rename(folder)


class Library:
    """Loads each variant once, when it is first asked for."""

    def __init__(self, *folders: Path) -> None:
        self.bundles: dict[str, Bundle] = {}
        self.problems: list[str] = []
        """One broken bundle does not take the others with it."""
        folders = folders or (SHIPPED_MODELS, home() / "models")
        self.own_folder = folders[-1]
        chosen = {modality: self.own_folder / DEFAULT.format(modality) for modality in Modality}
        self._chosen = {modality: path.read_text("utf-8").strip() for modality, path in chosen.items() if path.exists()}
        for folder in folders:
            for manifest in sorted(folder.glob(f"[!.]*/{MANIFEST}")):
                try:
                    bundle = Bundle.at(manifest.parent)
                except ModelError as error:
                    self.problems.append(str(error))
                    continue
                if self.bundles.setdefault(bundle.manifest.id, bundle) is not bundle:
                    self.problems.append(f"{manifest.parent} is ignored: the id {bundle.manifest.id} is taken.")
        self._loaded: dict[tuple[str, str], Model] = {}
        self._lock = threading.RLock()

    def choices(self, modality: Modality | None = None) -> list[Bundle]:
        """The models that a user can pick, defaults first."""
        wanted = [modality] if modality else list(Modality)
        bundles = [bundle for bundle in self.bundles.values() if bundle.manifest.modality in wanted]
        chosen = {name.partition(":")[0] for name in self._chosen.values()}
        return sorted(bundles, key=lambda bundle: (bundle.manifest.id not in chosen, not bundle.manifest.default))

    def names(self, modality: Modality | None = None) -> list[str]:
        """`ID:VARIANT` for each file that a user can pick, defaults first."""
        manifests = [bundle.manifest for bundle in self.choices(modality)]
        names = [f"{each.id}:{name}" for each in manifests for name in (each.default_variant, *each.variants)]
        return sorted(dict.fromkeys(names), key=lambda name: name not in self._chosen.values())

    def choose_default(self, name: str) -> None:
        model = self.model(name)
        assert model.manifest.modality is not None
        self.own_folder.mkdir(parents=True, exist_ok=True)
        (self.own_folder / DEFAULT.format(model.manifest.modality)).write_text(model.name + "\n", "utf-8")
        self._chosen[model.manifest.modality] = model.name

    def model(self, name: str) -> Model:
        """`ID` or `ID:VARIANT`."""
        model_id, _, variant = name.partition(":")
        bundle = self.bundles.get(model_id)
        if bundle is None or bundle.manifest.modality is None:
            known = ", ".join(each.manifest.id for each in self.choices())
            raise UsageError(" ".join([f"There is no model {model_id!r}. There are: {known}.", *self.problems]))
        chosen = dict(each.partition(":")[::2] for each in self._chosen.values()).get(model_id)
        variant = variant or (chosen if chosen in bundle.manifest.variants else None) or ""
        if variant and variant not in bundle.manifest.variants:
            raise UsageError(f"{model_id} has no variant {variant!r}. It has: {', '.join(bundle.manifest.variants)}.")
        return self._load(bundle, variant)

    def default(self, modality: Modality) -> Model:
        names = self.names(modality)
        if not names:
            raise ModelError(" ".join([f"No {modality.label} model is installed.", *self.problems]))
        return self.model(names[0])

    def gate(self) -> Model:
        for bundle in self.bundles.values():
            if bundle.manifest.task is Task.GATE:
                return self._load(bundle)
        raise ModelError(" ".join(["The gate model is not installed.", *self.problems]))

    def second_look(self, manifest: Manifest, variant: str) -> Model | None:
        """The model that a detector's manifest names, in the same variant if it has that."""
        if manifest.second_look is None:
            return None
        bundle = self.bundles.get(manifest.second_look)
        if bundle is None or bundle.manifest.task is not Task.LOOK_AGAIN:
            missing = f"{manifest.id} needs the second look {manifest.second_look}, which is not installed."
            raise ModelError(" ".join([missing, *self.problems]))
        return self._load(bundle, variant if variant in bundle.manifest.variants else "")

    def _load(self, bundle: Bundle, variant: str = "") -> Model:
        key = bundle.manifest.id, variant or bundle.manifest.default_variant
        with self._lock:
            if key not in self._loaded:
                self._loaded[key] = Model(
                    bundle.folder, bundle.manifest, key[1], self.second_look(bundle.manifest, key[1])
                )
            return self._loaded[key]
