"""The catalogue's column of topics: the one, such as a track or a subject, that learners most tend to stay within."""

import numpy as np
import polars as pl

from nextlesson.data.arrays import NONE, Ints
from nextlesson.data.attributes import SEPARATOR
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.log import Log

MIN_STAYING = 0.25  # the share of steps that keep the topic, beyond chance
MIN_TOPICS, MIN_STEPS = 4, 50  # fewer values are levels or formats
MAX_CHARACTERS = 60


def topic_column(log: Log) -> str | None:
    steps, staying = log.steps, {}
    is_move = steps.places[1:] > 0
    for name in log.catalogue.feature_columns:
        numbers, names = topics_in(log.catalogue, name)
        taken = numbers[steps.items]
        counts = log.process_group.sum(np.bincount(taken[taken != NONE], minlength=len(names)))
        is_stay = is_move & (taken[1:] == taken[:-1]) & (taken[1:] != NONE)
        stays, moves = log.process_group.sum([is_stay.sum(), is_move.sum()])
        if np.count_nonzero(counts) >= MIN_TOPICS and moves >= MIN_STEPS:
            staying[name] = stays / moves - ((counts / counts.sum()) ** 2).sum()
    return max((name for name in staying if staying[name] >= MIN_STAYING), key=staying.__getitem__, default=None)


def topics_in(catalogue: Catalogue, column: str) -> tuple[Ints, list[str]]:
    """Each item's topic as a number or NONE, and their names. Of several the first counts, and a number is no topic."""
    first = catalogue.column(column).str.split(SEPARATOR).list.first().str.strip_chars()
    is_name = first.str.contains(r"\p{L}{2}") & (first.str.len_chars() <= MAX_CHARACTERS)
    first = first.set(~is_name.fill_null(True), None)
    names = first.drop_nulls().unique(maintain_order=True)
    return first.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(NONE).to_numpy(), names.to_list()
