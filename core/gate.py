"""Which modality a scan is, or that it is none of the three."""

import numpy as np

from .errors import RefusedError
from .intake.scan import NOT_SUPPORTED, Scan
from .runtime.model import Model
from .terms import Modality

SAMPLED_FRAMES = 5


def chances(scan: Scan, gate: Model) -> dict[str, float]:
    """For each kind, the mean of the better half of a few frames: a series may run on into the chest or legs."""
    count = min(SAMPLED_FRAMES, scan.frames.count)
    indices = ((np.arange(count) + 0.5) * scan.frames.count / count).astype(int)
    odds = np.exp([gate.run(scan, int(index)).outputs["kinds"].ravel() for index in indices])
    shares = np.sort(odds / odds.sum(axis=1, keepdims=True), axis=0)[count // 2 :]
    return dict(zip(gate.manifest.labels, shares.mean(axis=0).tolist(), strict=True))


def recognise(scan: Scan, gate: Model, wanted: Modality | None = None) -> Modality:
    """The user's or the header's word settles a doubt. It does not overrule pixels that plainly show otherwise."""
    if wanted and scan.modality and wanted is not scan.modality:
        raise RefusedError(f"Its header says that this is {scan.modality.noun}, not {wanted.noun}.")
    stated = wanted or scan.modality
    # Ultrasound screens vary without end, and the segmenter answers "not found" for one that it cannot use.
    if scan.modality is Modality.ULTRASOUND:
        return scan.modality
    chance, thresholds = chances(scan, gate), gate.manifest.thresholds
    if stated and chance[stated] >= thresholds["possible"]:
        return stated
    likeliest = max(Modality, key=lambda modality: chance[modality])
    if chance[likeliest] < thresholds["recognised"]:
        raise RefusedError(NOT_SUPPORTED)
    if stated:
        raise RefusedError(f"This looks like {likeliest.noun}, not {stated.noun}.")
    return likeliest
