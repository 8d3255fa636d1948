"""Taking an import back. The store is then as if it had never been made, and what other sources said stays."""

from collections import Counter

import sqlalchemy as sa

from nextlesson.errors import InputError
from nextlesson.store import (
    activity,
    catalogue,
    connections,
    derived,
    import_records,
    items,
    learners,
    merging,
    schema,
    staff,
    standby,
    versions,
)
from nextlesson.store.database import Store, bump
from nextlesson.store.import_records import DONE, REPLACED, UNDONE, ImportRecord
from nextlesson.store.importing.running import check_idle
from nextlesson.store.state import refresh_settings


class NoSuchImportError(InputError):
    pass


def undo(store: Store, import_id: str) -> ImportRecord:
    """Undoing one that does not count changes nothing."""
    with store.writing() as connection:
        check_idle(connection)
        if (record := import_records.find(connection, import_id)) is None:
            raise NoSuchImportError(f"There is no import with the id {import_id[:40]!r}.")
        if record.status in (DONE, REPLACED):
            _undo(connection, record)
            record.status = UNDONE
    store.truncate_wal()
    return record


def _undo(connection: sa.Connection, record: ImportRecord) -> None:
    import_records.set_status(connection, record.id, UNDONE)
    counting = import_records.listed(connection, import_records.COUNTS)
    for other in counting:
        if other.id in record.details.replaces and not any(other.id in each.details.replaces for each in counting):
            import_records.set_status(connection, other.id, DONE)
    refresh_settings(connection)

    named = standby.delete_source(connection, record.id) | learners.withdraw(connection, record.id)
    for table in (schema.voided, schema.prerequisites, schema.staff):
        connection.execute(table.delete().where(table.c.source == record.id))
    connections.remove(connection, record.id)
    merging.unmerge(connection, record.id)
    standby.promote(connection)
    staff.apply_rules(connection)
    merging.forget_unused_addresses(connection, named)

    derived.rebuild(connection)
    items.withdraw(connection, record.source, record.details.settings.get("item_ids", {}))
    if taken_back := Counter({outcome: -count for outcome, count in record.outcome.items()}):
        activity.count_arrivals(connection, [(activity.IMPORTS, taken_back)], record.started)
    catalogue.checked_listing(connection)
    bump(connection, "rules")
    versions.relearn(connection)
