"""The one transaction that makes an import count. All of it but the events is written here."""

import polars as pl
import sqlalchemy as sa

from nextlesson.data.dataset import Dataset
from nextlesson.sources.full_catalogue import looks_full
from nextlesson.sources.prerequisites import FROM_AVAILABILITY
from nextlesson.store import catalogue, import_records, intake, items, learners, merging, prerequisites
from nextlesson.store.catalogue import Listing
from nextlesson.store.derived import UsedItems
from nextlesson.store.facts import cells_by_id
from nextlesson.store.import_records import CHANGES, DONE, FULL, Changes, ImportRecord
from nextlesson.store.importing.titles import match_titles
from nextlesson.store.labels import put_labels
from nextlesson.store.state import refresh_settings, settings_in

MAX_EXAMPLES = 10


def apply(connection: sa.Connection, record: ImportRecord, data: Dataset, used: UsedItems) -> None:
    """Fills in the record. `used` are the items of the events that were stored."""
    before, level_before = catalogue.listing(connection), settings_in(connection).level
    record.status = DONE
    import_records.put(connection, record)
    refresh_settings(connection)
    record.level = settings_in(connection).level
    if record.level != level_before:
        items.refresh(connection)
    items.flag_used(connection, *used)
    _put_items(connection, record, data)
    merging.merge_learners(connection, record.source, data.report.options["earlier_ids"]["learners"])
    if data.learners is not None:
        changes = learners.put_attributes(connection, record.source, cells_by_id(data.learners))
        merging.remember_addresses(connection, data.learners["learner"])
        record.details.changes["learners"] = changes
    if record.details.prerequisites:
        _put_prerequisites(connection, record, data)
    intake.void(connection, record.source, data.report.voided)
    record.details.changes |= _differences(connection, before, catalogue.checked_listing(connection))
    import_records.put(connection, record)


def _put_items(connection: sa.Connection, record: ImportRecord, data: Dataset) -> None:
    merging.merge_items(connection, record.source, record.details.settings.get("item_ids", {}))
    table = data.items[: data.report.listed_items] if data.items is not None and data.report.listed_items else None
    put_labels(connection, record.source, data)
    same = match_titles(connection, record, table)
    if table is None:
        return
    table = table.with_columns(pl.col("item").replace(same))
    if record.details.catalogue is None:
        known = pl.Series([*catalogue.listing(connection).listed], dtype=pl.String)
        is_full = looks_full(table, known, is_first=not items.has_full_catalogue(connection))
        record.details.catalogue = FULL if is_full else CHANGES
    items.put(connection, record.source, cells_by_id(table))
    if record.details.catalogue == FULL:
        import_records.put(connection, record)
        items.refresh(connection)


def _put_prerequisites(connection: sa.Connection, record: ImportRecord, data: Dataset) -> None:
    stated = data.prerequisites.filter(~pl.col("any_of").str.starts_with(FROM_AVAILABILITY).fill_null(False))
    # The log names these, though all their events may have been skipped.
    items.flag_used(connection, {*stated["item"], *stated["requires"]} & set(data.events["item"].unique()), ())
    prerequisites.put(connection, record.source, stated.rows(), record.started)


def _differences(connection: sa.Connection, before: Listing, after: Listing) -> dict[str, Changes]:
    item_ids = settings_in(connection).item_ids
    old, new = (
        {item: {name: cell for name, cell in cells.items() if cell} for item, cells in cells_by_id(each.items).items()}
        for each in (before, after)
    )
    was_listed = {item_ids.get(item) or item: item for item in before.listed}
    changed = [item for item in after.listed & was_listed.keys() if new[item] != old[was_listed[item]]]
    retired = [old[was_listed[item]].get("title") or item for item in was_listed.keys() - after.listed]

    def pairs(listing: Listing) -> dict[tuple[str, str], str | None]:
        rows = listing.prerequisites.rows()
        return {(item_ids.get(item) or item, item_ids.get(needed) or needed): group for item, needed, group in rows}

    had, has = pairs(before), pairs(after)
    removed = [" requires ".join(new.get(item, {}).get("title") or item for item in pair) for pair in had.keys() - has]
    regrouped = sum(has[pair] != had[pair] for pair in has.keys() & had)
    return {
        "items": _changes(len(after.listed - was_listed.keys()), len(changed), retired),
        "prerequisites": _changes(len(has.keys() - had), regrouped, removed),
    }


def _changes(added: int, changed: int, removed: list[str]) -> Changes:
    return Changes(added, changed, len(removed), sorted(removed)[:MAX_EXAMPLES])
