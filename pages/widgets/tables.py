"""Tables and charts that can be taken away as files."""

import re
from collections.abc import Callable

import streamlit as st

from core.charts import Chart
from core.evaluation.sheets import Sheet

from . import text

MOST_ROWS = 100
TOOLS = {"modeBarButtons": [["toImage"]], "displaylogo": False}


def file_name(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower()).strip("-")[:80]


def show_sheet(sheet: Sheet, on_export: Callable[[], None] = lambda: None) -> None:
    def csv() -> bytes:
        on_export()
        return sheet.csv()

    if not sheet.rows:
        return
    with st.container(gap=None):
        with st.container(horizontal=True, vertical_alignment="center"):
            text.heading(sheet.title)
            name = file_name(sheet.title)
            st.download_button("CSV", csv, f"{name}.csv", "text/csv", f"csv-{name}", on_click="ignore", type="tertiary")
        text.table(Sheet(sheet.title, sheet.header, sheet.rows[:MOST_ROWS]).texts(), sheet.header)
        if len(sheet.rows) > MOST_ROWS:
            text.aside(f"And {len(sheet.rows) - MOST_ROWS:,} more, which the CSV file lists.")


def settings_for(chart: Chart) -> dict[str, object]:
    """The camera at a chart's corner saves it as SVG."""
    return TOOLS | {"toImageButtonOptions": {"format": "svg", "filename": file_name(chart.layout.title.text)}}


def show_chart(chart: Chart, key: str | None = None) -> None:
    st.plotly_chart(chart, config=settings_for(chart), key=key)
