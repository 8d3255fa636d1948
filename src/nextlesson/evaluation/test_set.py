"""A split as arrays: the test queries, and the held-out items (answers) that lists are compared with."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from nextlesson.data.arrays import NONE, UNKNOWN, Floats, Ints
from nextlesson.data.dataset import Dataset, histories_of, positions
from nextlesson.data.log import Log, Queries
from nextlesson.evaluation.splits import PROTOCOLS, split
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.request import Request
from nextlesson.training.fit import index_of


@dataclass(frozen=True)
class TestSet:
    training: Dataset
    log: Log
    index: CatalogueIndex
    learner_table: pl.DataFrame  # a row per query: the learner and their attributes
    batch: LearnerBatch
    request: Request
    answers: Ints  # a row per query, padded with NONE
    ratings: Floats  # beside the answers; NaN for none

    @cached_property
    def learners(self) -> Ints:
        """For each query, a number that is the same for all queries of the same learner."""
        return self.learner_table["learner"].rank("dense").to_numpy().astype(np.int64) - 1


def make_test_set(
    data: Dataset, protocol: str, seed: int, text_model: str | None = None, k: int = 10, variety: float = 0
) -> TestSet:
    training, found = split(data, protocol, seed)
    log = training.training_log.choices
    index = index_of(training, training.training_log, training.learner_table(), text_model)
    catalogue, courses = index.catalogue, index.courses
    rows = found.answers.sort("query", "n")
    rows = rows.with_columns(pl.col("query").rank("dense") - 1, place=pl.int_range(pl.len()).over("query"))
    at = rows["query"].to_numpy(), rows["place"].to_numpy()
    shape = (at[0].max() + 1, at[1].max() + 1)
    answers, ratings = np.full(shape, NONE), np.full(shape, np.nan)
    answers[at] = courses.of_each(positions(rows["item"], catalogue.ids).fill_null(UNKNOWN).to_numpy())
    ratings[at] = rows["rating"].to_numpy()

    firsts = rows.filter(pl.col("place") == 0)
    query_table = firsts.select("learner").join(data.learner_table(), on="learner", how="left", maintain_order="left")
    learner_ids = query_table["learner"].unique(maintain_order=True)
    learners = positions(query_table["learner"], learner_ids).to_numpy()

    visible = found.visible.with_columns(row=positions(found.visible["learner"], learner_ids))
    visible = visible.filter(pl.col("row").is_not_null(), positions(visible["item"], catalogue.ids).is_not_null())
    # Histories hold events by learner and then by number, so a sorted search finds where each one stops.
    keys = np.sort(visible["row"].to_numpy() << 32 | visible["n"].to_numpy())
    ends = np.searchsorted(keys, learners << 32 | firsts["stop"].cast(pl.Int64).to_numpy())
    whole = histories_of(visible, learner_ids, catalogue, data.weights)
    is_choice = visible.sort("row", maintain_order=True)["is_choice"].to_numpy()
    histories = whole.where(is_choice, courses.of_item)[learners].until(
        np.searchsorted(np.flatnonzero(is_choice), ends)
    )

    period = [end if isinstance(end := each.events["time"].max(), float) else time.time() for each in (training, data)]
    unavailable, candidates = catalogue.unavailable(*period), None
    answers[(answers >= 0) & ~courses.in_any_run(~unavailable)[answers.clip(min=0)]] = UNKNOWN
    if count := PROTOCOLS[protocol].sampled_items:
        full = histories_of(data.events, learner_ids, catalogue, data.weights)[learners]
        candidates, random = np.full((len(learners), 1 + count), NONE), np.random.default_rng([seed, 1])
        candidates[:, 0] = answers[:, 0].clip(min=NONE)
        for row, (start, end) in enumerate(zip(full.starts, full.ends, strict=True)):
            drawn = random.choice(log.item_count, min(log.item_count, count + end - start), replace=False)
            others = drawn[~np.isin(drawn, courses.of_item[full.events.items[start:end]])][:count]
            candidates[row, 1 : 1 + len(others)] = others
    queries = Queries(histories, log.schema.encode(query_table))
    segments = index.rules.audiences.encode(query_table).tokens
    excluded = ~courses.in_any_run(index.is_new) if PROTOCOLS[protocol].ranks_new_items_only else None
    batch, request = (
        LearnerBatch(queries, whole[learners].until(ends), segments, (), candidates),
        Request(k, unavailable, excluded, None, variety),
    )
    return TestSet(training, log, index, query_table, batch, request, answers, ratings)
