"""An evaluation as one HTML page that needs no other file and no network. It holds no image of a patient."""

from collections.abc import Iterator, Sequence
from html import escape

from ..charts import Chart
from ..settings import RESEARCH_USE
from . import charts, sheets
from .paired import Paired
from .results import Results
from .sheets import Sheet

MOST_ROWS = 500
STYLE = """body { font: 15px system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: anywhere }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .2rem 1.2rem .2rem 0; text-align: left; border-bottom: 1px solid #ddd }
.row { display: flex; flex-wrap: wrap; gap: 2rem } .row > * { flex: 1 1 20rem; min-width: 0 }"""
METHOD = "Brackets hold a 95% interval from resampling patients, where there are ten or more."


def page(every: Sequence[Results]) -> bytes:
    from plotly.offline import get_plotlyjs

    title = escape(every[0].data.name)
    head = f'<meta charset="utf-8"><title>{title}</title><style>{STYLE}</style><script>{get_plotlyjs()}</script>'
    return f'<!doctype html><html lang="en">{head}<h1>{title}</h1>{"".join(_body(every))}</html>'.encode()


def _body(every: Sequence[Results]) -> Iterator[str]:
    first = every[0]
    yield _words(RESEARCH_USE, METHOD, f"Data: SHA-256 {first.run.data_sha256}", *first.data.warnings)
    yield _table(sheets.leaderboard(every)) + _row(_chart(charts.cost(every)))
    for results in every:
        yield f"<h2>{escape(results.run.model.name)}</h2>"
        yield _words(str(results.run.model), sheets.coverage(results), *results.run.warnings)
        yield _row(_chart(charts.matrix(results.labels, results.matrix)), _table(sheets.overall(results)))
        yield _table(sheets.per_class(results))
        for question in list(results.questions)[: 1 if results.run.classes.positive else 8]:
            yield f"<h3>Curves: {escape(question)}</h3>" + _row(*map(_chart, charts.curves([results], question)))
        yield _table(sheets.problems(results))
        if results is not first and Paired.is_possible(first, results):
            paired = Paired(first, results)
            yield _table(sheets.differences(paired)) + _words(sheets.verdict(paired))


def _words(*lines: str) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def _row(*parts: str) -> str:
    return f'<div class="row">{"".join(f"<div>{part}</div>" for part in parts)}</div>'


def _table(sheet: Sheet) -> str:
    rows = [("th", sheet.header), *(("td", row) for row in sheet.texts()[:MOST_ROWS])]
    body = "".join(f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>" for tag, row in rows)
    more = _words(f"And {len(sheet.rows) - MOST_ROWS:,} more.") * (len(sheet.rows) > MOST_ROWS)
    return f"<h3>{escape(sheet.title)}</h3><table>{body}</table>{more}" * bool(sheet.rows)


def _chart(chart: Chart) -> str:
    return str(chart.to_html(full_html=False, include_plotlyjs=False, config={"displaylogo": False}))
