"""Items and prerequisites. Every change is checked against the rules before it is kept."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import polars as pl
import sqlalchemy as sa

from nextlesson.data.audiences import audience_of
from nextlesson.data.catalogue import natural_order
from nextlesson.data.prerequisites import PREREQUISITE_SCHEMA, prerequisite_groups
from nextlesson.errors import InputError
from nextlesson.sources.limits import MAX_COLUMNS
from nextlesson.sources.prerequisites import availability_prerequisites
from nextlesson.store import schema
from nextlesson.store.database import among, as_json, bump, fetch, insert_new, upsert
from nextlesson.store.identities import checked_id

Cells = Mapping[str, str | None]
Prerequisite = tuple[str, str, str | None]
_HIDDEN = {"hidden": "true"}
_items, _edges = schema.items, schema.prerequisites
_ALL = sa.select(_items)
_TAKEN = sa.select(_items.c.item, _items.c.is_tracked).where(among(_items.c.item), _items.c.is_taken)


@dataclass(frozen=True)
class Listing:
    items: pl.DataFrame  # in the catalogue's order
    prerequisites: pl.DataFrame
    taken: set[str]
    tracked: set[str]


def listing(connection: sa.Connection) -> Listing:
    rows = fetch(connection, _ALL)
    table = table_of(
        "item",
        [(item, merged_cells(cells, _HIDDEN) if is_withheld else cells) for item, _, cells, _, _, is_withheld in rows],
    )
    positions = pl.Series([row[1] for row in rows], dtype=pl.Int64)
    table = table.sort(pl.lit(positions), natural_order(pl.col("item")), "item", nulls_last=True)
    listed = connection.execute(sa.select(_edges.c.item, _edges.c.requires, _edges.c.any_of)).all()
    edges = pl.DataFrame(list(map(tuple, listed)), PREREQUISITE_SCHEMA, orient="row").sort(pl.all())
    return Listing(
        items=table,
        prerequisites=pl.concat([edges, availability_prerequisites(table)]),
        taken={item for item, _, _, is_taken, _, _ in rows if is_taken},
        tracked={item for item, _, _, _, is_tracked, _ in rows if is_tracked},
    )


def table_of(key: str, rows: Sequence[tuple[str, str]]) -> pl.DataFrame:
    """Build a table from pairs of an id and its cells as JSON."""
    records = msgspec.json.decode(f"[{','.join(cells for _, cells in rows)}]")
    names = sorted(set().union(*records) - {key})
    if len(names) > MAX_COLUMNS:
        raise InputError(f"The {key}s would have over {MAX_COLUMNS:,} different fields, which is the limit.")
    columns = {key: [own_id for own_id, _ in rows]} | {name: [each.get(name) for each in records] for name in names}
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def merged_cells(stored: str, changes: Cells) -> str:
    """None empties a cell."""
    return as_json({name: cell for name, cell in sorted({**json.loads(stored), **changes}.items()) if cell is not None})


def put_items(connection: sa.Connection, changes: Mapping[str, Cells]) -> None:
    """Insert or update items, in the given cells only. An item keeps its position once it is listed."""
    stored, changed = _rows(connection, changes), []
    position = connection.scalar(sa.select(sa.func.max(_items.c.position))) or 0
    for item, cells in changes.items():
        if audience := cells.get("audience"):
            audience_of(item, audience)
        row = stored[item] | {"cells": merged_cells(stored[item]["cells"], cells)}
        if row["position"] is None:
            row["position"] = position = position + 1
        changed += [row] * (row != stored[item])
    if changed:
        upsert(connection, _items, changed)
        bump(connection, "rules")


def label_items(connection: sa.Connection, labels: Mapping[str, Cells]) -> None:
    """Fill items' empty cells with metadata from events. Only `hidden` overwrites a stored value."""
    stored, changed, is_hiding = _rows(connection, labels), [], False
    for item, cells in labels.items():
        own = json.loads(stored[item]["cells"])
        updates = {name: cell for name, cell in cells.items() if cell and (name not in own or name == "hidden")}
        if any(own.get(name) != cell for name, cell in updates.items()):
            changed.append(stored[item] | {"cells": merged_cells(stored[item]["cells"], updates)})
            is_hiding |= "hidden" in updates
    if changed:
        upsert(connection, _items, changed)
        bump(connection, "rules" if is_hiding else "labels")


