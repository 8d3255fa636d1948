"""The challenger check: a new model against the live one, on choices that neither has learnt from."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nextlesson.data.arrays import UNKNOWN, Floats
from nextlesson.data.dataset import Dataset, histories_of, positions
from nextlesson.data.quality import MIN_QUERIES, K, Quality
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.pipeline.learners import LearnerRecords
from nextlesson.pipeline.query_builder import QueryBuilder
from nextlesson.service.serving.store_source import with_listing
from nextlesson.store.catalogue import Listing
from nextlesson.training.validation import ndcg_of

MAX_QUERIES = 1_000
MAX_SHARE = 0.02  # of the log, which the new model must do without


@dataclass(frozen=True)
class Comparison:
    ndcg: float
    live_ndcg: float
    questions: int
    margin: float

    @property
    def is_clearly_worse(self) -> bool:
        return self.ndcg < self.live_ndcg - self.margin

    def __str__(self) -> str:
        return (
            f"NDCG@{K} is {self.ndcg:.3f}, against {self.live_ndcg:.3f} for the live model, "
            f"on {self.questions:,} recent choices that neither had seen."
        )


def compare(
    new: ModelArtifact, live: ModelArtifact, known: Dataset, held_out: pl.DataFrame, listing: Listing
) -> Comparison:
    """Both models answer as they would in the service, under today's catalogue and rules."""
    ndcgs, live_ndcgs = (
        _ndcgs(with_listing(each, listing), known, held_out) for each in (new.without_learners(), live)
    )
    found = Quality.of(ndcgs, live_ndcgs, np.ones(len(held_out)))
    return Comparison(found.ndcg, found.popular_ndcg, found.questions, found.margin)


def _ndcgs(artifact: ModelArtifact, known: Dataset, held_out: pl.DataFrame) -> Floats:
    builder, catalogue = QueryBuilder(artifact, artifact), artifact.index.catalogue
    rows = held_out.select("learner").join(known.learner_table(), on="learner", how="left", maintain_order="left")
    attributes = list(map(artifact.scorer.schema.readable, rows.fill_null("").iter_rows(named=True)))
    histories = histories_of(known.events, held_out["learner"], catalogue, artifact.weights)
    items = positions(held_out["item"], catalogue.ids).fill_null(UNKNOWN).to_numpy()
    answers = artifact.index.courses.of_each(items)[:, None]
    learners = builder.encoded(LearnerRecords(histories, attributes))
    return ndcg_of(artifact.scorer, artifact.index, learners, builder.request(K), answers)


def split(data: Dataset, trained_seq: int, seed: int) -> tuple[Dataset, pl.DataFrame]:
    """Hold out the newest choice of half the learners who were active after `trained_seq`; none if they are few."""
    if not (data.events["seq"] > trained_seq).any():
        return data, data.events.select("learner", "item").clear()
    events = data.events_with_choices().with_row_index("row")
    active = events.filter(pl.col("seq") > trained_seq)["learner"].unique()
    steps = events.filter(pl.col("learner").is_in(active.implode()))
    steps = steps.unique(["learner", "course"], keep="first", maintain_order=True).filter("is_choice")
    newest = steps.unique("learner", keep="last", maintain_order=True).filter(pl.col("seq") > trained_seq)
    count = min(len(newest) // 2, MAX_QUERIES, max(MIN_QUERIES, int(MAX_SHARE * len(events))))
    asked = newest.sort("seq").tail(2 * count).sample(count if count >= MIN_QUERIES else 0, seed=seed)
    cuts = pl.col("learner").replace_strict(asked["learner"], asked["row"], default=len(events), return_dtype=pl.UInt32)
    known = replace(data, events=events.filter(pl.col("row") < cuts).select(data.events.columns))
    return known, asked.select("learner", "item")
