"""Prerequisites. For each pair the latest statement counts, and one made by hand outlasts any file."""

import hashlib
import time
from collections.abc import Mapping, Sequence

import polars as pl
import sqlalchemy as sa

from nextlesson.data.prerequisites import PREREQUISITE_SCHEMA, check_known
from nextlesson.store import import_records, items, schema
from nextlesson.store.database import as_json, bump, insert_new
from nextlesson.store.facts import FILE, Source

Prerequisite = tuple[str, str, str | None]
_table = schema.prerequisites


def in_force(connection: sa.Connection, item_ids: Mapping[str, str | None]) -> pl.DataFrame:
    """A table that replaces the earlier ones stands for all that files have said up to then."""
    replacing = sa.select(sa.func.max(schema.imports.c.started)).where(schema.imports.c.replaces_prerequisites)
    since = connection.scalar(replacing.where(import_records.COUNTS)) or 0
    statements: dict[tuple[str, str], list[sa.Row[tuple[object, ...]]]] = {}
    in_order = sa.select(_table).order_by(_table.c.is_from_file.desc(), _table.c.time)
    for row in connection.execute(in_order.where(~_table.c.is_from_file | (_table.c.time >= since))):
        pair = item_ids.get(row.item) or row.item, item_ids.get(row.requires) or row.requires
        if pair[0] != pair[1] or row.item == row.requires:  # an id map may have made the two one
            together = [
                each
                for each in statements.get(pair, ())
                if (each.time, each.is_from_file) == (row.time, row.is_from_file)
            ]
            statements[pair] = [*together, row]
    rows = {(*pair, row.any_of) for pair, latest in statements.items() for row in latest if not row.is_removed}
    return pl.DataFrame(list(rows), PREREQUISITE_SCHEMA, orient="row").sort(pl.all())


def put(connection: sa.Connection, source: Source, pairs: Sequence[Prerequisite], at: float | None = None) -> None:
    """Add each pair, or change its `any_of` group."""
    known = items.known(connection, {item for pair in pairs for item in pair[:2]})
    for item, required, _ in pairs:
        check_known(item, required, known)
    _state(connection, source, pairs, at or time.time(), is_removed=False)


def remove(connection: sa.Connection, source: Source, item: str, required: str) -> None:
    _state(connection, source, [(item, required, None)], time.time(), is_removed=True)


def reject(connection: sa.Connection, item: str, required: str) -> None:
    """So that it is not suggested again."""
    insert_new(connection, schema.rejections, [(pair_digest(item, required),)])


def rejected(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(schema.rejections)))


def pair_digest(item: str, required: str) -> str:
    return hashlib.sha256(as_json([item, required]).encode()).hexdigest()


def _state(
    connection: sa.Connection, source: Source, pairs: Sequence[Prerequisite], at: float, is_removed: bool
) -> None:
    if source.kind != FILE and pairs:
        is_same = (_table.c.item == sa.bindparam("own")) & (_table.c.requires == sa.bindparam("required"))
        named = [{"own": item, "required": required} for item, required, _ in pairs]
        connection.execute(_table.delete().where(is_same, ~_table.c.is_from_file), named)
    insert_new(
        connection, _table, [(*pair, source.kind == FILE, source.id, at, is_removed) for pair in dict.fromkeys(pairs)]
    )
    bump(connection, "rules")
