"""From the import form to `Files`, and the notices that reading them gives."""

import logging
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from starlette.datastructures import FormData, UploadFile

from nextlesson.errors import InputError
from nextlesson.store.importing.files import Files

_OPTIONS = ("level", "timezone", "dates", "site_url", "encoding", "catalogue")
_SIDES = ("items", "learners", "prerequisites")


def files_of(form: FormData, given: dict[str, str], folder: Path) -> Files:
    def saved(field: str) -> list[Path]:
        paths = []
        for number, sent in enumerate(
            each for each in form.getlist(field) if isinstance(each, UploadFile) and each.filename
        ):
            (own := folder / f"{field}-{number}").mkdir()
            paths.append(own / (re.sub(r"[/\\\0]|^\.+", "_", sent.filename or "")[-60:]))
            with paths[-1].open("wb") as file:
                shutil.copyfileobj(sent.file, file)
        return paths

    options: dict[str, Any] = {name: given[name] for name in _OPTIONS if given.get(name)}
    if columns := {
        role: given[f"{role}_column"] for role in ("learner", "item", "time") if given.get(f"{role}_column")
    }:
        options["columns"] = columns
    if id_maps := saved("id_map"):
        options["id_map"] = id_maps[0]
    events, sides = saved("events"), {side: path for side in _SIDES for path in saved(side)}
    if not events and not sides and "id_map" not in options:
        raise InputError("Choose a file first.")
    return Files(events, sides.get("items"), sides.get("learners"), sides.get("prerequisites"), options=options)


@contextmanager
def collected_notices() -> Iterator[list[str]]:
    """Collect the warnings that are logged in this thread."""
    found, thread = [], threading.get_ident()

    class Collecting(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                found.append(record.getMessage())

    logger, handler = logging.getLogger("nextlesson"), Collecting()
    logger.addHandler(handler)
    try:
        yield found
    finally:
        logger.removeHandler(handler)
