"""Where scans are analysed: on this computer's cores, or on the workers of a Dask scheduler."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from .analysis import Analysis, Executor, analyze, chosen_model
from .assessment import Progress, Request
from .errors import RefusedError, TriscopeError
from .gate import recognise
from .geometry import Spacing
from .intake.files import File
from .intake.gather import read_one
from .intake.scan import Frames, Scan
from .result import ModelUsed, Result
from .runtime.library import Library
from .runtime.model import Model
from .terms import Modality

CONNECT_SECONDS = 20


@contextmanager
def executor_at(scheduler: str | None) -> Iterator[Executor]:
    if not scheduler:
        yield Executor()
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except ImportError as error:
        raise TriscopeError('A scheduler needs Dask. Install ".[site]".') from error
    except (OSError, ValueError) as error:
        raise TriscopeError(f"The Dask scheduler at {scheduler} cannot be reached.") from error
    with client:
        if not (threads := sum(client.nthreads().values())):
            raise TriscopeError(f"The Dask scheduler at {scheduler} has no workers.")
        yield _OnDask(client, 2 * threads)


class _OnDask(Executor):
    """The files travel with each task, so workers need Triscope and its models, and no shared disk."""

    def __init__(self, client: Any, width: int) -> None:
        self._client, self.width = client, width

    def analyze(
        self, scan: Scan, request: Request, library: Library, progress: Progress, model: Model | None
    ) -> Analysis:
        from distributed import KilledWorker

        def task(order: str, contents: list[bytes], volume: object) -> Any:
            """Sent as code, because the package is `triscope.core` where it is installed and `core` in a checkout."""
            from importlib import import_module, util

            return import_module("triscope." * bool(util.find_spec("triscope")) + "core.executor").on_worker(
                order, contents, volume
            )

        model = model or chosen_model(request, library)
        order = {
            "request": request.model_copy(update={"model": model and model.name}).model_dump(mode="json"),
            "defaults": {modality: names[0] for modality in Modality if (names := library.names(modality))},
            "names": [file.name for file in scan.files],
            **{name: getattr(scan, name) for name in ("stacked", "modality", "hounsfield", "spacing", "positions_mm")},
        }
        volume = None if scan.files else np.stack([scan.frame(index) for index in range(scan.frames.count)])
        try:
            answer = self._client.submit(
                task, json.dumps(order), [file.read() for file in scan.files], volume, pure=False
            ).result()
        except KilledWorker as error:
            raise RefusedError("Several workers died on this scan.") from error
        except Exception as error:
            raise TriscopeError(
                f"The Dask workers failed: {type(error).__name__}. They need this version of Triscope."
            ) from error
        if "result" not in answer:
            raise (RefusedError if answer["refused"] else TriscopeError)(answer["reason"])
        result = Result.model_validate_json(answer["result"])
        assert result.model and result.findings  # noqa: PT018
        model = model or library.model(result.model.name)
        if result.model != ModelUsed.of(model):
            raise TriscopeError(f"A Dask worker has another file for {model.name} than this computer.")
        # The wording is this site's own.
        result = result.model_copy(
            update={
                "source": scan.source,
                "set_aside": scan.set_aside,
                "notes": tuple(dict.fromkeys((*scan.notes, *result.notes))),
            }
        ).with_findings(result.findings)
        return Analysis(scan, request, model, result)


def on_worker(order: str, contents: list[bytes], volume: Any) -> dict[str, Any]:
    given, library = json.loads(order), _library()
    try:
        if contents:
            scan = read_one(list(map(File.holding, given["names"], contents)), stack=given["stacked"])
        else:
            scan = Scan(
                Frames.of(volume),
                modality=given["modality"] and Modality(given["modality"]),
                hounsfield=given["hounsfield"],
            )
            scan = replace(
                scan,
                spacing=given["spacing"] and Spacing(*given["spacing"]),
                positions_mm=given["positions_mm"] and tuple(given["positions_mm"]),
            )
        request = Request.model_validate(given["request"])
        if request.model is None:
            request = request.model_copy(
                update={"model": given["defaults"][recognise(scan, library.gate(), request.modality)]}
            )
        return {"result": analyze(scan, request, library).result.model_dump_json()}
    except TriscopeError as error:
        return {"refused": isinstance(error, RefusedError), "reason": str(error)}


@cache
def _library() -> Library:
    return Library()
