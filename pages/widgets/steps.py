"""Each step as a picture with its parameters, ending with exactly the pixels that the model gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import chain, dropwhile

import streamlit as st

from core.geometry import resize
from core.steps.base import RegionStep
from core.steps.grey import Window
from core.steps.pipeline import Prepared, Stage

from .routes import Served

THUMBNAIL_PX = 360


@dataclass(frozen=True)
class Card:
    title: str
    picture: Served
    details: str


def shown_stages(passes: Sequence[Prepared]) -> list[Stage]:
    """A second look is shown from its own region on: the steps before that are the detector's again."""
    first, *later = passes
    own = (dropwhile(lambda stage: not isinstance(stage.step, RegionStep), each.stages) for each in later)
    return [*first.stages, *chain(*own)]


def cards(passes: Sequence[Prepared]) -> list[Card]:
    readers = {id(each.stages[-1]): name for each, name in zip(passes, ("model", "second look"), strict=False)}
    return [_card(number, stage, readers.get(id(stage))) for number, stage in enumerate(shown_stages(passes), 1)]


def show_steps(shown: list[Card]) -> None:
    """As one element with its pictures on our own route, which a click then neither sends nor hashes again."""
    figures = (
        f'<figure><img src="{card.picture.url}/0.png" alt="">{escape(card.title)}'
        f'<div class="aside">{escape(card.details)}</div></figure>'
        for card in shown
    )
    st.html(f'<div class="steps">{"".join(figures)}</div>')


def _card(number: int, stage: Stage, reader: str | None) -> Card:
    picture = stage.picture
    pixels = Window(keep_colour=True).apply(picture).pixels
    if not reader:
        zoom = min(1, THUMBNAIL_PX / max(picture.width, picture.height))
        pixels = resize(pixels, max(1, round(picture.width * zoom)), max(1, round(picture.height * zoom)))
    values = {**stage.step.model_dump(exclude={"kind"}), **picture.found}
    lines = [
        f"{picture.width} × {picture.height} px",
        *(f"{name.replace('_', ' ')}: {each}" for name, each in values.items()),
    ]
    return Card(
        f"{number}. {stage.step.title}" + f": what the {reader} gets" * bool(reader),
        Served(1, lambda _: pixels),
        "\n".join(lines),
    )
