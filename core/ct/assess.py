"""A series' detections to findings: one gallbladder, and the stones that lie in it."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..assessment import Progress, Request, run_frames
from ..geometry import Spacing
from ..intake.scan import Scan
from ..intake.volumes import gaps
from ..runtime.model import Model, Run
from .detections import best_score, candidates, steadied, tracks
from .findings import NOT_FOUND, NOT_PLACED, NOT_SOUGHT, CtFindings, Detection, Label
from .second_look import Look, follow
from .stones import measure_stone

# A stone's first and last slices are faint. They count if the stone is sure on another.
FAINT_SHARE = 0.6
SURE_GALLBLADDER = 0.78
MOST_SLICES_ALL_READ, FIRST_SEARCH_MM, SURE_AT_FIRST = 64, 10, 0.5


def assess(scan: Scan, model: Model, request: Request, progress: Progress) -> tuple[CtFindings, dict[str, float]]:
    breaks, thresholds = gaps(scan.positions_mm or ()), model.manifest.thresholds
    found, body_px, timings = list[Detection](), dict[int, float](), Counter[str]()

    def read(index: int, run: Run) -> list[Detection]:
        body_px[index] = (run.prepared.region or run.prepared.picture).on_source.width
        return candidates(index, run, model.manifest)

    def search(indices: Iterable[int]) -> None:
        new = [index for index in indices if 0 <= index < scan.frames.count and index not in body_px]
        slices, times = run_frames(scan, model, request.roi, read, progress, new)
        found.extend(each for boxes in slices for each in boxes)
        timings.update(times)

    stride = _stride(scan)
    # The coarser a search, the more slices must agree that they show the gallbladder.
    for step, least_slices in ((2 * stride, 2), (stride, 1)) if stride > 1 else ():
        search(range(0, scan.frames.count, step))
        near = _likeliest_gallbladder(found, breaks, thresholds["organ"], reach=step + 1)
        if sum((each.score or 0) >= SURE_AT_FIRST for each in near) >= least_slices:
            search(range(near[0].slice - 2 * stride, near[-1].slice + 2 * stride + 1))
            break
    else:
        search(range(scan.frames.count))

    looks: list[Look] = []
    if model.second_look:
        start = time.perf_counter()
        if chain := _likeliest_gallbladder(found, breaks, thresholds["worth_a_look"]):
            looks = follow(scan, model.second_look, chain, body_px[chain[len(chain) // 2].slice], breaks)
        found = [*(each for each in found if each.label in (Label.LIVER, Label.SPINE)), *_agreed(looks, chain)]
        timings.update({"second_look": (time.perf_counter() - start) * 1000})
    kept = select(found, breaks, thresholds, anywhere=Label.GALLBLADDER not in model.manifest.labels)
    if scan.positions_mm:
        livers = iter(steadied([each for each in kept if each.label is Label.LIVER], scan.positions_mm))
        kept = [next(livers) if each.label is Label.LIVER else each for each in kept]
    findings = summarise(scan, scan.spacing or request.spacing, kept, model.manifest.labels)
    region = next((each.region for each in looks if each.gallbladder.slice == findings.frame), None)
    return findings.model_copy(update={"second_look_region": region}), dict(timings)


def _stride(scan: Scan) -> int:
    """The slices in a centimetre of a long series, which is searched coarsely first.

    All slices are read around a sure find, or if there is none.
    """
    if not scan.positions_mm or scan.frames.count <= MOST_SLICES_ALL_READ:
        return 1
    return max(1, int(FIRST_SEARCH_MM / max(float(np.median(np.diff(scan.positions_mm))), 0.1)))


def _likeliest_gallbladder(
    found: Sequence[Detection], breaks: Sequence[int], least: float, reach: int = 2
) -> list[Detection]:
    boxes = (each for each in found if each.label is Label.GALLBLADDER and (each.score or 0) >= least)
    chains = tracks(boxes, breaks, reach=reach)
    return max(chains, key=lambda chain: sum((each.score or 0) ** 2 for each in chain), default=[])


def _agreed(looks: Sequence[Look], chain: Sequence[Detection]) -> list[Detection]:
    """The second look's boxes. The gallbladder's score is the mean of what the two models give it.

    A stone is no surer than its place: what looks like one at a doubtful end is mostly the wall or the bowel.
    """
    first, boxes = {each.slice: each.score or 0 for each in chain}, list[Detection]()
    for look in looks:
        score = (first.get(look.gallbladder.slice, 0) + (look.gallbladder.score or 0)) / 2
        boxes.append(look.gallbladder.model_copy(update={"score": round(score, 4)}))
        share = min(1, score / SURE_GALLBLADDER)
        boxes += [each.model_copy(update={"score": round((each.score or 0) * share, 4)}) for each in look.stones]
    return boxes


def select(
    found: Sequence[Detection], breaks: Sequence[int], thresholds: Mapping[str, float], *, anywhere: bool = False
) -> list[Detection]:
    """The likeliest gallbladder, the stones in it, and the other organs. A dense spot elsewhere is no gallstone.

    `anywhere` is for an imported model that looks for stones alone.
    """
    gallbladder = _likeliest_gallbladder(found, breaks, thresholds["organ"])
    gallbladder = gallbladder if best_score(gallbladder) >= thresholds["gallbladder"] else []

    def is_inside(stone: Detection) -> bool:
        near = [each for each in gallbladder if abs(each.slice - stone.slice) <= 1]
        # Its own slice's box decides. A neighbour's serves where stones hide the lumen.
        near = [each for each in near if each.slice == stone.slice] or near
        return anywhere or any(each.box.grown(0.05 * each.box.width).contains(stone.box.centre) for each in near)

    faint = FAINT_SHARE * thresholds["stone"]
    inside = (each for each in found if each.label.is_stone and (each.score or 0) >= faint and is_inside(each))
    stones = [each for chain in tracks(inside, breaks) if best_score(chain) >= thresholds["stone"] for each in chain]
    others = [
        each for each in found if each.label in (Label.LIVER, Label.SPINE) and (each.score or 0) >= thresholds["organ"]
    ]
    return sorted([*others, *gallbladder, *stones], key=lambda each: (each.slice, list(Label).index(each.label)))


def summarise(
    scan: Scan, spacing: Spacing | None, detections: Sequence[Detection], sought: Sequence[str] = tuple(Label)
) -> CtFindings:
    """Findings from boxes that are taken as true: the model's, or those that the user left."""
    count, breaks = scan.frames.count, gaps(scan.positions_mm or ())
    gallbladder = [each for each in detections if each.label is Label.GALLBLADDER]
    in_stones = [each for each in detections if each.label.is_stone]
    findings = CtFindings(detections=tuple(detections), slice_count=count, mm_per_pixel=spacing, frame=count // 2)
    if not in_stones and not any(Label(name).is_stone for name in sought):
        return findings.model_copy(update={"reason": NOT_SOUGHT})
    if not in_stones and Label.GALLBLADDER not in sought:
        return findings.model_copy(update={"reason": NOT_PLACED})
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
