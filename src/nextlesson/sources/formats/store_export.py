"""The events that `nextlesson export` writes, where they name their enrolments."""

import polars as pl

from nextlesson.data.dataset import EVENT_SCHEMA
from nextlesson.data.event_types import event_type
from nextlesson.sources.columns.times import read_times
from nextlesson.sources.import_buffer import BROKEN, ImportBuffer, first_reason
from nextlesson.sources.io.tables import Table

_COLUMNS = [*EVENT_SCHEMA, "id", "enrolment"]


def recognises(table: Table) -> bool:
    return table.has(*_COLUMNS)


def read(table: Table, buffer: ImportBuffer) -> None:
    learner, item, time, kind, rating, event_id, enrolment = table.matching(_COLUMNS)
    cells, words = table.measure(time), table.text(kind)
    times = read_times(cells, table.name, buffer.options)
    types = {word: event_type(word) for word in words.unique().drop_nulls()}
    rows = pl.select(
        learner=table.ids(learner),
        course=table.ids(item),
        time=times,
        type=words.replace_strict(types, default=None, return_dtype=pl.String),
        rating=table.text(rating).str.replace(",", ".", literal=True).cast(pl.Float32, strict=False),
        id=table.text(event_id),
        enrolment=table.text(enrolment),
    )
    faults = {name: rows[role].is_null() for role, name in (("learner", learner), ("course", item), ("type", kind))}
    faults[time] = cells.is_not_null() & times.is_null()
    buffer.add_examples(place for name, is_bad in faults.items() for place in table.where(is_bad, name))
    key = pl.when(pl.col("id").is_not_null()).then(pl.struct(pl.all()).hash())
    buffer.add(rows.with_columns(key=key, dropped=first_reason((pl.any_horizontal(faults.values()), BROKEN))))
