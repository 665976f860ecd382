"""`triscope history`."""

from typing import Annotated

import typer

from ..errors import TriscopeError
from ..settings import RESEARCH_USE, home
from .output import AsJson, describe, show, show_json


def history(patient: Annotated[str, typer.Argument(help="The patient's ID.")], as_json: AsJson = False) -> None:
    """List a patient's cases, oldest first."""
    from ..records.store import Store

    store = Store(home())
    found = store.patient(patient)
    if found is None:
        raise TriscopeError(f"There is no patient with the ID {patient!r}.")
    cases = store.history(patient)
    if as_json:
        for case in cases:
            show_json(case.line())
    else:
        described = (describe(case.result, f"{case.taken_on}  case {case.case_id}") for case in cases)
        show("\n".join([found.label, *described, RESEARCH_USE]))
