"""Copying the statements of an xAPI record store into a file of JSON lines."""

import os
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

import msgspec
import urllib3

from nextlesson.errors import InputError
from nextlesson.files import OWNER_ONLY, write_atomically
from nextlesson.sources.connectors.web import RefusedError, Site
from nextlesson.sources.formats.xapi_statement import Activities, Activity, Around, Context, Page, Statement


class _Place(msgspec.Struct):
    """Where a pull stands. It is saved after every page, beside the file."""

    endpoint: str
    size: int = 0  # of the file; anything past this is a page that was not finished
    next: str | None = None
    began: datetime | None = None  # the pass that `next` belongs to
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
    site, bookmark = Site(endpoint, timeout, headers), output.with_name(f".{output.name}.pull")
    path = site.path.removesuffix("/statements") + "/statements"
    place = _place(site.origin + path, output, bookmark)
    seen, visited, added, malformed = _ids_in(output, place.size), set(), 0, 0

    def first_page() -> str:
        # Some stores filter `since` on when a thing happened, not on when it arrived, so each pull overlaps the last.
        place.began = datetime.now(UTC)
        since = {"since": (place.complete_until - overlap).isoformat()} if place.complete_until else {}
        return f"{path}?{urlencode(since)}".rstrip("?")

    is_resumed, link = place.next is not None, place.next or first_page()
    while link:
        try:
            page = site.fetch(link, Page)
        except RefusedError as error:
            if not is_resumed or error.status in (401, 403):
                raise
            is_resumed, link = False, first_page()  # the store has forgotten the link
            continue
        visited.add(link)
        statements = [_stripped(raw) for raw in page.statements]
        new = {each.id or str(-at): each for at, each in enumerate(statements) if each and each.id not in seen}
        seen.update(each.id for each in new.values() if each.id)
        added, malformed = added + len(new), malformed + statements.count(None)
        is_resumed, link = False, _on_site(site, page.more) if page.more else ""
        if link in visited:
            raise InputError(f"{site.origin} keeps sending the same page. What came before it is in {output}.")
        place.next, place.complete_until = link or None, place.complete_until if link else place.began
        _append(output, bookmark, place, msgspec.json.Encoder().encode_lines(list(new.values())))
        progress(added)
    return added, malformed


def _place(endpoint: str, output: Path, bookmark: Path) -> _Place:
    if not output.exists():
        return _Place(endpoint)
    try:
        place = msgspec.json.decode(bookmark.read_bytes(), type=_Place)
    except (OSError, msgspec.MsgspecError):
        place = None
    if place is None or place.endpoint != endpoint or place.size > output.stat().st_size:
        raise InputError(f"{output} exists, and is not an earlier pull from this record store. Choose another name.")
    return place


def _ids_in(output: Path, size: int) -> set[str | None]:
    if not size:
        return set()
    os.truncate(output, size)
    with output.open("rb") as lines:
        return {each.id for each in map(msgspec.json.Decoder(Statement).decode, lines)} - {None}


def _append(output: Path, bookmark: Path, place: _Place, lines: bytes) -> None:
    def save(saved: _Place) -> None:
        with write_atomically(bookmark, OWNER_ONLY) as file:
            file.write(msgspec.json.encode(saved))

    if not output.exists():  # so that a pull that is killed during its first page can still go on
        save(_Place(place.endpoint))
    try:
        with open(output, "ab", opener=lambda name, flags: os.open(name, flags, OWNER_ONLY)) as file:
            file.truncate(place.size)
            file.write(lines)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Run the command again to go on.") from None
    place.size += len(lines)
    save(place)


def _stripped(raw: msgspec.Raw) -> Statement | None:
    """Only the fields that are read, so that no name, address or answer is saved."""

    def through(kind: Any, part: msgspec.Raw) -> msgspec.Raw:
        return msgspec.Raw(msgspec.json.encode(msgspec.json.decode(part, type=kind)))

    try:
        statement = msgspec.json.decode(raw, type=Statement)
        around = statement.context.activities
        context = Context(Activities(through(Around, around.parent), through(Around, around.grouping)))
        return msgspec.structs.replace(statement, object=through(Activity, statement.object), context=context)
    except msgspec.MsgspecError:
        return None


def _on_site(site: Site, more: str) -> str:
    """`more` is a path from the host's root, not from the endpoint."""
    link = urlsplit(urljoin(f"{site.origin}/", more))
    if link.netloc != urlsplit(site.origin).netloc:
        raise InputError(f"{site.origin} sent a link to another host, {link.netloc}. It was not followed.")
    return f"{link.path}?{link.query}".rstrip("?")