def withhold(connection: sa.Connection, item: str, is_withheld: bool) -> None:
    """Hide an item whatever later imports say of it, or show it until they say otherwise."""
    row = _rows(connection, [item])[item]
    cells = row["cells"] if is_withheld else merged_cells(row["cells"], {"hidden": None})
    upsert(connection, _items, [row | {"is_withheld": is_withheld, "cells": cells}])
    bump(connection, "rules")


def merge_items(connection: sa.Connection, item_ids: Mapping[str, str | None]) -> dict[str, str]:
    """Hide the items that were merged or left out. Returns the merged ones, whose events must be moved."""
    known = list(connection.scalars(sa.select(_items.c.item).where(among(_items.c.item, item_ids))))
    moved = {item: other for item in known if (other := item_ids[item]) and other != item}
    label_items(connection, {item: _HIDDEN for item in known if item_ids[item] != item})
    for item, other in moved.items():
        upsert(connection, _items, [*_rows(connection, [other]).values()])
        for column in (_edges.c.item, _edges.c.requires):
            connection.execute(_edges.update().where(column == item).values({column: other}))
        connection.execute(_edges.delete().where(_edges.c.item == _edges.c.requires))
    return moved


def reject(connection: sa.Connection, item: str, required: str) -> None:
    insert_new(connection, schema.rejections, [(pair_digest(item, required),)])


def rejected(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(schema.rejections)))


def pair_digest(item: str, required: str) -> str:
    return hashlib.sha256(as_json([item, required]).encode()).hexdigest()


def flag_used(connection: sa.Connection, taken: Collection[str], tracked: Collection[str]) -> None:
    """Flag the items that have events (`taken`), and those of them that have an outcome (`tracked`)."""
    known: dict[str, bool] = dict(fetch(connection, _TAKEN, as_json([*taken])))
    if updates := [item for item in taken if item not in known or (item in tracked and not known[item])]:
        rows = _rows(connection, updates).items()
        changed = [row | {"is_taken": True, "is_tracked": item in tracked} for item, row in rows]
        upsert(connection, _items, changed)
        bump(connection, "labels")


def put_prerequisites(connection: sa.Connection, edges: Sequence[Prerequisite]) -> None:
    """Add each pair, or change its `any_of` group."""
    _replace_edges(connection, {edge[:2] for edge in edges}, edges, is_from_file=False)


def remove_prerequisite(connection: sa.Connection, item: str, required: str) -> None:
    _replace_edges(connection, {(item, required)}, [], is_from_file=False)


def replace_imported_prerequisites(connection: sa.Connection, edges: Sequence[Prerequisite]) -> None:
    """Replace all the prerequisites that came from files. Those set by hand stay."""
    connection.execute(_edges.delete().where(_edges.c.is_from_file))
    _replace_edges(connection, {edge[:2] for edge in edges}, edges, is_from_file=True)


def check_rules(connection: sa.Connection) -> None:
    found = listing(connection)
    prerequisite_groups(found.prerequisites, {item: number for number, item in enumerate(found.items["item"])})


def count_known(connection: sa.Connection, items: Iterable[str]) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(among(_items.c.item, items))) or 0


def _replace_edges(
    connection: sa.Connection, pairs: Collection[tuple[str, ...]], edges: Sequence[Prerequisite], *, is_from_file: bool
) -> None:
    is_named = among(_edges.c.item, {pair[0] for pair in pairs})
    rows = [tuple(row) for row in connection.execute(sa.select(_edges).where(is_named)) if row[:2] not in pairs]
    rows += [(*edge, is_from_file) for edge in dict.fromkeys(edges)]
    connection.execute(_edges.delete().where(is_named))
    if rows:
        connection.execute(_edges.insert(), [dict(zip(_edges.c.keys(), row, strict=True)) for row in rows])
    bump(connection, "rules")


def _rows(connection: sa.Connection, items: Collection[str]) -> dict[str, dict[str, Any]]:
    """With an empty row for an item that is not stored."""
    empty = {"position": None, "cells": "{}", "is_taken": False, "is_tracked": False, "is_withheld": False}
    stored = connection.execute(sa.select(_items).where(among(_items.c.item, items))).mappings()
    return {item: {"item": checked_id(item, "item"), **empty} for item in items} | {
        row["item"]: dict(row) for row in stored
    }
