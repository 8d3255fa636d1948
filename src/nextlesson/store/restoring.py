"""Adding a backup to a store, also while the service runs. What the store has said since the backup stands."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
import sqlalchemy as sa

from nextlesson.errors import InputError, StoreError
from nextlesson.store import (
    catalogue,
    connections,
    derived,
    facts,
    identities,
    import_records,
    items,
    learners,
    merging,
    schema,
    staff,
    standby,
    versions,
)
from nextlesson.store.backups import chunks_of
from nextlesson.store.database import Row, Store, among, bump, insert_new, scratch_store, upsert
from nextlesson.store.import_records import DONE, INTERRUPTED, REPLACED, UNDONE
from nextlesson.store.importing.running import check_idle, discard_unfinished, lease
from nextlesson.store.state import StoreSettings, own_settings_in, put_own_settings, state_in

_SQLITE = b"SQLite format 3\0"


def restore(store: Store, path: Path) -> int:
    """Add what the store lacks, and return the number of new events. Erasures and voids of both sides hold."""
    with _opened(path) as backup:
        with backup.writing() as source:
            discard_unfinished(source)
        before, added = _event_count(store), 0
        with backup.reading() as source:
            seqs = _SeqRange(state_in(source).last_seq)
            with store.writing() as target:
                check_idle(target)
                undone = _restore_imports(source, target)
                _restore_rules(source, target, undone)
                lease(target)
            for table in (*identities.PERSONAL_TABLES, schema.arrivals, schema.matches):
                for rows in chunks_of(source, table):
                    with store.writing() as target:
                        added += _restore_rows(source, target, table, rows, seqs, undone)
                        lease(target)
            _restore_models(source, store, seqs)
        with store.writing() as target:
            if added:
                merging.readdress_after_restore(target, undone)
                staff.apply_rules(target)
                derived.rebuild(target)
                bump(target, "rules", "erasures")
            lease(target, 0)
        return max(0, _event_count(store) - before)


class _SeqRange:
    """The `seq` range for a backup's events. It is reserved only on first use, as it counts as new events."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._start: int | None = None

    def offset(self, target: sa.Connection) -> int:
        return state_in(target).last_seq if self._start is None else self._start

    def reserve(self, target: sa.Connection) -> int:
        if self._start is None:
            self._start = self.offset(target)
            target.execute(schema.state.update().values(last_seq=self._start + self._length))
        return self._start


@contextmanager
def _opened(path: Path) -> Iterator[Store]:
    """A copy, since an older backup is migrated as it opens."""
    with ExitStack() as stack:
        try:
            with path.open("rb") as file:
                if is_backup := file.peek().startswith(_SQLITE):
                    backup, _ = stack.enter_context(scratch_store(None, file))
                    with backup.reading() as connection:
                        is_backup = connection.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except StoreError as error:
            raise InputError(f"Cannot restore {path}. {error}") from None
        if not is_backup:
            raise InputError(f"{path} is damaged, or was not written by `nextlesson backup`.")
        yield backup


def _restore_imports(source: sa.Connection, target: sa.Connection) -> set[str]:
    """With the settings. Returns the imports that count in the backup, and that the store has since taken back."""
    for rows in chunks_of(source, schema.imports):
        insert_new(target, schema.imports, rows)
    counting = import_records.listed(target, import_records.COUNTS)
    replaced = {earlier for record in counting for earlier in record.details.replaces}
    for record in counting:
        if record.status == DONE and record.id in replaced:
            import_records.set_status(target, record.id, REPLACED)
            standby.set_aside(target, schema.events.c.source == record.id)
    ours, unset = msgspec.structs.asdict(own_settings_in(target)), StoreSettings()
    changes = {name: value for name, value in ours.items() if value != getattr(unset, name)}
    put_own_settings(target, own_settings_in(source).after(changes))
    withdrawn = set(target.scalars(import_records.ids(UNDONE, INTERRUPTED)))
    return withdrawn & set(source.scalars(import_records.ids(DONE, REPLACED)))


