"""Logs that name items by their titles, and catalogues that give them ids."""

from collections import Counter
from collections.abc import Mapping

import polars as pl
import sqlalchemy as sa

from nextlesson.store import catalogue, import_records, merging
from nextlesson.store.facts import BY_HAND
from nextlesson.store.import_records import ImportRecord
from nextlesson.store.state import own_settings_in, put_own_settings, refresh_settings, settings_in


def match_titles(connection: sa.Connection, record: ImportRecord, table: pl.DataFrame | None) -> dict[str, str]:
    """Merge the ids and titles that mean one item, before `table` is stored. Returns the map.

    The map is the catalogue's statement and not the log's, so it lasts for as long as the catalogue's import does.
    """
    listing = catalogue.listing(connection)
    stored, given = _titles(listing.items), {} if table is None else _titles(table)
    if not (same := _same_items(stored, given, listing.taken, settings_in(connection).item_ids)):
        return {}
    with_tables = (each for each in import_records.listed(connection, import_records.COUNTS) if each.details.catalogue)
    owner = record if table is not None else next(with_tables, None)
    if owner:
        owner.details.settings["item_ids"] = owner.details.settings.get("item_ids", {}) | same
        import_records.put(connection, owner)
        refresh_settings(connection)
    else:
        put_own_settings(connection, own_settings_in(connection).after({"item_ids": same}))
    merging.merge_items(connection, owner.source if owner else BY_HAND, same)
    return same


def _titles(table: pl.DataFrame) -> dict[str, str]:
    """An item with no title goes by its id."""
    titles = table["title"].fill_null(table["item"]) if "title" in table else table["item"]
    return dict(zip(table["item"], titles, strict=True))


def _same_items(
    stored: dict[str, str], given: dict[str, str], taken: set[str], item_ids: Mapping[str, str | None]
) -> dict[str, str]:
    """Where most events use titles, the titles become the ids, as they do in `train`. An id that events use stays."""
    known_by_title = {item for item, title in stored.items() if item == title}
    titled = {item: title for item, title in (stored | given).items() if item != title and title not in item_ids}
    uses = Counter(titled.values())
    titled = {
        item: title
        for item, title in titled.items()
        if uses[title] == 1 and (title in known_by_title or title not in stored)
    }
    by_title = taken & known_by_title & {*titled.values(), *item_ids.values()}
    prefers_titles = len(by_title) > len(taken & titled.keys())
    same, targets = {}, set(item_ids.values())
    for item, title in titled.items():
        if prefers_titles and item not in taken and item not in targets:
            same[item] = title
        elif title in taken:
            same[title] = item
    return same
