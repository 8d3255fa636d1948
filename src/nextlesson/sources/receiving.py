"""Reading the xAPI and Caliper events that platforms push. One broken event rejects the whole request."""

import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from nextlesson.data.dataset import Dataset
from nextlesson.data.import_report import FileReport
from nextlesson.errors import InputError
from nextlesson.sources.formats import caliper, xapi
from nextlesson.sources.formats.xapi_statement import Activity, Statement
from nextlesson.sources.import_buffer import ImportBuffer
from nextlesson.sources.options import Options
from nextlesson.sources.reading import read_buffer

CountKnown = Callable[[set[str]], int]
"""How many of these ids are known items."""

DERIVED_ID = "6e6c0000-"  # starts the id of a statement that had neither id nor time, which does not identify an event
_decode_statements = msgspec.json.Decoder(list[Statement] | Statement).decode


def statements_in(body: bytes, given_id: str | None) -> list[Statement]:
    """Parse statements. One without an id gets an id derived from its content."""
    try:
        found, copies = _decode_statements(body), Counter[bytes]()
        if isinstance(found, Statement):
            found = [msgspec.structs.replace(found, id=found.id or given_id)]
        return [each if each.id else msgspec.structs.replace(each, id=_id_of(each, copies)) for each in found]
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise InputError(f"This is not an xAPI statement, or a list of them: {error}.") from None


def read_statements(statements: list[Statement], options: Options, count_known: CountKnown) -> Dataset:
    buffer = _new_buffer("xAPI", options)
    xapi.read_statements(statements, buffer)
    return _dataset(buffer, count_known)


def read_envelopes(envelopes: Sequence[dict[str, Any]], options: Options, count_known: CountKnown) -> Dataset:
    buffer = _new_buffer("Caliper", options)
    caliper.read_envelopes(envelopes, buffer)
    return _dataset(buffer, count_known)


def _id_of(statement: Statement, copies: Counter[bytes]) -> str:
    """With no time, identical statements in one request are real repeats."""
    target, time = msgspec.json.decode(statement.object, type=Activity).id, statement.timestamp or statement.stored
    content = msgspec.json.encode((statement.actor, statement.verb, target, statement.result, time), order="sorted")
    if time:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, content.decode()))
    copies[content] += 1
    return DERIVED_ID + str(uuid.uuid5(uuid.NAMESPACE_URL, f"{copies[content]} {content.decode()}"))[len(DERIVED_ID) :]


def _new_buffer(name: str, options: Options) -> ImportBuffer:
    buffer = ImportBuffer(options)
    buffer.files.append(FileReport("The request", name))
    return buffer


def _dataset(buffer: ImportBuffer, count_known: CountKnown) -> Dataset:
    if buffer.file.broken:
        raise InputError(f"Nothing was stored: {'; '.join(buffer.file.examples) or 'an event is malformed'}.")
    if buffer.options.level is not None:
        return read_buffer(buffer)
    # A few events are too few to choose the level by. Use courses, unless the catalogue lists resources.
    courses, resources = (
        {each for rows in buffer.activity for each in rows[level].drop_nulls()} for level in ("course", "resource")
    )
    is_of_courses = courses and count_known(courses) >= min(1, count_known(resources))
    buffer.options = replace(buffer.options, level="course" if is_of_courses else "resource")
    data = read_buffer(buffer)
    # Events that name no course do not fix the store's level.
    return (
        data if courses else replace(data, report=replace(data.report, options={**data.report.options, "level": None}))
    )
