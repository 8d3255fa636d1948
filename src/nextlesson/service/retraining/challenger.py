"""A new model against the live one, on choices that neither has learnt from."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nextlesson.data.arrays import Floats
from nextlesson.data.dataset import Dataset, histories_of, positions
from nextlesson.data.log import Queries
from nextlesson.pipeline.rank import rank
from nextlesson.training.fit import ModelArtifact
from nextlesson.training.validation import MIN_QUERIES, K, Quality, hits, ndcg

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


@dataclass(frozen=True)
class HeldOutChoices:
    known: Dataset
    answers: pl.DataFrame  # `learner` and `item`

    def comparison(self, new: ModelArtifact, live: ModelArtifact) -> Comparison | None:
        if self.answers.is_empty():
            return None
        found = Quality.of(self._ndcgs(new.without_learners()), self._ndcgs(live), np.ones(len(self.answers)))
        return Comparison(found.ndcg, found.popular_ndcg, found.questions, found.margin)

    def _ndcgs(self, artifact: ModelArtifact) -> Floats:
        ids, index, schema = self.answers["learner"], artifact.index, artifact.scorer.schema
        people = (
            ids.to_frame()
            .join(self.known.learner_table(), on="learner", how="left", maintain_order="left")
            .fill_null("")
        )
        queries = Queries(
            histories_of(self.known.events, ids, index.catalogue, artifact.weights),
            schema.encode_few(list(map(schema.readable, people.iter_rows(named=True)))),
        )
        wanted = positions(self.answers["item"], index.catalogue.ids).fill_null(len(index.catalogue)).to_numpy()
        return ndcg(
            hits(rank(artifact.scorer, index.popularity, queries, K).items, wanted[:, None]), np.ones_like(wanted)
        )


def split(data: Dataset, trained_seq: int, seed: int) -> tuple[Dataset, HeldOutChoices]:
    """Hide the newest item of half the learners who were last active after `trained_seq`; none if they are few."""
    events = data.events.with_row_index("row")
    active = events.filter(pl.col("seq") > trained_seq)["learner"].unique()
    steps = events.filter(pl.col("learner").is_in(active.implode())).unique(
        ["learner", "item"], keep="first", maintain_order=True
    )
    newest = steps.unique("learner", keep="last", maintain_order=True).filter(pl.col("seq") > trained_seq)
    count = min(len(newest) // 2, MAX_QUERIES, max(MIN_QUERIES, int(MAX_SHARE * len(events))))
    asked = newest.sort("seq").tail(2 * count).sample(count if count >= MIN_QUERIES else 0, seed=seed)
    cuts = pl.col("learner").replace_strict(asked["learner"], asked["row"], default=len(events), return_dtype=pl.UInt32)
    known = replace(data, events=events.filter(pl.col("row") < cuts).drop("row"))
    return known, HeldOutChoices(known, asked.select("learner", "item"))
