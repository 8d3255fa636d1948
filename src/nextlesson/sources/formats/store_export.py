"""The events that `nextlesson export` writes, where they name their enrolments."""

import polars as pl

from nextlesson.data.dataset import EVENT_SCHEMA
from nextlesson.data.event_types import EVENT_TYPES
from nextlesson.sources.columns.times import read_times
from nextlesson.sources.import_buffer import BROKEN, ImportBuffer, first_reason
from nextlesson.sources.io.tables import Table

_COLUMNS = [*EVENT_SCHEMA, "id", "enrolment"]


def recognises(table: Table) -> bool:
    return table.names == _COLUMNS and bool(table.text("type").is_in(EVENT_TYPES).all())


def read(table: Table, buffer: ImportBuffer) -> None:
    cells = table.measure("time")
    times = read_times(cells, table.name, buffer.options)
    rows = pl.DataFrame([table.ids("learner"), table.ids("item").alias("course"), *map(table.text, _COLUMNS[3:])])
    rows = rows.with_columns(
        time=times, rating=pl.col("rating").str.replace(",", ".", literal=True).cast(pl.Float32, strict=False)
    )
    lacks_one = pl.any_horizontal(pl.col("learner", "course", "type").is_null())
    dropped = first_reason((lacks_one | pl.lit(cells.is_not_null() & times.is_null()), BROKEN))
    key = pl.when(pl.col("id").is_not_null()).then(pl.struct(pl.all()).hash())
    buffer.add(rows.with_columns(key=key, dropped=dropped))
