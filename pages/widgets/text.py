"""Text that may come from a user or a file. Streamlit's own elements would read it as Markdown."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Literal

import streamlit as st

STYLE = """<style>
[data-testid=stMainBlockContainer] { padding: 3.6rem clamp(1rem, 3vw, 3rem) 3rem; }
.notice { padding: .6rem .9rem; border-radius: .5rem; border-left: 4px solid var(--tone); overflow-wrap: anywhere;
  background: color-mix(in srgb, var(--tone) 12%, transparent); }
.notice b { display: block; font-size: 1.1rem; }
.notice.info { --tone: #0b8fd0; } .notice.done { --tone: #009e73; }
.notice.warning { --tone: #e69f00; } .notice.error { --tone: #d55e00; }
.aside { font-size: .85rem; opacity: .75; overflow-wrap: anywhere; white-space: pre-line; }
.steps { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(13rem, 45%), 1fr)); gap: 1rem; }
.steps figure { margin: 0; } .steps img { display: block; width: 100%; border-radius: .5rem; margin-bottom: .4rem; }
.heading { font-weight: 600; font-size: 1.1rem; overflow-wrap: anywhere; }
.st-key-gallery button :is(div, span, p) { width: 100%; }
.st-key-gallery button img { max-height: none !important; width: 100%; border-radius: .4rem; }
.plain { overflow-wrap: anywhere; }
table.facts { width: 100%; border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
table.facts :is(td, th) { padding: .2rem .6rem .2rem 0; text-align: left; overflow-wrap: break-word;
  border-bottom: 1px solid #8883; }
[data-testid=stHtml]:has(table.facts) { overflow-x: auto; }
table.facts meter { width: 100%; min-width: 4rem; }
table.facts meter::-webkit-meter-optimum-value { background: #0b8fd0; }
</style>"""


def style() -> None:
    st.html(STYLE)


def notice(tone: Literal["info", "done", "warning", "error"], body: str, heading: str = "") -> None:
    role = "alert" if tone == "error" else "status"
    title = f"<b>{escape(heading)}</b>" if heading else ""
    st.html(f'<div class="notice {tone}" role="{role}">{title}{escape(body)}</div>')


def heading(body: str) -> None:
    st.html(f'<div class="heading" role="heading" aria-level="3">{escape(body)}</div>')


def plain(body: str) -> None:
    st.html(f'<div class="plain">{escape(body)}</div>')


def aside(body: str) -> None:
    st.html(f'<div class="aside">{escape(body)}</div>')


def table(rows: Iterable[Sequence[str | float]], header: Sequence[str] = ()) -> None:
    """A float, from 0 to 1, is drawn as a bar."""

    def cell(value: str | float) -> str:
        return (
            f"<td>{escape(value)}</td>" if isinstance(value, str) else f'<td><meter value="{value:.3f}"></meter></td>'
        )

    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    st.html(f'<table class="facts"><tr>{head}</tr>{body}</table>')
