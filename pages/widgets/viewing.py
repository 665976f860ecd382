"""The Python side of the viewer: what it shows, and the edits that it sends back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import streamlit as st
from pydantic import ValidationError

from core.analysis import Analysis
from core.ct.findings import CtFindings
from core.edits import Edits
from core.fundus.assess import heat_map
from core.geometry import Box, Segment
from core.intake.scan import Scan
from core.result import Result
from core.steps.base import Picture
from core.terms import Array, Modality
from core.ultrasound.findings import UltrasoundFindings

from .routes import VIEWER_FILES, Served

# Browsers cannot draw a much larger canvas.
MOST_PIXELS = 32_000_000
TOOLS = {Modality.CT: ["box"], Modality.ULTRASOUND: ["outline"]}
LOADER = """export default async (component) =>
  (await import(location.origin + "/triscope/viewer/viewer.js")).show(component);"""
HTML, CSS = ((VIEWER_FILES / name).read_text("utf-8") for name in ("viewer.html", "viewer.css"))


@dataclass(frozen=True)
class Layer:
    """Frames, and the part of the source that they cover."""

    served: Served
    place: Box

    @classmethod
    def of_scan(cls, scan: Scan) -> "Layer":
        width, height = scan.frames.width, scan.frames.height
        shrink = next(factor for factor in (1, 2, 4) if width * height <= MOST_PIXELS * factor**2)
        return cls(Served(scan.frames.count, lambda index: scan.frame(index, shrink)), Box(0, 0, width, height))

    @classmethod
    def of_picture(cls, picture: Picture, pixels: Array | None = None) -> "Layer":
        return cls(Served(1, lambda _: picture.pixels if pixels is None else pixels), picture.on_source)

    @classmethod
    def of_heat(cls, analysis: Analysis) -> "Layer | None":
        heat = None if analysis.findings.reason else heat_map(analysis.run)
        return None if heat is None else cls.of_picture(analysis.run.prepared.picture, (heat * 255).astype(np.uint8))

    def describe(self) -> dict[str, Any]:
        return {"url": self.served.url, "count": self.served.count, "place": self.place}


@dataclass(frozen=True)
class Editing:
    """What makes a viewer more than a picture."""

    identity: str
    """The viewer keeps its undo list for as long as this stays the same."""
    edits: Edits
    model_result: Result
    roi: Box | None
    on_edit: Callable[[Edits], None]


def viewer(
    key: str,
    scan: Scan,
    image: Layer,
    *,
    title: str = "",
    result: Result | None = None,
    heat: Layer | None = None,
    editing: Editing | None = None,
    link: str | None = None,
    marks: dict[str, Any] | None = None,
    start: int | None = None,
    reports: bool = False,
) -> None:
    """Viewers with the same `link` pan, zoom, scroll and window together.

    `marks` and `start` replace the boxes or outline, and the first frame, that follow from the result.
    With `reports`, `is_on_screen` tells when the browser has drawn the image.
    """
    key_frame = result.findings.frame if result and result.findings else 0
    spacing = getattr(result and result.findings, "mm_per_pixel", None) or scan.spacing
    modality = result.modality if result else scan.modality
    data: dict[str, Any] = {
        "image": image.describe(),
        "size": (scan.frames.width, scan.frames.height),
        "aspect": spacing.y_mm / spacing.x_mm if spacing else 1,
        "start": min(key_frame if start is None else start, image.served.count - 1),
        "framesPerSecond": scan.frames_per_second or 15,
        "oriented": scan.positions_mm is not None,
        "redFree": modality is Modality.FUNDUS,
        "title": title,
        "link": link,
        "reports": reports and not is_on_screen(image),
        "heat": heat and heat.describe(),
        "lines": _lines(result) if result else [],
        **(marks or _marks(editing.model_result if editing else result)),
    }
    if editing:
        data["editing"] = {
            "identity": editing.identity,
            "edits": editing.edits.model_dump(mode="json", exclude={"grade"}),
            "roi": editing.roi,
            "proposal": _marks(result).get("outline") if result and result.corrected else None,
            "tools": ["calliper", *["roi"] * bool(editing.roi), *(TOOLS.get(modality, []) if modality else [])],
        }

    def on_edits() -> None:
        sent: Mapping[str, Any] = st.session_state[key].get("edits") or {}
        # An edit can arrive after the user has turned to another case.
        if editing and sent.get("identity") == editing.identity:
            try:
                editing.on_edit(Edits.model_validate(sent["edits"]))
            except ValidationError:
                st.toast("That mark cannot be used. Undo it.")

    def on_drawn() -> None:
        st.session_state["on-screen"] = st.session_state[key].get("drawn")

    component = st.components.v2.component("triscope_viewer", html=HTML, css=CSS, js=LOADER)
    component(key=key, data=data, on_edits_change=on_edits, on_drawn_change=on_drawn)


def is_on_screen(image: Layer) -> bool:
    return bool(st.session_state.get("on-screen") == image.served.url)


def _marks(result: Result | None) -> dict[str, Any]:
    findings = result and result.findings
    if isinstance(findings, CtFindings):
        return {"boxes": [each.model_dump(mode="json") for each in findings.detections]}
    if isinstance(findings, UltrasoundFindings) and findings.outline:
        return {"outline": {"frame": findings.frame, "points": findings.outline}}
    return {}


def _lines(result: Result) -> list[dict[str, Any]]:
    """Callipers and axes with their lengths. The browser measures nothing."""

    def line(kind: str, frame: int, ends: Segment | None, mm: float | None, px: float | None) -> dict[str, Any]:
        return {"kind": kind, "frame": frame, "ends": ends, "text": length(mm, px)}

    lines = [line("calliper", each.frame, each.ends, each.length_mm, each.length_px) for each in result.distances]
    found = result.findings
    if isinstance(found, UltrasoundFindings) and found.outline:
        lines.append(line("axis", found.frame, found.long_axis, found.long_axis_mm, found.long_axis_px))
        lines.append(line("axis", found.frame, found.short_axis, found.short_axis_mm, found.short_axis_px))
    return lines


def length(mm: float | None, px: float | None) -> str:
    return f"{px:.0f} px" if mm is None else f"{mm:.1f} mm"
