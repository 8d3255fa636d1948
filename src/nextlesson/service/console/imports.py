"""The import pages: upload, preview, confirmation, progress and undo."""

import io
import json
import re
import secrets
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from fastapi import Depends, Form, HTTPException, Request, Response
from starlette.datastructures import FormData

from nextlesson.errors import InputError, NextlessonError, StoreError
from nextlesson.service.console.advice import for_console, for_preview, is_about_columns
from nextlesson.service.console.finding import PageNumber, paged
from nextlesson.service.console.mapping_form import CHOICES, corrected_fields, corrected_mappings
from nextlesson.service.console.session import Console, SignedIn, back_to, section
from nextlesson.service.console.upload_form import SentFile, collected_notices, contents_of, files_of, sent_files
from nextlesson.service.logs import log_failure
from nextlesson.service.worker import Worker
from nextlesson.sources.inspection import inspect
from nextlesson.sources.mapping import TablePreview
from nextlesson.store import import_records, keys, tickets, versions
from nextlesson.store.import_records import IMPORTING, INTERRUPTED, ImportRecord
from nextlesson.store.importing import running, undoing, uploads
from nextlesson.store.importing.files import digest_of
from nextlesson.store.importing.preparing import Incoming, prepare
from nextlesson.store.importing.previewing import Preview, preview
from nextlesson.store.state import settings_in, state_in

MAX_UPLOAD_BYTES = 2**30
router = section(prefix="/import", max_body_size=MAX_UPLOAD_BYTES)
Field = Annotated[str, Form()]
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
    given = {name: value.strip() for name, value in form.items() if isinstance(value, str)}
    given.pop("form_token", None)
    return _read(console, secrets.token_urlsafe(16), sent_files(form), given, {})


@router.post("/correct")
def correct(console: SignedIn, form: Annotated[FormData, Depends(_form)]) -> Response:
    """Read the same files again, with the roles and meanings that the preview's form gives."""
    name = str(form.get("upload"))
    with console.worker.store.reading() as connection:
        kept, page = uploads.files(connection, name), uploads.page(connection, name)
    if kept is None or page is None:
        raise InputError(_GONE)
    mappings = kept.mappings | corrected_mappings(msgspec.convert(page["tables"], list[TablePreview]), form)
    sent: list[SentFile] = [(field, file_name, io.BytesIO(content)) for field, file_name, content in kept.files]
    given = corrected_fields(kept.fields, mappings, form)
    return _read(console, name, sent, given, mappings)


@router.get("/mapping")
def download_mapping(console: SignedIn, upload: str, key: str) -> Response:
    with console.worker.store.reading() as connection:
        page = uploads.page(connection, upload) or {"tables": []}
    if not (found := [table["mapping"] for table in page["tables"] if table["headers_key"] == key]):
        raise HTTPException(404, _GONE)
    headers = {"Content-Disposition": 'attachment; filename="mapping.json"'}
    return Response(json.dumps(found[0], indent=2, ensure_ascii=False), headers=headers, media_type="application/json")


@router.get("/understood")
def understood(console: SignedIn, upload: str) -> Response:
    with console.worker.store.reading() as connection:
        page = uploads.page(connection, upload)
    if page is None:
        raise HTTPException(404, _GONE)
    if page.get("problem"):
        return console.page("unclear", 422, **page, upload=upload, **CHOICES)
    page["preview"] = msgspec.convert(page["preview"], Preview)
    return console.page("understood", **page, upload=upload, **CHOICES)


@router.post("/revise")
def revise(
    console: SignedIn,
    upload: Field,
    catalogue: Annotated[Literal["full", "changes"] | None, Form()] = None,
    prerequisites: Annotated[Literal["replace", "add"] | None, Form()] = None,
) -> Response:
    """Take a table for something else than the preview did, and preview again."""
    with console.worker.store.reading() as connection:
        incoming, page = uploads.get(connection, upload), uploads.page(connection, upload)
    if incoming is None or page is None:
        raise InputError(_GONE)
    details = incoming.details
    details.catalogue = catalogue or details.catalogue
    details.prerequisites = details.prerequisites and (prerequisites or details.prerequisites)
    details.input_digest = digest_of(details.input_digest, catalogue, prerequisites)
    return _to_preview(console, upload, incoming, page)


@router.post("/confirm")
def confirm(console: SignedIn, upload: Field, discard: Annotated[bool, Form()] = False) -> Response:
    worker, record = console.worker, None
    if not discard:
        with worker.store.reading() as connection:
            incoming = uploads.get(connection, upload)
        if incoming is None:
            raise InputError(_GONE)
        record = running.begin(worker.store, incoming)
        if record and len(incoming.data.events) <= running.CHUNK:  # too short to need a progress bar
            _store(worker, record, incoming)
        elif record:
            threading.Thread(target=_store, args=(worker, record, incoming), daemon=True).start()
    with worker.store.writing() as connection:
        uploads.drop(connection, upload)
    return back_to("/import/progress", id=record.id) if record else back_to("/import", done=None if discard else "same")


