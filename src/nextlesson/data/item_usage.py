"""When each item was in use, which tells the runs of one course from different courses with one title."""

import numpy as np
import polars as pl

from nextlesson.data.log import Log
from nextlesson.data.term_names import as_words, without_term
from nextlesson.days import DAY

# `start` and `end` are the days between which most of an item's learners began it.
# Its `returners` had already taken another item with the same title, apart from the term.
USAGE_SCHEMA = pl.Schema(
    {"item": pl.String(), "takers": pl.Int64(), "returners": pl.Int64(), "start": pl.Float64(), "end": pl.Float64()}
)
_TAIL = 0.2  # of the learners, at each end


def usage_of(log: Log) -> pl.DataFrame:
    """A row for each item that has events."""
    rows, at = log.histories.first_touches()
    events, catalogue, time = log.histories.events, log.catalogue, pl.col("time")
    names = pl.select(without_term(as_words(pl.lit(catalogue.titles))).rank("dense")).to_series()
    items = events.items[at]
    is_namesake = names.is_duplicated().to_numpy()[items]
    is_returner = np.zeros(len(at), np.bool_)
    keys = pl.Series(rows[is_namesake] << 32 | names.to_numpy()[items[is_namesake]])
    is_returner[is_namesake] = ~keys.is_first_distinct().to_numpy()
    steps = pl.DataFrame({"item": items, "time": events.times[at] // DAY * DAY, "is_returner": is_returner})
    own = (
        steps.with_columns(time.fill_nan(None))
        .group_by("item")
        .agg(
            takers=pl.len(),
            returners=pl.col("is_returner").sum(),
            start=time.quantile(_TAIL, "lower"),
            end=time.quantile(1 - _TAIL, "higher"),
        )
    )
    usage = pl.concat(log.process_group.each(own)).group_by("item")
    found = usage.agg(pl.col("takers", "returners").sum(), pl.col("start").min(), pl.col("end").max()).sort("item")
    return found.with_columns(item=catalogue.ids.gather(found["item"])).cast(USAGE_SCHEMA)
