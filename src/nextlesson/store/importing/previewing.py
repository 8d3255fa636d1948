"""What an import would do. It is tried in transactions that are rolled back, so the preview cannot differ from it."""

from collections import Counter

import msgspec
import polars as pl
import sqlalchemy as sa

from nextlesson.data.dataset import Dataset
from nextlesson.store import catalogue, identities, import_records, intake, learners
from nextlesson.store.database import Store
from nextlesson.store.derived import UsedItems
from nextlesson.store.events import EXPIRED, STORED
from nextlesson.store.import_records import Details, ImportRecord
from nextlesson.store.importing.applying import apply
from nextlesson.store.importing.preparing import Incoming
from nextlesson.store.importing.running import batches, check_idle, other_imports
from nextlesson.store.state import settings_in, state_in


class Preview(msgspec.Struct):
    details: Details
    level: str | None
    level_before: str | None
    newly_unlisted: int  # items of the log that the full catalogue lacks
    mismatch: str | None
    is_repeat: bool  # of the last import, so it changes nothing


def preview(store: Store, incoming: Incoming, oldest: float) -> Preview:
    data = incoming.data
    with store.writing(is_dry_run=True) as connection:
        check_idle(connection)
        is_repeat, warning = import_records.repeats_latest(connection, incoming.details), mismatch(connection, data)
        level, unlisted = settings_in(connection).level, catalogue.listing(connection).unlisted
        apply(connection, record := import_records.new(connection, incoming.details), data, UsedItems.of(data.events))
        newly_unlisted = (catalogue.listing(connection).unlisted - unlisted) & set(data.events["item"].unique())
    record.set_outcome(_outcome(store, record, data.events, oldest))
    return Preview(record.details, record.level, level, len(newly_unlisted), warning, is_repeat)


def mismatch(connection: sa.Connection, data: Dataset) -> str | None:
    """A warning, if the files seem to come from somewhere else than what the store holds."""
    stored = catalogue.listing(connection).items
    if stored.is_empty():
        return None
    own = {
        name
        for table in (data.events, data.prerequisites, data.items)
        if table is not None
        for name in _item_names(table)
    }
    ids = {each for table in (data.events, data.learners) if table is not None for each in table["learner"].unique()}
    if own & _item_names(stored) or not (own or ids):
        return None
    if not learners.are_stored(connection, set(filter(None, identities.resolved(connection, ids).values()))):
        return "Nothing in these files matches what is stored. They may be from another platform, or use other ids."
    return "None of the items in these files matches a stored one. They may use other ids." if own else None


def _item_names(table: pl.DataFrame) -> set[str]:
    return {name for column in table.select("^(item|title)$") for name in column.drop_nulls().unique()}


def _outcome(store: Store, record: ImportRecord, events: pl.DataFrame, oldest: float) -> Counter[str]:
    with store.reading() as connection:
        is_empty, others = not state_in(connection).last_seq, other_imports(connection, record)
    if is_empty:  # the largest import is usually the first, which need not be written twice
        expired = int((events["time"] < oldest).sum())
        return Counter({STORED: len(events) - expired, EXPIRED: expired})
    outcome = Counter[str]()
    for batch in batches(record, events):
        with store.writing(is_dry_run=True) as connection:
            outcome += intake.add(connection, [batch], oldest, others)[1][0]
    return outcome