@router.get("/progress")
def progress(console: SignedIn, id: str) -> Response:
    with console.worker.store.reading() as connection:
        record, report = (
            import_records.find(connection, id),
            json.loads(tickets.get(connection, f"import {id}") or "{}"),
        )
        state, run = state_in(connection), versions.running(versions.listed(connection))
    if record is None:
        raise HTTPException(404, "There is no such import.")
    if record.status == INTERRUPTED:
        problem = report.get("problem", "The import was interrupted.")
        raise InputError(f"{problem} Nothing of it counts. Upload the same files again.")
    is_loaded = console.worker.models.now().engine.model == versions.name_of(state.model)
    if record.status != IMPORTING and not run and not state.is_training_wanted and is_loaded:
        return back_to("/", done="import" if state.model else "stored")
    return console.page("progress", record=record, share=report.get("done", 0), running=run)


@router.get("/history")
def history(console: SignedIn, page: PageNumber = 1) -> Response:
    with console.worker.store.reading() as connection:
        records = import_records.listed(connection)
    key_names = {key.id: key.name for key in keys.by_digest(console.worker.store).values()}
    return console.page("imports", found=paged(records, page), key_names=key_names)


@router.post("/undo")
def undo(console: SignedIn, id: Field) -> Response:
    undoing.undo(console.worker.store, id)
    return back_to("/import/history", done="undo")


def _read(
    console: Console, name: str, sent: list[SentFile], given: dict[str, str], mappings: dict[str, dict[str, Any]]
) -> Response:
    """Preview the files. Where a choice on the page could mend a refusal, show the table with the question."""
    store, tables, outcome = console.worker.store, list[TablePreview](), None
    with tempfile.TemporaryDirectory() as folder, collected_notices() as notices:

        def without_folder(text: str) -> str:
            return re.sub(re.escape(folder) + r"/\w+-\d+/", "", text)

        try:
            files = files_of(sent, given, mappings, Path(folder))
            outcome = prepare(store, files, console.key.id, tables)
        except InputError as error:
            refusal = error
    can_correct = bool(tables) and sum(content.seek(0, io.SEEK_END) for *_, content in sent) <= uploads.MAX_KEPT_BYTES
    if outcome is None and not (can_correct and (mappings or is_about_columns(refusal))):
        return console.page("import", 422, is_first=False, problem=without_folder(for_console(refusal)), given=given)

    with store.writing() as connection:
        uploads.drop(connection, name)
        saved = settings_in(connection).mappings
        if can_correct:
            uploads.keep_files(connection, name, uploads.Upload(given, contents_of(sent), mappings))
    shown = {table.headers_key: table for table in tables}.values()
    for table in shown:
        table.name = without_folder(table.name)
    page: dict[str, Any] = {
        "tables": list(shown),
        "can_correct": can_correct,
        "remembered": [key for key, mapping in saved.items() if mapping and mappings.get(key, mapping) == mapping],
        "dates": given.get("dates"),
    }
    if outcome is None:
        with store.writing() as connection:
            uploads.keep_page(connection, name, page | {"problem": without_folder(for_preview(refusal))})
        return back_to("/import/understood", upload=name)
    page |= _findings(outcome, bool(files.events), without_folder) | {"notices": list(map(without_folder, notices))}
    return _to_preview(console, name, outcome, page)


def _findings(incoming: Incoming, has_events: bool, without_folder: Callable[[str], str]) -> dict[str, Any]:
    data = incoming.data
    sides = {
        "items": data.report.listed_items,
        "learners": 0 if data.learners is None else len(data.learners),
        "prerequisites": len(data.prerequisites),
    }
    found = inspect(data) if has_events else None
    for file in found["files"] if found else ():
        file["name"] = without_folder(file["name"])
    return {"found": found, "sides": sides}


def _to_preview(console: Console, name: str, incoming: Incoming, page: dict[str, Any]) -> Response:
    store = console.worker.store
    found = preview(store, incoming, console.worker.settings.oldest())
    incoming.details.catalogue = found.details.catalogue  # what is confirmed is what was shown
    with store.writing() as connection:
        uploads.keep(connection, name, incoming, page | {"preview": found})
    return back_to("/import/understood", upload=name)


def _store(worker: Worker, record: ImportRecord, incoming: Incoming) -> None:
    def report(**news: object) -> None:
        with worker.store.writing() as connection:
            tickets.put(connection, f"import {record.id}", uploads.SECONDS, json.dumps(news).encode())

    try:
        running.finish(
            worker.store, record, incoming, worker.settings.oldest(), lambda done: report(done=done), trains=True
        )
    except Exception as error:
        log_failure("import failed", error)
        with suppress(StoreError):
            report(problem=str(error) if isinstance(error, NextlessonError) else "The import failed.")
