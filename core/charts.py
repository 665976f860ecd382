"""What all charts share."""

from html import escape
from typing import Any

Chart = Any
"""A Plotly figure."""
# Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ("#0b8fd0", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")


def plain(text: str) -> str:
    """Plotly reads tags in text."""
    return escape(text, quote=False)


def chart(title: str, x: str = "", y: str = "", height: int = 340) -> Chart:
    import plotly.graph_objects as go

    return go.Figure(
        layout={
            "title": {"text": plain(title), "font": {"size": 15}},
            "xaxis": {"title": plain(x), "automargin": True},
            "yaxis": {"title": plain(y), "automargin": True},
            "height": height,
            "margin": {"t": 40, "b": 10, "l": 10, "r": 10},
            "colorway": COLOURS,
            "legend": {"orientation": "h", "y": 0, "yref": "container", "yanchor": "bottom"},
            "template": "none",
        }
    )
