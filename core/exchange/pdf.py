"""A report as a page to sign. Text goes in as text: no markup is read."""

import io
from collections.abc import Iterable, Sequence
from importlib.resources import files

from fpdf import FPDF
from PIL import Image

from ..settings import RESEARCH_USE
from ..terms import Modality
from .pictures import HEAT_LEGEND, LEGEND, drawn, key_frames, with_heat
from .report import Report, facts_of

LATIN = files("fontpkg_noto_sans") / "files" / "NotoSans[wdth,wght].ttf"
CHINESE = files("pylopdf_fonts_zh_cn") / "NotoSansSC-Regular.otf"
INK, GREY, BLUE, RED = (20, 24, 29), (95, 103, 112), (11, 111, 164), (190, 70, 0)
PICTURE_MM, LABEL_MM = 72, 50


class _Page(FPDF):
    def __init__(self, report: Report) -> None:
        super().__init__(format="A4")
        self.report = report
        self.add_font("latin", fname=str(LATIN))
        # Or "{nb}" in a note would become the number of pages.
        self.alias_nb_pages(None)  # type: ignore[arg-type]
        self.set_margins(16, 14)
        self.set_auto_page_break(True, 20)

    def known(self, text: str) -> str:
        """A character that no font has is written as its number, because a blank could make it another name."""
        text = text.replace("\r\n", "\n").replace("\t", " ")
        if "chinese" not in self.fonts and any(not self._has(each) for each in text):
            self.add_font("chinese", fname=str(CHINESE))
            self.set_fallback_fonts(["chinese"])
        return "".join(each if self._has(each) else f"[U+{ord(each):04X}]" for each in text)

    def _has(self, character: str) -> bool:
        return character == "\n" or any(ord(character) in getattr(font, "cmap", ()) for font in self.fonts.values())

    def say(
        self, text: str, size: float = 9.5, colour: tuple[int, int, int] = INK, width: float = 0, *, stay: bool = False
    ) -> None:
        self.set_font("latin", size=size)
        self.set_text_color(*colour)
        self.multi_cell(
            width,
            size * 0.5,
            self.known(text),
            align="L",
            new_x="RIGHT" if stay else "LMARGIN",
            new_y="TOP" if stay else "NEXT",
        )

    def rows(self, rows: Iterable[Sequence[str]], width: float = LABEL_MM) -> None:
        for label, *cells in rows:
            if self.will_page_break(10):
                self.add_page()
            top, page = self.y, self.page
            self.say(label, 9.5, GREY, width - 2)
            below = self.y
            for place, cell in enumerate(cells):
                self.set_xy(self.l_margin + width + place * (self.epw - width) / len(cells), top)
                self.say(cell, width=(self.epw - width) / len(cells))
            self.set_y((max(self.y, below) if self.page == page else self.y) + 0.7)

    def rule(self) -> None:
        self.set_draw_color(210)
        self.line(self.l_margin, self.y + 1.5, self.w - self.r_margin, self.y + 1.5)
        self.ln(3.5)

    def footer(self) -> None:
        self.set_y(-16)
        draft = "" if self.report.is_final else f"{self.report.standing.partition('.')[0].partition(' and ')[0]}. "
        self.say(
            f"{draft}Patient {self.report.patient.patient_id}, case {self.report.case.case_id}, page "
            f"{self.page}.\n{RESEARCH_USE}",
            7.5,
            GREY,
        )


def as_pdf(report: Report) -> bytes:
    page, case, patient = _Page(report), report.case, report.patient
    page.set_title(report.title)
    page.add_page()
    page.say(report.site or "Triscope", 10, GREY)
    page.say(report.title, 19, BLUE)
    page.say(report.standing, 10.5, INK if report.is_final else RED)
    page.rule()
    page.rows(
        [
            ("Patient", patient.label),
            *([("", patient.details)] if patient.details else []),
            ("Taken on", f"{case.taken_on} (version {case.version} of this report)"),
        ]
    )
    page.rule()
    page.say(report.conclusion, 14)
    page.ln(2)
    _pictures(page, report)
    if previous := report.previous:
        before = {fact.name: str(fact) for fact in facts_of(previous.result)}
        rows = [(fact.name, str(fact), before.get(fact.name, "")) for fact in report.facts]
        page.rows([("", str(case.taken_on), f"Last visit, {previous.taken_on}"), *rows] if rows else [])
    else:
        page.rows((fact.name, str(fact)) for fact in report.facts)
    page.rows((fact.name, str(fact)) for fact in report.of_day)
    page.rule()
    page.rows(report.passages.items())
    return bytes(page.output())


def _pictures(page: _Page, report: Report) -> None:
    result, top, left = report.case.result, page.y, page.l_margin
    frames = key_frames(result)
    pictures = [drawn(report.scan, None if report.case.is_rejected else result, frame) for frame in frames]
    marked = None if report.case.is_rejected else with_heat(report.scan, report.case, pictures[0])
    pictures += [] if marked is None else [marked]
    for pixels in pictures:
        Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=92, subsampling=0)
        width = min(page.epw / len(pictures) - 2, PICTURE_MM * pixels.shape[1] / len(pixels))
        height = width * len(pixels) / pixels.shape[1]
        page.image(jpeg, left, top, width, height)
        left += width + 2
    page.set_y(top + height + 1)
    count = report.scan.frames.count
    which = f"Image {' and '.join(str(frame + 1) for frame in frames)} of {count}. " * (count > 1)
    which += HEAT_LEGEND * (marked is not None)
    page.say(which + LEGEND * (report.modality is not Modality.FUNDUS and not report.case.is_rejected), 7.5, GREY)
    page.ln(2)
