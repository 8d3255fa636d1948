"""Whether an items table is a full catalogue, outside which nothing is offered, or holds only some changes."""

import polars as pl

COMPLETE_LIST = "complete_list"  # the column by which `pull moodle` says that its list is full
MIN_SHARE, MIN_SHARE_WITHOUT_TITLES = 0.5, 0.9
MIN_ROWS = 20


def looks_full(table: pl.DataFrame, known: pl.Series, *, is_first: bool = True) -> bool:
    """It lists most of the known items. A first catalogue may list fewer, as a long log names many that are gone."""
    share = known.is_in(table["item"].implode()).sum() / len(known) if len(known) else 1
    if "title" not in table.columns or 2 * table["title"].count() <= len(table):
        return len(known) > 0 and share >= MIN_SHARE_WITHOUT_TITLES
    return share >= MIN_SHARE or (is_first and len(table) >= MIN_ROWS)
