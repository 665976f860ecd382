"""Keeping patients out of the log."""

import logging
import traceback
from typing import Any


def hide_values() -> None:
    """From now on an exception is logged with its type and its place alone. Its message may quote a name."""

    def record(*arguments: Any, **options: Any) -> logging.LogRecord:
        made = logging.LogRecord(*arguments, **options)
        if made.exc_info and made.exc_info[0]:
            kind, _, frames = made.exc_info
            made.msg, made.args, made.exc_info = f"{kind.__name__} at\n{''.join(traceback.format_tb(frames))}", (), None
        return made

    logging.setLogRecordFactory(record)
