"""A table whose first line holds data, where a header was expected."""

import re
from dataclasses import replace

import polars as pl

from nextlesson.sources.columns.column import DATE, Column
from nextlesson.sources.io.tables import ROW, Table

_ID_OR_NUMBER = r"^\p{L}{0,5}[- _]?\d[\d.,]*$"


def with_first_row_restored(table: Table) -> Table:
    """If every name recurs in its column or has the shape of its cells, the columns become `column 1` and so on."""
    if table.container not in ("text", "spreadsheet") or table.frame.is_empty() or len(table.names) < 2:
        return table
    cells = {name: _as_written(name, at, table.names) for at, name in enumerate(table.names)}
    if not all(cell is None or _is_like_data(cell, Column(table, name)) for name, cell in cells.items()):
        return table
    first = pl.DataFrame([cells], dict.fromkeys(cells, pl.String)).with_columns(table.frame[ROW].head(1) - 1)
    frame = pl.concat([table.frame.clear(), first, table.frame], how="diagonal_relaxed")
    return replace(table, frame=frame.rename({name: f"column {at}" for at, name in enumerate(cells, 1)}))


def _as_written(name: str, at: int, names: list[str]) -> str | None:
    """A blank header cell was given a name, and a repeated one a number."""
    if name == f"column {at + 1}":
        return None
    return cell if (cell := re.sub(rf" {at + 1}$", "", name)) in names[:at] else name


def _is_like_data(cell: str, column: Column) -> bool:
    shapes = (shape for shape in (_ID_OR_NUMBER, DATE, r"^\S+@\S+$") if pl.Series([cell]).str.contains(shape).item())
    return any(column.share(shape) > 0.9 for shape in shapes) or cell in column.sample
