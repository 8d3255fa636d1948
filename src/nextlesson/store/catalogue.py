"""The catalogue and its rules as they stand, worked out from all the sources."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import polars as pl
import sqlalchemy as sa

from nextlesson.data.catalogue import Catalogue, natural_order
from nextlesson.data.prerequisites import prerequisite_groups
from nextlesson.errors import InputError
from nextlesson.sources.limits import MAX_COLUMNS
from nextlesson.sources.prerequisites import availability_prerequisites
from nextlesson.store import prerequisites, schema
from nextlesson.store.database import fetch
from nextlesson.store.state import settings_in

_ALL = sa.select(*schema.items.c["item", "cells", "position", "is_listed", "is_taken", "is_tracked", "level"])


@dataclass(frozen=True)
class Listing:
    items: pl.DataFrame  # in the catalogue's order; those that it does not list are hidden
    prerequisites: pl.DataFrame
    taken: set[str]
    tracked: set[str]
    listed: set[str]
    unlisted: set[str]  # outside the full catalogue, and waiting for approval


def listing(connection: sa.Connection) -> Listing:
    settings = settings_in(connection)
    rows = [row for row in fetch(connection, _ALL) if (settings.item_ids.get(row[0]) or row[0]) == row[0]]
    ids, cells, positions, *flags, levels = zip(*rows, strict=True) if rows else [()] * len(_ALL.selected_columns)
    listed, taken, tracked = ({item for item, flag in zip(ids, each, strict=True) if flag} for each in flags)
    table = table_of("item", list(zip(ids, cells, strict=True)))
    table = table.sort(
        pl.lit(pl.Series(positions, dtype=pl.Int64)), natural_order(pl.col("item")), "item", nulls_last=True
    )
    pairs = prerequisites.in_force(connection, settings.item_ids)
    # An undo may take away an item that a prerequisite names. The rule holds, and the item is not offered.
    if gone := sorted({*pairs["item"], *pairs["requires"]}.difference(ids)):
        table = pl.concat([table, pl.DataFrame({"item": gone})], how="diagonal")
    table = Catalogue(table).with_hidden(pl.Series([*{*ids, *gone} - listed], dtype=pl.String)).table
    at_level = {
        item
        for item, level in zip(ids, levels, strict=True)
        if settings.level is None or level in (None, settings.level)
    }
    unlisted = at_level - listed - settings.item_ids.keys()
    pairs = pl.concat([pairs, availability_prerequisites(table)])
    return Listing(table, pairs, taken, tracked, listed, unlisted)


def checked_listing(connection: sa.Connection) -> Listing:
    """Refuses prerequisites that go in a circle."""
    found = listing(connection)
    prerequisite_groups(found.prerequisites, {item: number for number, item in enumerate(found.items["item"])})
    return found


def table_of(key: str, rows: Sequence[tuple[str, str]]) -> pl.DataFrame:
    """Build a table from pairs of an id and its cells as JSON."""
    records = msgspec.json.decode(f"[{','.join(cells for _, cells in rows)}]")
    names = sorted(set().union(*records) - {key})
    if len(names) > MAX_COLUMNS:
        raise InputError(f"The {key}s would have over {MAX_COLUMNS:,} different fields, which is the limit.")
    columns = {key: [row_id for row_id, _ in rows]} | {name: [each.get(name) for each in records] for name in names}
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
