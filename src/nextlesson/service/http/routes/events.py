"""Events: in nextlesson's own form, as xAPI statements, and as Caliper envelopes."""

import re
from collections.abc import Awaitable
from email.message import Message
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from fastapi import APIRouter, HTTPException, Query, Request, Response

from nextlesson.errors import InputError
from nextlesson.service.http.auth import CurrentWorker, guarded, parsed_json, source_of
from nextlesson.service.http.schemas import Batch, Event, Id, Receipt
from nextlesson.service.limits import MAX_PER_BATCH
from nextlesson.sources.receiving import statements_in
from nextlesson.store import events as stored
from nextlesson.store import intake

router, standards_router = guarded("write", "plugin", tag="events"), guarded("write", tag="events")
open_router = APIRouter(tags=["events"])
XAPI_VERSION = "1.0.3"
_CODES = {name: code for code, name in enumerate(stored.TYPES)}
_STATEMENT = {
    "actor": {"account": {"homePage": "https://learn.example.org", "name": "287"}},
    "verb": {"id": "http://adlnet.gov/expapi/verbs/completed"},
    "object": {"id": "https://learn.example.org/course/view.php?id=36"},
    "timestamp": "2026-03-31T09:30:00Z",
}
_ENVELOPE = {
    "sensor": "https://learn.example.org/sensor",
    "sendTime": "2026-03-31T09:30:01Z",
    "dataVersion": "http://purl.imsglobal.org/ctx/caliper/v1p2",
    "data": [{"actor": "ana", "action": "Viewed", "object": "sql-1", "eventTime": "2026-03-31T09:30:00Z"}],
}


def _taking(example: object, *types: str) -> dict[str, Any]:
    content = {"application/json": {"schema": {"type": types}, "example": example}}
    return {"requestBody": {"required": True, "content": content}}


@router.post("/v1/events")
async def events(request: Request, worker: CurrentWorker, sent: Batch[Event]) -> Receipt:
    """200 means that all of them are on disk. Sending one again changes nothing."""
    snapshot = await worker.models.settled(request.state.store_state)
    zone = ZoneInfo(snapshot.settings.timezone)
    found = [
        stored.Event(
            each.learner,
            item,
            (each.time if each.time.tzinfo else each.time.replace(tzinfo=zone)).timestamp() if each.time else None,
            _CODES[each.type or ("view" if each.rating is None else "rate")],
            each.rating,
            each.id,
            given_item=given,
        )
        for each in sent
        if (item := snapshot.settings.item_ids.get(given := snapshot.unmapped_item_id(each.item), given))
    ]
    outcome = await worker.receivers.events.submit(intake.Batch(source_of(request), found))
    outcome[stored.LEFT_OUT] += len(sent) - len(found)
    return Receipt(stored=outcome.pop(stored.STORED, 0), skipped=+outcome)


@standards_router.post("/xapi/statements", openapi_extra=_taking([_STATEMENT], "array", "object"))
@standards_router.post("/xapi/statements/", include_in_schema=False)
async def post_statements(request: Request, worker: CurrentWorker) -> list[str | None]:
    """One statement or a list. Gives their ids, also for those that were known or say nothing about learning."""
    return await _take_statements(request, worker, None)


@standards_router.put("/xapi/statements", status_code=204, openapi_extra=_taking(_STATEMENT, "object"))
@standards_router.put("/xapi/statements/", status_code=204, include_in_schema=False)
async def put_statement(
    request: Request, worker: CurrentWorker, given_id: Annotated[Id | None, Query(alias="statementId")] = None
) -> None:
    """One statement, as Open edX sends them."""
    await _take_statements(request, worker, given_id)


@open_router.get("/xapi/about")
async def about() -> dict[str, list[str]]:
    """For senders that test their connection. It needs no key."""
    return {"version": [XAPI_VERSION]}


@standards_router.post("/caliper", response_class=Response, openapi_extra=_taking(_ENVELOPE, "object"))
async def caliper(request: Request, worker: CurrentWorker) -> None:
    """A Caliper 1.1 or 1.2 envelope."""
    envelope = await request.json()
    if not isinstance(envelope, dict) or not isinstance(envelope.get("data"), list) or "dataVersion" not in envelope:
        raise HTTPException(400, "A Caliper envelope is an object with `dataVersion` and the list `data`.")
    if not str(envelope["dataVersion"]).endswith(("caliper/v1p1", "caliper/v1p2")):
        raise HTTPException(422, "dataVersion: Caliper 1.1 and 1.2 are understood.")
    _check_length(envelope["data"])
    await _or_400(worker.receivers.envelopes.submit((source_of(request), [envelope])))


async def _take_statements(request: Request, worker: CurrentWorker, given_id: str | None) -> list[str | None]:
    _check_length(parsed_json(body := await _statements_part(request)))
    try:
        statements = statements_in(body, given_id)
    except InputError as error:
        raise HTTPException(400, str(error)) from None
    if statements:
        await _or_400(worker.receivers.statements.submit((source_of(request), statements)))
    return [each.id for each in statements]


async def _statements_part(request: Request) -> bytes:
    """Some senders always use xAPI's form for attachments, whose first part holds the statements."""
    kind = request.headers.get("content-type", "")
    if not kind.lower().startswith("multipart/mixed"):
        return await request.body()
    body, header = b"".join([chunk async for chunk in request.stream()]), Message()
    header["Content-Type"] = kind
    # Only the first part is parsed, since attachments are not kept.
    delimiter = b"--" + header.get_boundary("").encode()
    parts = (b"\n" + body).split(b"\n" + delimiter, 2)
    first = re.split(rb"\n\r?\n", parts[1], maxsplit=1) if len(parts) == 3 and delimiter != b"--" else ()
    if len(first) != 2:
        raise HTTPException(400, "The multipart body has no part inside the boundary that its Content-Type names.")
    return first[1]


def _check_length(sent: object) -> None:
    if isinstance(sent, list) and len(sent) > MAX_PER_BATCH:
        raise HTTPException(413, f"body: a batch holds at most {MAX_PER_BATCH:,} events.")


async def _or_400(stored: Awaitable[None]) -> None:
    """The status that both specifications ask for."""
    try:
        await stored
    except InputError as error:
        raise HTTPException(400, str(error)) from None