def _restore_rules(source: sa.Connection, target: sa.Connection, undone: Collection[str]) -> None:
    """Everything except imports, learners' data and models."""
    changes = 0
    linked = [] if connections.find(target) else [schema.connections]
    for table in (schema.voided, schema.keys, schema.platforms, schema.rejections, schema.prerequisites, *linked):
        present = set(map(tuple, target.execute(sa.select(table)))) if not table.primary_key else set()
        rows = (row for row in source.execute(sa.select(table)) if row._mapping.get("source") not in undone)
        changes += insert_new(target, table, [row for row in map(tuple, rows) if row not in present])
    _restore_items(source, target, undone)
    catalogue.checked_listing(target)
    changes += standby.set_aside(target, schema.events.c.id.in_(sa.select(schema.voided.c.id)))

    known: dict[str, float] = dict(target.execute(sa.select(schema.erased)).all())
    if erasures := {
        digest: until for digest, until in source.execute(sa.select(schema.erased)) if until > known.get(digest, 0)
    }:
        upsert(target, schema.erased, [{"digest": digest, "until": until} for digest, until in erasures.items()])
        for learner in learners.everyone(target):
            if until := erasures.get(identities.erased_digest(learner)):
                identities.forget(target, [learner], until)
    if changes or erasures:
        bump(target, "rules", "access", "erasures")


def _restore_items(source: sa.Connection, target: sa.Connection, undone: Collection[str]) -> None:
    with items.Editing(target) as stored:
        for theirs in map(items.from_row, source.execute(sa.select(schema.items)).mappings()):
            ours = stored.setdefault(theirs.item, items.Item(theirs.item))
            ours.facts = facts.merged(facts.without(theirs.facts, undone), ours.facts)
            ours.position, ours.approved = ours.position or theirs.position, ours.approved or theirs.approved
            ours.is_taken, ours.is_tracked = ours.is_taken or theirs.is_taken, ours.is_tracked or theirs.is_tracked
            ours.level = ours.level or theirs.level


def _restore_rows(
    source: sa.Connection,
    target: sa.Connection,
    table: sa.Table,
    rows: list[Row],
    seqs: _SeqRange,
    undone: Collection[str],
) -> int:
    """Returns how many were new."""
    rows = _restorable(source, target, table, rows, seqs.offset(target), undone)
    if table is schema.learners:
        return learners.restore(
            target, [(learner, facts.without(facts.decode(own), undone)) for learner, _, own in rows]
        )
    if (new := insert_new(target, table, rows)) and table in schema.EVENT_TABLES:
        seqs.reserve(target)
    return new


def _restorable(
    source: sa.Connection, target: sa.Connection, table: sa.Table, rows: list[Row], offset: int, undone: Collection[str]
) -> list[Row]:
    """The rows with this store's learner ids, less those that it has erased, voided or taken back since the backup."""
    if "learner" not in table.c:
        return rows
    records = [dict(zip(table.c.keys(), row, strict=True)) for row in rows]
    canonical = identities.resolved(target, {each["learner"] for each in records} - {None})
    ids = {*canonical, *filter(None, canonical.values())}
    earlier = identities.erased_until(source, ids)
    erased = {each for each, until in identities.erased_until(target, ids).items() if until > earlier.get(each, 0)}
    event_ids = {each.get("id") for each in records} - {None}
    voided = set(target.scalars(sa.select(schema.voided.c.id).where(among(schema.voided.c.id, event_ids))))
    withdrawn, kept = {*undone, *(target.scalars(import_records.ids(REPLACED)) if table is schema.events else ())}, []
    for each in records:
        learner = canonical.get(each["learner"]) or each["learner"]
        is_voided = table is schema.events and each["id"] in voided
        if not (erased & {learner, each["learner"]} or is_voided or each.get("source") in withdrawn):
            changes = {"learner": learner, **({"seq": each["seq"] + offset} if "seq" in each else {})}
            kept.append(tuple((each | changes).values()))
    return kept


def _restore_models(source: sa.Connection, store: Store, seqs: _SeqRange) -> None:
    """Only into a store that has none."""
    with store.writing() as target:
        if versions.listed(source) and not versions.listed(target):
            offset, theirs = seqs.reserve(target), state_in(source)
            for table in (schema.models, schema.model_parts, schema.insights):
                for rows in chunks_of(source, table):
                    insert_new(target, table, rows)
            target.execute(schema.models.update().values(last_seq=schema.models.c.last_seq + offset))
            target.execute(
                schema.state.update().values(model=theirs.model, is_training_wanted=theirs.is_training_wanted)
            )


def _event_count(store: Store) -> int:
    with store.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(schema.events)) or 0
