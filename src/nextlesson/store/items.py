"""Items: the facts about each, and whether it is in the catalogue."""

import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from nextlesson.data.audiences import audience_of
from nextlesson.store import facts, import_records, schema
from nextlesson.store.database import among, as_json, bump, fetch, upsert
from nextlesson.store.facts import FILE, Cells, Fact, Source
from nextlesson.store.identities import checked_id
from nextlesson.store.state import settings_in

_items = schema.items
_TAKEN = sa.select(_items.c.item, _items.c.is_tracked).where(among(_items.c.item), _items.c.is_taken)


@dataclass
class Item:
    """The columns that the others are worked out from."""

    item: str
    position: int | None = None
    is_taken: bool = False
    is_tracked: bool = False
    level: str | None = None
    approved: float | None = None
    facts: list[Fact] = field(default_factory=list)


class Editing:
    """Some items, or all, loaded to be changed. Leaving the block stores what has changed."""

    def __init__(self, connection: sa.Connection, ids: Collection[str] | None = None, counter: str = "rules") -> None:
        """`counter` is the one in `schema.state` that tells the workers of a change."""
        query = sa.select(_items) if ids is None else sa.select(_items).where(among(_items.c.item, ids))
        self._connection, self._counter = connection, counter
        self._before = {row["item"]: dict(row) for row in connection.execute(query).mappings()}
        self.items = {checked_id(item, "item"): Item(item) for item in ids or ()}
        self.items |= {item: from_row(row) for item, row in self._before.items()}

    def __enter__(self) -> dict[str, Item]:
        return self.items

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self._save()

    def _save(self) -> None:
        connection, catalogues = self._connection, _Catalogues(self._connection)
        position, changed, gone = connection.scalar(sa.select(sa.func.max(_items.c.position))) or 0, [], []
        for each in self.items.values():
            if not (each.facts or each.is_taken or each.approved):
                if each.item in self._before:
                    gone.append(each.item)
                continue
            if each.approved is None and all(fact.is_label for fact in each.facts):
                each.position = None
            elif each.position is None:
                each.position = position = position + 1
            if each.is_taken or each.item not in self._before:
                each.level = each.level or catalogues.level
            if catalogues.level is None:  # an undo has taken it back
                each.level = None
            row = vars(each) | facts.as_columns(each.facts) | {"is_listed": catalogues.lists(each)}
            if row != self._before.get(each.item):
                changed.append(row)
        upsert(connection, _items, changed)
        if gone:
            connection.execute(_items.delete().where(among(_items.c.item, gone)))
        shown = ("cells", "position", "is_listed", "is_taken", "is_tracked")
        if gone or any(row[name] != self._before.get(row["item"], {}).get(name) for row in changed for name in shown):
            bump(connection, self._counter)


def from_row(row: Mapping[Any, Any]) -> Item:
    item = Item(**{name: row[name] for name in Item.__dataclass_fields__})
    item.facts = facts.decode(row["facts"])
    return item


def put(connection: sa.Connection, source: Source, changes: Mapping[str, Cells]) -> None:
    """Add items to the catalogue, or change the given cells."""
    with Editing(connection, changes) as items:
        for item, cells in changes.items():
            if audience := cells.get("audience"):
                audience_of(item, audience)
            items[item].facts = facts.added(items[item].facts, source, cells)
            if source.kind != FILE and cells.get("hidden") != "true":
                items[item].approved, items[item].level = time.time(), None


def amend(connection: sa.Connection, source: Source, changes: Mapping[str, Cells]) -> None:
    """Change cells of known items, without approving those that the catalogue does not list."""
    with Editing(connection, changes) as items:
        for item, cells in changes.items():
            items[item].facts = facts.added(items[item].facts, source, cells)


def label(connection: sa.Connection, source: Source, labels: Mapping[str, Cells]) -> None:
    """What events say of items. It does not put them in the catalogue."""
    given = {item: {name: cell for name, cell in cells.items() if cell} for item, cells in labels.items()}
    is_urgent = any(cells.keys() & {"hidden", "closes"} for cells in given.values())
    with Editing(connection, given, "rules" if is_urgent else "labels") as items:
        for item, cells in given.items():
            if cells:
                items[item].facts = facts.added(items[item].facts, source, cells, is_label=True)


