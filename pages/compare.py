"""Compare: one case through several models, side by side."""

from itertools import combinations

import streamlit as st

from core.agreement import disagreements, overlap, verdicts
from core.edits import Edits, revise
from core.result import Result

from . import site
from .desk import MOST_SHOWN, Desk, Opened, Shown
from .widgets import text
from .widgets.findings import show_result
from .widgets.steps import show_steps
from .widgets.upload import open_cases
from .widgets.viewing import viewer


def render() -> None:
    desk = Desk.of_session()
    item = open_cases(desk, "Drop in one image or series, or load the example, to see what each model says of it.")
    modality = item and (item.request.modality or item.first_result.modality)
    if not item or not modality:
        return
    names = site.library().names(modality)
    chosen = st.multiselect(
        "Models", names, names[:2], max_selections=MOST_SHOWN, key=f"compared-{modality}", select_all=False
    )
    opened = desk.open(item)
    requests = {
        name: item.request.model_copy(update={"model": None if name == item.first_model else name}) for name in chosen
    }
    answers = {name: opened.answer(request) for name, request in requests.items()}
    results = {
        name: revise(each.analysis, requests[name], Edits()) if isinstance(each, Shown) else each
        for name, each in answers.items()
    }
    if not results:
        return
    _table(results)
    start = next((each.findings.frame for each in results.values() if each.findings and not each.findings.reason), 0)
    for number, (place, name) in enumerate(zip(st.columns(max(2, len(results))), results, strict=False)):
        with place:
            _side(number, opened, name, answers[name], results[name], start)
    for name, shown in answers.items():
        if isinstance(shown, Shown):
            text.heading(f"Steps of {name}")
            show_steps(shown.cards)


def _table(results: dict[str, Result]) -> None:
    differing = list(dict.fromkeys(name for pair in combinations(results.values(), 2) for name in disagreements(*pair)))
    if differing:
        text.notice("warning", f"They disagree on: {', '.join(differing).lower()}.")
    elif len(results) > 1:
        text.notice("done", "They agree on all that they both answer.")
    first, columns = next(iter(results.values())), []
    for name, result in results.items():
        shared, model, sure = (
            overlap(first, result),
            site.library().model(name),
            result.findings and result.findings.confidence,
        )
        columns.append(
            verdicts(result)
            | ({} if shared is None else {"Outline": f"Dice {shared:.2f} with the first"})
            | {
                "Confidence": f"{sure:.0%}" if sure else "",
                "Time": f"{result.model_ms:,.0f} ms",
                "Size": f"{model.size_bytes / 1e6:.1f} MB",
            }
        )
    rows = sorted(
        dict.fromkeys(name for column in columns for name in column),
        key=lambda name: name in ("Confidence", "Time", "Size"),
    )
    text.table(
        (
            (name + " (they disagree)" * (name in differing), *(column.get(name, "") for column in columns))
            for name in rows
        ),
        ("", *results),
    )


def _side(number: int, opened: Opened, name: str, shown: Shown | Result, result: Result, start: int) -> None:
    if isinstance(shown, Result):
        text.notice("error", str(shown.reason), name)
        return
    viewer(
        f"compared-{number}",
        opened.scan,
        opened.image,
        title=name,
        result=result,
        heat=shown.heat,
        link="compare",
        start=start,
    )
    show_result(result)
