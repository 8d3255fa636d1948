"""What has been taken since a model was trained."""

import time
from typing import Any

import numpy as np
import polars as pl

from nextlesson.data.arrays import Floats
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.dataset import positions
from nextlesson.data.log import RecentSteps, Steps
from nextlesson.models.signals.starters import FIRST_ITEMS
from nextlesson.store import reading
from nextlesson.store.database import Store
from nextlesson.store.days import DAY
from nextlesson.store.events import TYPES

MAX_STEPS = 50_000
_SCHEMA = pl.Schema({"learner": pl.UInt64(), "item": pl.String(), "time": pl.Float64(), "is_newcomer": pl.Boolean()})


class Trends:
    """The newest first touches after `trained_seq`. No learner's id is kept."""

    def __init__(self, store: Store, trained_seq: int) -> None:
        self._store, self._trained_seq = store, trained_seq
        self._seq, self._steps = trained_seq, _SCHEMA.to_frame()

    def follow(self, last_seq: int) -> None:
        if last_seq <= self._seq:
            return
        found = pl.concat(reading.chunks(self._store, max(self._seq, last_seq - MAX_STEPS), last_seq))
        newcomers = reading.are_new_since(self._store, found["learner"].unique().to_list(), self._trained_seq)
        learner = pl.col("learner")
        added = found.filter(pl.col("type") != TYPES.index("withdraw")).select(
            learner.hash(), "item", pl.col("time").clip(upper_bound=time.time()), is_newcomer=learner.is_in(newcomers)
        )
        self._steps = (
            pl.concat([self._steps, added], rechunk=True)
            .unique(["learner", "item"], keep="first", maintain_order=True)
            .tail(MAX_STEPS)
        )
        self._seq = last_seq

    def counts(self, catalogue: Catalogue) -> Floats:
        """By item, how many learners."""
        items = positions(self._steps["item"], catalogue.ids).drop_nulls().to_numpy()
        return np.bincount(items, minlength=len(catalogue)).astype(np.float32)

    def recent(self, items: pl.Series, trained_steps: int, trained_until: float | None) -> RecentSteps | None:
        """The steps on these items. An old export that was imported late is no trend."""
        steps = self._steps.with_columns(item=positions(self._steps["item"], items)).drop_nulls()
        steps = steps.filter(pl.col("time") >= (trained_until or 0) - DAY).sort("time", maintain_order=True)
        if steps.is_empty():
            return None
        earlier = pl.when("is_newcomer").then(0).otherwise(FIRST_ITEMS)  # at least; the store is not asked how many
        counted = steps.select(
            rows=pl.col("learner").rank("dense").cast(pl.Int64),
            at=pl.int_range(pl.len()),
            items=pl.col("item").cast(pl.Int32),
            places=earlier + pl.int_range(pl.len()).over("learner"),
            lengths=earlier + pl.len().over("learner"),
            ages=pl.int_range(pl.len()).reverse() / trained_steps,
        )
        columns: dict[str, Any] = {each.name: each.to_numpy() for each in counted}
        return RecentSteps(Steps(**columns), steps["time"].to_numpy(), len(steps) / trained_steps)
