"""Two ids that turn out to be one learner or one item. What is stored moves, and moves back on an undo."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import msgspec
import sqlalchemy as sa

from nextlesson.store import facts, identities, items, learners, schema, standby
from nextlesson.store.database import among, as_json, bump, fetch, insert_new, upsert
from nextlesson.store.digests import Digester
from nextlesson.store.events import EventRow
from nextlesson.store.facts import Source
from nextlesson.store.state import settings_in

_aliases = schema.aliases
_KNOWN = sa.select(_aliases.c.alias).where(among(_aliases.c.alias))
_ADDRESS_FORMS = Source(facts.KEY, "e-mail address")
_decode = msgspec.json.Decoder(list[tuple[str, str | None]]).decode


def remember_addresses(connection: sa.Connection, ids: Iterable[str]) -> None:
    """Store the lower-case and hashed forms of e-mail addresses as aliases, for those learners who are stored."""
    addresses = {learner: learner.lower() for learner in ids if "@" in learner}
    if not addresses:
        return
    known = {alias for (alias,) in fetch(connection, _KNOWN, as_json([*addresses.values()]))}
    if new := [learner for learner, spelling in addresses.items() if spelling not in known]:
        forms = {
            form: learner for learner in learners.are_stored(connection, new) for form in identities.forms_of(learner)
        }
        insert_new(connection, _aliases, [(*pair, "[]") for pair in forms.items()])
        _move_learners(connection, _ADDRESS_FORMS, identities.resolved(connection, forms))


def forget_unused_addresses(connection: sa.Connection, ids: Iterable[str]) -> None:
    addresses = {learner for learner in ids if "@" in learner}
    unused = addresses - learners.are_stored(connection, addresses)
    connection.execute(_aliases.delete().where(among(_aliases.c.learner, unused), _aliases.c.facts == "[]"))


def merge_learners(connection: sa.Connection, source: Source, id_map: Mapping[str, str | None]) -> None:
    """An id that maps to None is left out from now on. If either id of a pair was erased, so is the other."""
    erased = identities.erased_until(connection, {*id_map, *filter(None, id_map.values())})
    canonical, kept = identities.resolved(connection, filter(None, id_map.values())), {}
    for alias, learner in id_map.items():
        if learner and (until := max(erased.get(alias, 0), erased.get(learner, 0))):
            identities.forget(connection, {alias, learner} - erased.keys(), until)
        else:
            kept[alias] = learner and (canonical[learner] or learner)
    _set_aliases(connection, source, {identities.spelling_of(alias): learner for alias, learner in kept.items()})
    _move_learners(connection, source, kept)


def merge_items(connection: sa.Connection, source: Source, old_ids: Collection[str]) -> None:
    """For ids that the settings now map to others. Prerequisites and preferences are mapped as they are read."""
    item_ids = settings_in(connection).item_ids
    if stored := items.known(connection, old_ids):
        items.merge(connection, source, {old: item_ids.get(old, old) for old in stored})
        _readdress(connection, lambda table: among(table.c.item, stored))


def unmerge(connection: sa.Connection, import_id: str) -> None:
    """Take back an import's aliases. The settings must be without its item ids already."""
    stated = sa.select(_aliases.c.alias, _aliases.c.facts).where(_aliases.c.facts.contains(f'"{import_id}"'))
    for alias, stored in connection.execute(stated).all():
        if statements := [each for each in _decode(stored) if each[0] != import_id]:
            upsert(connection, _aliases, [{"alias": alias, "learner": statements[-1][1], "facts": as_json(statements)}])
        else:
            connection.execute(_aliases.delete().where(_aliases.c.alias == alias))
    _readdress(connection, lambda table: table.c.given_learner.is_not(None) | table.c.given_item.is_not(None))


def readdress_after_restore(connection: sa.Connection, undone: Iterable[str]) -> None:
    """A backup's aliases and events know nothing of later undos and id maps."""
    for import_id in undone:
        unmerge(connection, import_id)
    if item_ids := settings_in(connection).item_ids:
        _readdress(connection, lambda table: among(table.c.item, item_ids))


def _set_aliases(connection: sa.Connection, source: Source, canonical: Mapping[str, str | None]) -> None:
    found = connection.execute(sa.select(_aliases).where(among(_aliases.c.alias, canonical)))
    earlier = {alias: _decode(stored) or [("", learner)] for alias, learner, stored in found}
    rows = []
    for alias, learner in canonical.items():
        of_others = [each for each in earlier.get(alias, ()) if each[0] != source.id]
        rows.append({"alias": alias, "learner": learner, "facts": as_json([*of_others, (source.id, learner)])})
    upsert(connection, _aliases, rows)


def _move_learners(connection: sa.Connection, source: Source, canonical: Mapping[str, str | None]) -> None:
    if not (moved := {alias: learner for alias, learner in canonical.items() if learner and learner != alias}):
        return
    chained = connection.execute(
        sa.select(_aliases.c.alias, _aliases.c.learner).where(among(_aliases.c.learner, moved))
    )
    _set_aliases(connection, source, {alias: moved[learner] for alias, learner in chained})
    learners.merge(connection, source, moved)
    for table in (schema.preferences, schema.impressions):
        rows = connection.execute(sa.select(table).where(is_moved := among(table.c.learner, moved))).all()
        insert_new(connection, table, [(moved[row.learner], *row[1:]) for row in rows])
        if table is schema.impressions:  # they are counted, so they must not stand twice
            connection.execute(table.delete().where(is_moved))
    _readdress(connection, lambda table: among(table.c.learner, moved))


def _readdress(connection: sa.Connection, which: Callable[[sa.Table], sa.ColumnElement[bool]]) -> None:
    """Give these events the ids that the aliases and settings now call for."""
    item_ids, moved = settings_in(connection).item_ids, list[EventRow]()
    for table in schema.EVENT_TABLES:
        rows = list(map(EventRow._make, connection.execute(sa.select(table).where(which(table)).order_by(table.c.seq))))
        canonical = identities.resolved(connection, {row.given_learner or row.learner for row in rows})
        changes = {
            row: new for row, new in zip(rows, _readdressed(rows, canonical, item_ids), strict=True) if new != row
        }
        if changes:
            is_row = [table.c[name] == sa.bindparam(f"own_{name}") for name in ("learner", "digest", "source")]
            keys = [{"own_learner": row.learner, "own_digest": row.digest, "own_source": row.source} for row in changes]
            connection.execute(table.delete().where(*is_row), keys)
            moved += changes.values()
    if moved:  # by way of standby, where one stays whose new place is taken
        insert_new(connection, schema.standby_events, moved)
        standby.promote(connection, among(schema.standby_events.c.learner, {row.learner for row in moved}))
        bump(connection, "erasures")


def _readdressed(
    rows: Sequence[EventRow], canonical: Mapping[str, str | None], item_ids: Mapping[str, str | None]
) -> Iterable[EventRow]:
    digesters: dict[str, Digester] = {}
    for row in rows:
        given_learner, given_item = row.given_learner or row.learner, row.given_item or row.item
        learner, item = canonical[given_learner] or row.learner, item_ids.get(given_item) or given_item
        new = row._replace(learner=learner, given_learner=None if learner == given_learner else given_learner)
        if item != row.item:
            new = new._replace(item=item, given_item=None if item == given_item else given_item)
            digester = digesters.setdefault(row.source, Digester())
            was_undated = Digester().digest(row.learner, row, None) == row.digest  # its time then only places it
            new = new._replace(
                digest=digester.digest(learner, new, None if was_undated else row.given_time or row.time)
            )
        yield new
