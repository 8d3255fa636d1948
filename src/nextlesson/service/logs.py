"""The service's log: a line of JSON per event on standard error. It never holds a learner's id or a key."""

import json
import logging
import traceback
from datetime import UTC, datetime

from nextlesson.errors import StoreError

_logger = logging.getLogger("nextlesson.service")


def log(event: str, **fields: object) -> None:
    _logger.info(event, extra={"fields": fields})


def log_failure(event: str, error: BaseException, **fields: object) -> None:
    _logger.error(event, exc_info=error, extra={"fields": fields})


def start_logging() -> None:
    """The library's notices quote what callers sent, so they are kept out."""
    handler, library = logging.StreamHandler(), logging.getLogger("nextlesson")
    handler.setFormatter(_AsJson())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    library.handlers, library.propagate = [logging.NullHandler()], False
    _logger.handlers, _logger.propagate = [handler], False
    _logger.setLevel(logging.INFO)


class _AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": str(record.msg).strip(),  # without its arguments, which other libraries fill with values
            **getattr(record, "fields", {}),
        }
        if isinstance(error := record.exc_info and record.exc_info[1], StoreError):
            line["error"] = str(error)
        elif error:  # its message may quote an id
            frames = traceback.extract_tb(error.__traceback__)[-8:]
            line |= {"error": type(error).__name__, "at": [f"{each.filename}:{each.lineno}" for each in frames]}
        return json.dumps(line)
