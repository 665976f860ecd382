"""A series' detections to findings: one gallbladder, and the stones that lie in it."""

from collections.abc import Sequence

from ..assessment import Progress, Request, run_frames
from ..geometry import Spacing
from ..intake.scan import Scan
from ..intake.volumes import gaps
from ..runtime.model import Model, Run
from ..steps.base import Picture
from ..steps.grey import Window
from .detections import best_score, candidates, tracks
from .findings import CtFindings, Detection, Label
from .spots import fitted
from .stones import measure_stone

NOT_FOUND = "No gallbladder was found. It may have been removed, be contracted, or lie outside these slices."
# A stone's first and last slices are faint. They count if the stone is sure on another.
FAINT_SHARE = 0.6


def assess(scan: Scan, model: Model, request: Request, progress: Progress) -> tuple[CtFindings, dict[str, float]]:
    def read(index: int, run: Run) -> list[Detection]:
        found = candidates(index, run, model.manifest)
        organs = [each for each in found if not each.label.is_stone]
        faint = FAINT_SHARE * model.manifest.thresholds["stone"]
        stones = [each for each in found if each.label.is_stone and (each.score or 0) >= faint]
        gallbladder = next((each.box for each in organs if each.label is Label.GALLBLADDER), None)
        if stones and gallbladder:
            stones = fitted(stones, gallbladder, Window().apply(Picture(scan.frame(index))).pixels)
        return organs + stones

    slices, timings = run_frames(scan, model, request.roi, read, progress)
    kept = select(
        [each for found in slices for each in found], gaps(scan.positions_mm or ()), model.manifest.thresholds
    )
    return summarise(scan, scan.spacing or request.spacing, kept), timings


def select(found: Sequence[Detection], breaks: Sequence[int], thresholds: dict[str, float]) -> list[Detection]:
    """The likeliest gallbladder, the stones in it, and the other organs. A dense spot elsewhere is no gallstone."""
    organs = [each for each in found if not each.label.is_stone and (each.score or 0) >= thresholds["organ"]]
    chains = tracks((each for each in organs if each.label is Label.GALLBLADDER), breaks, reach=2)
    sure = [chain for chain in chains if best_score(chain) >= thresholds["gallbladder"]]
    gallbladder = max(sure, key=lambda chain: sum((each.score or 0) ** 2 for each in chain), default=[])

    def is_inside(stone: Detection) -> bool:
        near = [each for each in gallbladder if abs(each.slice - stone.slice) <= 1]
        # Its own slice's box decides. A neighbour's serves where stones hide the lumen.
        near = [each for each in near if each.slice == stone.slice] or near
        return any(each.box.grown(0.05 * each.box.width).contains(stone.box.centre) for each in near)

    inside = (each for each in found if each.label.is_stone and is_inside(each))
    stones = [each for chain in tracks(inside, breaks) if best_score(chain) >= thresholds["stone"] for each in chain]
    others = [each for each in organs if each.label is not Label.GALLBLADDER]
    return sorted([*others, *gallbladder, *stones], key=lambda each: (each.slice, list(Label).index(each.label)))


def summarise(scan: Scan, spacing: Spacing | None, detections: Sequence[Detection]) -> CtFindings:
    """Findings from boxes that are taken as true: the model's, or those that the user left."""
    count, breaks = scan.frames.count, gaps(scan.positions_mm or ())
    gallbladder = [each for each in detections if each.label is Label.GALLBLADDER]
    in_stones = [each for each in detections if each.label.is_stone]
    findings = CtFindings(detections=tuple(detections), slice_count=count, mm_per_pixel=spacing, frame=count // 2)
    if not gallbladder and not in_stones:
        return findings.model_copy(update={"reason": NOT_FOUND})

    chains = tracks(in_stones, breaks)
    stones = [measure_stone(scan, spacing, chain) for chain in chains]
    # Sand is one finding, however often it breaks up.
    sand = [
        each for chain, stone in zip(chains, stones, strict=True) if stone.kind is Label.MUDDY_STONE for each in chain
    ]
    stones = sorted((each for each in stones if each.kind is Label.GRANULAR_STONE), key=lambda each: -each.size_px)
    stones += [measure_stone(scan, spacing, sand)] if sand else []

    first, last = (pick(each.slice for each in (*gallbladder, *in_stones)) for pick in (min, max))
    covered = bool(scan.positions_mm) and first > 0 and last < count - 1
    shown = in_stones or gallbladder
    return findings.model_copy(
        update={
            "stones": tuple(stones),
            "gallbladder_covered": covered and not any(first - 1 <= gap <= last for gap in breaks),
            "confidence": best_score(shown) or None,
            "frame": max(shown, key=lambda each: each.box.width * each.box.height * (each.score or 1)).slice,
        }
    )
