"""xAPI statements, in any of their file shapes."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from typing import Any

import polars as pl

from nextlesson.data.enrolments import BEGINNINGS, ENDINGS
from nextlesson.sources.formats.moodle_enrolments import is_assigned
from nextlesson.sources.formats.parsed_events import PARSED_EVENT_SCHEMA, add_events, value_at
from nextlesson.sources.formats.xapi_meaning import VOIDING, parse_statement
from nextlesson.sources.formats.xapi_statement import Page, Statement
from nextlesson.sources.import_buffer import BROKEN, ImportBuffer
from nextlesson.sources.io.records import BATCH, Records, map_distinct
from nextlesson.sources.platform_ids import address_hashes, site_of

logger = logging.getLogger(__name__)
HASHED = "sha1"  # the realm of a learner who is known only by the hash of an e-mail address


def recognises(record: dict[str, Any]) -> bool:
    return isinstance(record.get("statements"), list) or (
        value_at(record, "verb", "id") is not None and "actor" in record
    )


def read(records: Records, buffer: ImportBuffer) -> None:
    if "statements" in records.sample()[0]:
        pages = records
        records = replace(pages, raw=lambda: _statements_of(pages), unit="statement")
    for batch in records.batches(Statement):
        read_statements(batch, buffer)


def _statements_of(pages: Records) -> Iterator[list[bytes]]:
    more = None
    for page in (page for batch in pages.batches(Page) for page in batch):
        more = page.more
        for start in range(0, len(page.statements), BATCH):
            yield list(map(bytes, page.statements[start : start + BATCH]))
    if more:
        logger.warning("%s is one page of a longer result. Add its other pages too.", pages.name)


def read_statements(batch: list[Statement], buffer: ImportBuffer) -> None:
    paths = ("object", "context.activities.parent", "context.activities.grouping")
    keys = zip(
        _field(batch, "verb.id"),
        _field(batch, "result"),
        *(map(bytes, _field(batch, each)) for each in paths),
        strict=True,
    )
    parsed_events, row_numbers = map_distinct(
        parse_statement, keys, PARSED_EVENT_SCHEMA | {"object": pl.String, "platform": pl.String}
    )
    if (parsed_events["type"].is_in([*BEGINNINGS, *ENDINGS])).any():
        parsed_events, row_numbers = _with_enrolments(batch, parsed_events, row_numbers)
    buffer.platforms.update(parsed_events["platform"].unique().drop_nulls())
    buffer.voided.append(parsed_events.filter(dropped=VOIDING)["object"].str.to_lowercase())
    if (parsed_events["dropped"] == BROKEN).any():
        buffer.add_examples(["a statement's object or context is malformed"])

    events = _learners(batch, buffer).hstack([_texts(batch, "id").str.to_lowercase(), _texts(batch, "timestamp")])
    time = events["timestamp"]
    key: pl.Expr = pl.when(pl.col("id").is_not_null()).then(pl.col("id").hash())
    if events["id"].has_nulls():  # then it is the same as another with the same actor, verb, object and time
        what = parsed_events.select(pl.struct("type", "object", "enrolment").hash()).to_series().gather(row_numbers)
        alike = pl.struct("learner", "realm", "timestamp", what=pl.lit(what)).hash()
        key = key.fill_null(pl.when(time.is_not_null()).then(alike))
    time = time.fill_null(_texts(batch, "stored")) if time.has_nulls() else time
    add_events(parsed_events, row_numbers, events.select("learner", "realm", "id", time=time, key=key), buffer)


def _with_enrolments(
    batch: list[Statement], parsed: pl.DataFrame, numbers: pl.Series
) -> tuple[pl.DataFrame, pl.Series]:
    """Who made an enrolment, and by which of Moodle's methods, differs between statements that share a parse."""
    at = parsed["type"].is_in([*BEGINNINGS, *ENDINGS]).gather(numbers).arg_true()
    own = [batch[each] for each in at]
    method = pl.lit(pl.Series([each.moodle_method for each in own], dtype=pl.String))
    is_by_another = pl.lit(pl.Series([each.is_by_another for each in own]))
    is_new = pl.lit(pl.Series([not each.verb.id.endswith("resumed") for each in own]))
    is_given = (pl.col("type") == "enrol") & is_new & is_assigned(method, is_by_another)
    added = parsed[numbers.gather(at)].with_columns(
        type=pl.when(is_given).then(pl.lit("assign")).otherwise("type"), enrolment=pl.coalesce(method, "enrolment")
    )
    return pl.concat([parsed, added]), numbers.scatter(
        at, pl.int_range(len(parsed), len(parsed) + len(added), eager=True)
    )


def _learners(batch: list[Statement], buffer: ImportBuffer) -> pl.DataFrame:
    """`learner` and `realm`, from whichever of the four identifiers each actor has. A group is no learner."""
    learner, home = _texts(batch, "actor.account.name"), _texts(batch, "actor.account.home_page")
    homes = home.unique().drop_nulls()
    realm = home.replace(homes, pl.Series(map(site_of, homes), dtype=pl.String))
    if learner.has_nulls():
        address = _texts(batch, "actor.mbox").str.replace(r"(?i)^mailto:", "")
        for written in address.unique().drop_nulls():
            buffer.learner_aliases.update({(HASHED, each): written.lower() for each in address_hashes(written)})
        hashed = _texts(batch, "actor.mbox_sha1sum").str.to_lowercase()
        learner = (
            learner.fill_null(address.str.to_lowercase()).fill_null(hashed).fill_null(_texts(batch, "actor.openid"))
        )
        realm = realm.set(hashed.is_not_null(), HASHED)
    is_person = _texts(batch, "actor.kind").ne_missing("Group") & (learner != "")
    return pl.select(learner=pl.when(is_person).then(learner), realm=realm)


def _field(batch: list[Statement], path: str) -> Iterator[Any]:
    return map(attrgetter(path), batch)


def _texts(batch: list[Statement], path: str) -> pl.Series:
    return pl.Series(path, list(_field(batch, path)), pl.String)