def flag_used(connection: sa.Connection, taken: Collection[str], tracked: Collection[str]) -> None:
    """Flag the items that have events (`taken`), and those of them that have an outcome (`tracked`)."""
    known: dict[str, bool] = dict(fetch(connection, _TAKEN, as_json([*taken])))
    if updates := [item for item in taken if item not in known or (item in tracked and not known[item])]:
        with Editing(connection, updates, "labels") as items:
            for item in updates:
                items[item].is_taken, items[item].is_tracked = True, item in tracked


def merge(connection: sa.Connection, source: Source, item_ids: Mapping[str, str | None]) -> None:
    """Each new id inherits all that is known of its old one, which keeps it too, for an undo."""
    with Editing(connection, {*item_ids, *filter(None, item_ids.values())}) as items:
        for old, new in ((items[old], items[new]) for old, new in item_ids.items() if new and new != old):
            new.facts = [*facts.inherited(old.facts, source), *new.facts, facts.merge_mark(source)]
            new.position, new.approved = new.position or old.position, new.approved or old.approved
            new.is_taken, new.is_tracked = new.is_taken or old.is_taken, new.is_tracked or old.is_tracked


def withdraw(connection: sa.Connection, source: Source, item_ids: Mapping[str, str | None]) -> None:
    """Take out what an import has said, with its id map.

    What others have said of a new id since then goes to its old one. If the two were different items, no one can tell
    which was meant, so both keep the restrictions.
    """
    mark = facts.merge_mark(source)
    with Editing(connection) as items:
        handed_back = set()
        for old_id, new_id in item_ids.items():
            if old_id in items and new_id and (new := items.get(new_id)) and mark in new.facts:
                old, at = items[old_id], new.facts.index(mark)
                if any(not fact.inherited_by for fact in facts.without(new.facts[:at], [source.id])):
                    old.facts = [*old.facts, *facts.restrictions(new.facts[at:])]
                else:
                    old.facts, old.approved = [*old.facts, *new.facts[at:]], new.approved
                    handed_back.add(new_id)
        for item in items.values():
            item.facts = facts.without(item.facts, [source.id])
            if item.item in handed_back:
                item.facts, item.approved = facts.restrictions(item.facts) if item.is_taken else [], None


def refresh(connection: sa.Connection) -> None:
    """After a change to the level or to the full catalogues, which bears on every item."""
    with Editing(connection):
        pass


def known(connection: sa.Connection, ids: Iterable[str]) -> set[str]:
    return set(connection.scalars(sa.select(_items.c.item).where(among(_items.c.item, ids))))


def has_full_catalogue(connection: sa.Connection) -> bool:
    return bool(_Catalogues(connection).full)


class _Catalogues:
    """The imports that count, and the full catalogues among them."""

    def __init__(self, connection: sa.Connection) -> None:
        settings, columns = settings_in(connection), schema.imports.c["id", "started", "level", "is_full_catalogue"]
        records = connection.execute(sa.select(*columns).where(import_records.COUNTS)).all()
        self.level, self._item_ids = settings.level, settings.item_ids
        self._started = {row.id: row.started for row in records}
        self.full = [row.started for row in records if row.is_full_catalogue and self._is_at_level(row.level)]

    def lists(self, item: Item) -> bool:
        """Where there is a full catalogue, an item must be in it, in a later table, or approved since it left."""
        if not self._is_at_level(item.level) or self._item_ids.get(item.item, item.item) != item.item:
            return False
        tables = (fact for fact in item.facts if fact.kind == FILE and not fact.is_label)
        last_listed = max((self._started.get(source, 0) for fact in tables for source in fact.sources), default=None)
        if last_listed is None:
            return not self.full or item.approved is not None
        retired = min((started for started in self.full if started > last_listed), default=None)
        return retired is None or (item.approved or 0) > retired

    def _is_at_level(self, level: str | None) -> bool:
        return None in (level, self.level) or level == self.level
