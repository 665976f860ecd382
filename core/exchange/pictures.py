"""A case's key images, with its findings drawn on them."""

import cv2
import numpy as np

from ..ct.findings import CtFindings, Label
from ..fundus.assess import heat_map
from ..geometry import Segment, resize
from ..intake.scan import Scan
from ..records.cases import Case
from ..result import Result
from ..runtime.library import Library
from ..steps.base import Picture
from ..steps.grey import Window
from ..steps.resize import Colour
from ..terms import Array, Modality
from ..ultrasound.findings import UltrasoundFindings

SIDE_PX, MOST_SLICES = 1100, 2
LUMEN, STONE, LINE = (0, 200, 150), (255, 176, 0), (240, 228, 66)
HEAT, LEAST_HEAT = (0, 229, 255), 0.35
HEAT_LEGEND = "Cyan: where the model saw lesions."
LEGEND = "Green: gallbladder. Orange: stone or sand. Yellow: measured line."


def visible(scan: Scan, frame: int) -> Array:
    """uint8, grey or RGB, at the source's size."""
    return Window(keep_colour=True).apply(Picture(scan.frame(frame))).pixels


def key_frames(result: Result) -> list[int]:
    found = result.findings
    stones = found.stones or () if isinstance(found, CtFindings) else ()
    frames = [
        found.frame if found else 0,
        *(stone.slices[len(stone.slices) // 2] for stone in stones),
        *(each.frame for each in result.distances),
    ]
    return list(dict.fromkeys(frames))[:MOST_SLICES]


def drawn(scan: Scan, result: Result | None, frame: int) -> Array:
    """RGB in the patient's proportions."""
    aspect = scan.spacing.y_mm / scan.spacing.x_mm if scan.spacing else 1
    zoom = SIDE_PX / max(scan.frames.width, scan.frames.height * aspect) * np.array([1, aspect])
    size = np.maximum(1, np.round(zoom * (scan.frames.width, scan.frames.height))).astype(int).tolist()
    pixels = Colour().apply(Picture(resize(visible(scan, frame), *size))).pixels.copy()

    def stroke(points: object, colour: tuple[int, int, int], *, closed: bool) -> None:
        cv2.polylines(pixels, [np.round(np.array(points) * zoom).astype(np.int32)], closed, colour, 2, cv2.LINE_AA)

    found = result and result.findings
    lines: list[Segment | None] = [each.ends for each in (result.distances if result else ()) if each.frame == frame]
    for each in found.detections if isinstance(found, CtFindings) else ():
        if each.slice == frame and (each.label.is_stone or each.label is Label.GALLBLADDER):
            x0, y0, x1, y1 = each.box
            stroke([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], STONE if each.label.is_stone else LUMEN, closed=True)
    if isinstance(found, UltrasoundFindings) and found.outline and found.frame == frame:
        stroke(found.outline, LUMEN, closed=True)
        lines += [found.long_axis, found.short_axis]
    for line in filter(None, lines):
        stroke(line, LINE, closed=False)
    return pixels


def with_heat(scan: Scan, case: Case, pixels: Array) -> Array | None:
    """`pixels` with a ring around what the model took for lesions, if that very file is still installed."""
    library, used, found = Library(), case.model_result.model, case.model_result.findings
    model = library.model(used.name) if used and used.name in library.names(Modality.FUNDUS) else None
    if not (model and used and found) or model.sha256 != used.sha256 or found.reason:
        return None
    run = model.run(scan, found.frame, case.request.roi)
    if (heat := heat_map(run)) is None:
        return None
    picture = run.prepared.picture
    rings, _ = cv2.findContours(
        (resize(heat, picture.width, picture.height) > LEAST_HEAT).astype(np.uint8),
        cv2.RETR_EXTERNAL,
        cv2.CHAIN_APPROX_SIMPLE,
    )
    zoom = np.divide(pixels.shape[1::-1], (scan.frames.width, scan.frames.height))
    rings = [(picture.placement.to_source(ring + 0.5) * zoom).round().astype(np.int32) for ring in rings]
    return cv2.polylines(pixels.copy(), rings, True, HEAT, 2, cv2.LINE_AA)
