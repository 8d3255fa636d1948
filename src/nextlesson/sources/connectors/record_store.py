"""Copying the statements of an xAPI record store into a file of JSON lines."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import msgspec
import urllib3

from nextlesson.errors import InputError
from nextlesson.files import OWNER_ONLY, write_atomically
from nextlesson.sources.connectors.web import RefusedError, Site
from nextlesson.sources.formats.xapi_statement import (
    Activities,
    Activity,
    ContextActivities,
    Page,
    Statement,
)


class _Checkpoint(msgspec.Struct):
    """A pull's progress. It is saved after every page, next to the output file."""

    endpoint: str
    size: int = 0  # of the file; anything past this is a page that was not finished
    next: str | None = None
    began: datetime | None = None  # the start of the pull that `next` belongs to
    complete_until: datetime | None = None


def pull_statements(
    endpoint: str,
    output: Path,
    credentials: str | None,
    overlap: timedelta,
    timeout: float,
    progress: Callable[[int], None],
) -> tuple[int, int]:
    """Adds the statements that the file lacks. Gives how many were added, and how many were malformed."""
    headers = {"X-Experience-API-Version": "1.0.3"}
    if credentials:
        is_basic = ":" in credentials
        headers |= (
            urllib3.make_headers(basic_auth=credentials) if is_basic else {"Authorization": f"Bearer {credentials}"}
        )
    site, checkpoint_file = Site(endpoint, timeout, headers), output.with_name(f".{output.name}.pull")
    path = site.path.removesuffix("/statements") + "/statements"
    checkpoint = _load_checkpoint(site.origin + path, output, checkpoint_file)
    seen, visited, added, malformed = _ids_in(output, checkpoint.size), set(), 0, 0

    def first_page() -> str:
        # Some stores filter `since` on when a thing happened, not on when it arrived, so each pull overlaps the last.
        checkpoint.began = datetime.now(UTC)
        since = {"since": (checkpoint.complete_until - overlap).isoformat()} if checkpoint.complete_until else {}
        return f"{path}?{urlencode(since)}".rstrip("?")

    is_resumed, link = checkpoint.next is not None, checkpoint.next or first_page()
    while link:
        try:
            page = site.fetch(link, Page)
        except RefusedError as error:
            if not is_resumed or error.status in (401, 403):
                raise
            is_resumed, link = False, first_page()  # the link has expired
            continue
        visited.add(link)
        statements = [_stripped(raw) for raw in page.statements]
        new = {each.id or str(-at): each for at, each in enumerate(statements) if each and each.id not in seen}
        seen.update(each.id for each in new.values() if each.id)
        added, malformed = added + len(new), malformed + statements.count(None)
        is_resumed, link = False, site.path_of(page.more) if page.more else ""
        if link in visited:
            raise InputError(f"{site.origin} keeps sending the same page. What came before it is in {output}.")
        checkpoint.next, checkpoint.complete_until = (
            link or None,
            checkpoint.complete_until if link else checkpoint.began,
        )
        _append(output, checkpoint_file, checkpoint, msgspec.json.Encoder().encode_lines(list(new.values())))
        progress(added)
    return added, malformed


def _load_checkpoint(endpoint: str, output: Path, checkpoint_file: Path) -> _Checkpoint:
    if not output.exists():
        return _Checkpoint(endpoint)
    try:
        checkpoint = msgspec.json.decode(checkpoint_file.read_bytes(), type=_Checkpoint)
    except (OSError, msgspec.MsgspecError):
        checkpoint = None
    if checkpoint is None or checkpoint.endpoint != endpoint or checkpoint.size > output.stat().st_size:
        raise InputError(f"{output} exists, and is not an earlier pull from this record store. Choose another name.")
    return checkpoint


def _ids_in(output: Path, size: int) -> set[str | None]:
    if not size:
        return set()
    os.truncate(output, size)
    with output.open("rb") as lines:
        return {each.id for each in map(msgspec.json.Decoder(Statement).decode, lines)} - {None}


def _append(output: Path, checkpoint_file: Path, checkpoint: _Checkpoint, lines: bytes) -> None:
    def save(saved: _Checkpoint) -> None:
        with write_atomically(checkpoint_file, OWNER_ONLY) as file:
            file.write(msgspec.json.encode(saved))

    if not output.exists():  # so that a pull that is killed during its first page can still go on
        save(_Checkpoint(checkpoint.endpoint))
    try:
        with open(output, "ab", opener=lambda name, flags: os.open(name, flags, OWNER_ONLY)) as file:
            with suppress(PermissionError):  # only its owner may
                output.chmod(OWNER_ONLY)  # the opener's mode does not reach a file that exists
            file.truncate(checkpoint.size)
            file.write(lines)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Run the command again to go on.") from None
    checkpoint.size += len(lines)
    save(checkpoint)


def _stripped(raw: msgspec.Raw) -> Statement | None:
    """Only the fields that are read, so that no name, address or answer is saved."""

    def filtered(kind: Any, part: msgspec.Raw) -> msgspec.Raw:
        return msgspec.Raw(msgspec.json.encode(msgspec.json.decode(part, type=kind)))

    try:
        statement = msgspec.json.decode(raw, type=Statement)
        activities = statement.context.activities
        context = statement.context_with(
            Activities(filtered(ContextActivities, activities.parent), filtered(ContextActivities, activities.grouping))
        )
        return msgspec.structs.replace(statement, object=filtered(Activity, statement.object), context=context)
    except msgspec.MsgspecError:
        return None
