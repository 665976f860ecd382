"""The models that are installed: those that ship, and the site's own in `TRISCOPE_HOME/models`."""

import threading
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from ..errors import UsageError
from ..settings import SHIPPED_MODELS, home
from ..terms import Modality
from .manifest import Manifest, Task
from .model import Model, ModelError

MANIFEST = "manifest.json"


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


class Library:
    """Loads each variant once, when it is first asked for."""

    def __init__(self, *folders: Path) -> None:
        self.bundles: dict[str, Bundle] = {}
        self.problems: list[str] = []
        """One broken bundle does not take the others with it."""
        for folder in folders or (SHIPPED_MODELS, home() / "models"):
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
        return sorted(bundles, key=lambda bundle: not bundle.manifest.default)

    def model(self, name: str) -> Model:
        """`ID` or `ID:VARIANT`."""
        model_id, _, variant = name.partition(":")
        bundle = self.bundles.get(model_id)
        if bundle is None or bundle.manifest.modality is None:
            known = ", ".join(each.manifest.id for each in self.choices())
            raise UsageError(" ".join([f"There is no model {model_id!r}. There are: {known}.", *self.problems]))
        if variant and variant not in bundle.manifest.variants:
            raise UsageError(f"{model_id} has no variant {variant!r}. It has: {', '.join(bundle.manifest.variants)}.")
        return self._load(bundle, variant)

    def default(self, modality: Modality) -> Model:
        bundles = self.choices(modality)
        if not bundles:
            raise ModelError(" ".join([f"No {modality.label} model is installed.", *self.problems]))
        return self._load(bundles[0])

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
