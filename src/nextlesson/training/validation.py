"""The check that ends training: the pipeline's lists beside "most popular", on held-out events."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nextlesson.data.arrays import NONE, Floats, Ints
from nextlesson.data.log import Log
from nextlesson.data.quality import K, Quality, hits, ndcg
from nextlesson.data.validation_split import validation_splits
from nextlesson.models.base import AnyScorer, Checkpoint, Run, Settings
from nextlesson.models.baselines.popular import Popular
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.recommend import recommend
from nextlesson.pipeline.request import Request

MAX_QUERIES = 10_000


def ndcg_of(
    scorer: AnyScorer, index: CatalogueIndex, learners: LearnerBatch, request: Request, answers: Ints
) -> Floats:
    items = recommend(scorer, index, learners, request).items
    return ndcg(hits(items, answers), (answers != NONE).sum(axis=1))


@dataclass(frozen=True)
class Validator:
    log: Log
    index: CatalogueIndex
    learner_table: pl.DataFrame
    run: Run

    def __call__(self, checkpoints: Sequence[Checkpoint]) -> Quality:
        """An item counts as open if it was open at any time in the log."""
        group, random = self.log.process_group, self.run.random()
        request = Request(K, self.index.catalogue.unavailable(*group.span(self.log.histories.events.times)))
        segments = self.index.rules.audiences.encode(self.learner_table).tokens
        total = int(group.sum(sum(len(each.validation.weights) for each in checkpoints)))
        results = [np.zeros((0, 3))]
        for checkpoint in checkpoints:
            count = len(checkpoint.validation.weights)
            asked = checkpoint.validation[np.sort(random.permutation(count)[: count * MAX_QUERIES // max(total, 1)])]
            index, learners = (
                replace(self.index, popularity=checkpoint.popularity),
                LearnerBatch(asked.queries, segments[asked.learners]),
            )
            scorers = checkpoint.scorer, Popular(Settings(), {"popularity": checkpoint.popularity}, self.log.schema)
            ndcgs = [ndcg_of(scorer, index, learners, request, asked.answers) for scorer in scorers]
            results.append(np.column_stack([*ndcgs, asked.weights]))
        return Quality.of(*group.all_gather(np.concatenate(results)).T)

    def by_refitting(self, fit: Callable[[Log], AnyScorer]) -> Quality:
        """Fit a copy of the model without the validation events."""
        splits = validation_splits(self.log, self.run.random())
        known = self.log.until(np.min([each.ends for each in splits], axis=0))
        if not len(known.steps.at):
            return Quality(0, 0, 0)
        scorer = fit(known)
        return self([Checkpoint(scorer, known.popularity, each.validation) for each in splits])
