"""The import pages: upload, preview, confirmation and progress."""

import json
import logging
import re
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Form, HTTPException, Request, Response
from starlette.datastructures import FormData, UploadFile

from nextlesson.errors import InputError, NextlessonError, StoreError
from nextlesson.service.console.advice import for_console
from nextlesson.service.console.session import SignedIn, back_to, section
from nextlesson.service.logs import log_failure
from nextlesson.service.worker import Worker
from nextlesson.sources.inspection import inspect
from nextlesson.store import importing, reading, tickets, uploads, versions
from nextlesson.store.state import settings_in, state_in

MAX_UPLOAD_BYTES = 2**30
router = section(prefix="/import", max_body_size=MAX_UPLOAD_BYTES)
_OPTIONS = ("level", "timezone", "dates", "site_url", "encoding")
_SIDES = ("items", "learners", "prerequisites")
_GONE = "That upload has expired, or has been imported or discarded already."


async def _form(request: Request) -> FormData:
    return await request.form()


@router.get("")
def upload_page(console: SignedIn) -> Response:
    with console.worker.store.reading() as connection:
        is_first, settings = not state_in(connection).last_seq, settings_in(connection)
    given = {} if is_first else {"timezone": settings.timezone, "site_url": settings.site_url or ""}
    return console.page("import", is_first=is_first, problem=None, given=given)


@router.post("")
def upload(console: SignedIn, form: Annotated[FormData, Depends(_form)]) -> Response:
    store, given = console.worker.store, {name: value.strip() for name, value in form.items() if isinstance(value, str)}
    with tempfile.TemporaryDirectory() as folder, _notices() as notices:

        def without_folder(text: str) -> str:
            return re.sub(re.escape(folder) + r"/\w+-\d+/", "", text)

        try:
            incoming = importing.prepare(store, _files(form, given, Path(folder)))
        except InputError as error:
            return console.page("import", 422, is_first=False, problem=without_folder(for_console(error)), given=given)
    data = incoming.data
    sides = {
        "items": data.report.listed_items,
        "learners": 0 if data.learners is None else len(data.learners),
        "prerequisites": len(data.prerequisites),
    }
    found = inspect(data) if incoming.files.events else None
    for file in found["files"] if found else ():
        file["name"] = without_folder(file["name"])
    preview = {
        "found": found,
        "sides": sides,
        "level": data.report.options["level"],
        "notices": list(map(without_folder, notices)),
    }
    with store.writing() as connection:
        uploads.keep(connection, name := secrets.token_urlsafe(16), incoming, preview)
    return back_to("/import/understood", upload=name)


@router.get("/understood")
def understood(console: SignedIn, upload: str) -> Response:
    with console.worker.store.reading() as connection:
        preview, settings = uploads.preview(connection, upload), settings_in(connection)
    if preview is None:
        raise HTTPException(404, _GONE)
    return console.page("understood", **preview, is_level_fixed=bool(settings.level), upload=upload)


@router.post("/confirm")
def confirm(console: SignedIn, upload: Annotated[str, Form()], discard: Annotated[bool, Form()] = False) -> Response:
    worker = console.worker
    with worker.store.writing() as connection:
        incoming = uploads.take(connection, upload)
    if discard:
        return back_to("/import")
    if incoming is None:
        raise InputError(_GONE)
    importing.begin(worker.store, incoming)
    _report(worker, upload, done=0)
    threading.Thread(target=_store, args=(worker, upload, incoming), daemon=True).start()
    return back_to("/import/progress", upload=upload)


@router.get("/progress")
def progress(console: SignedIn, upload: str) -> Response:
    with console.worker.store.reading() as connection:
        report = tickets.get(connection, f"import {upload}")
        state, runs = state_in(connection), versions.listed(connection)
    if report is None:
        raise HTTPException(404, "That import is over.")
    found, snapshot = json.loads(report), console.worker.models.now()
    if "outcome" not in found and time.time() - found["at"] > 2 * importing.LEASE_SECONDS:
        found["problem"] = "The service stopped during the import."
    if "problem" in found:
        raise InputError(f"{found['problem']} Upload the same files again: what is stored will not be added twice.")
    running = versions.running(runs)
    is_loaded = snapshot.engine.model == versions.name_of(state.model)
    if "outcome" in found and not running and not state.is_training_wanted and is_loaded:
        return back_to("/", done="import" if state.model else "stored")
    return console.page("progress", report=found, running=running)


def _files(form: FormData, given: dict[str, str], folder: Path) -> importing.Files:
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
    return importing.Files(
        events, sides.get("items"), sides.get("learners"), sides.get("prerequisites"), options=options
    )


@contextmanager
def _notices() -> Iterator[list[str]]:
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


def _store(worker: Worker, upload: str, incoming: importing.Incoming) -> None:
    try:
        oldest, began = worker.settings.oldest(), time.time()
        outcome = importing.finish(worker.store, incoming, oldest, lambda done: _report(worker, upload, done=done))
        with worker.store.writing() as connection:
            runs = versions.listed(connection)
            if not (runs and runs[0].started > began) and reading.is_enough_to_train(connection):
                versions.request_training(connection)
        _report(worker, upload, done=1, outcome=outcome)
    except Exception as error:
        log_failure("import failed", error)
        with suppress(StoreError):
            _report(worker, upload, problem=str(error) if isinstance(error, NextlessonError) else "The import failed.")


def _report(worker: Worker, upload: str, **report: Any) -> None:
    with worker.store.writing() as connection:
        tickets.put(connection, f"import {upload}", uploads.SECONDS, json.dumps(report | {"at": time.time()}).encode())
