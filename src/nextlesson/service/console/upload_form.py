"""From the import form to `Files`, and the notices that reading them gives."""

import logging
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from starlette.datastructures import FormData, UploadFile

from nextlesson.errors import InputError
from nextlesson.store.importing.files import Files

_OPTIONS = ("level", "timezone", "dates", "site_url", "encoding", "catalogue")
_SIDES = ("items", "learners", "prerequisites")


SentFile = tuple[str, str, BinaryIO]  # with its field and its name


def sent_files(form: FormData) -> list[SentFile]:
    sent = [(field, each) for field in ("events", *_SIDES, "id_map") for each in form.getlist(field)]
    return [(field, each.filename, each.file) for field, each in sent if isinstance(each, UploadFile) and each.filename]


def contents_of(sent: list[SentFile]) -> list[tuple[str, str, bytes]]:
    for *_, content in sent:
        content.seek(0)
    return [(field, name, content.read()) for field, name, content in sent]


def files_of(sent: list[SentFile], given: dict[str, str], mappings: dict[str, dict[str, Any]], folder: Path) -> Files:
    def saved(field: str) -> list[Path]:
        paths = []
        for number, (_, name, content) in enumerate(each for each in sent if each[0] == field):
            (own := folder / f"{field}-{number}").mkdir()
            paths.append(own / (re.sub(r"[/\\\0]|^\.+", "_", name)[-60:]))
            with paths[-1].open("wb") as file:
                shutil.copyfileobj(content, file)
        return paths

    options: dict[str, Any] = {name: given[name] for name in _OPTIONS if given.get(name)}
    if columns := {
        role: given[f"{role}_column"] for role in ("learner", "item", "time") if given.get(f"{role}_column")
    }:
        options["columns"] = columns
    if mappings:
        options["saved_mappings"] = mappings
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
