"""The check that ends training: the pipeline's lists beside "most popular", on held-out events."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nextlesson.data.arrays import NONE, Floats, Ints
from nextlesson.data.log import Log
from nextlesson.data.quality import K, Quality, hits, ndcg
from nextlesson.data.training_log import TrainingLog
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
    """`answers` are courses, and any run of one is a hit."""
    items = index.courses.of_each(recommend(scorer, index, learners, request).items)
    return ndcg(hits(items, answers), (answers != NONE).sum(axis=1))


@dataclass(frozen=True)
class Validator:
    training: TrainingLog
    index: CatalogueIndex
    learner_table: pl.DataFrame
    run: Run

    def __call__(self, checkpoints: Sequence[Checkpoint]) -> Quality:
        """An item counts as open if it was open at any time in the log."""
        log, random = self.training.choices, self.run.random()
        group = log.process_group
        request = Request(K, self.index.catalogue.unavailable(*group.span(log.histories.events.times)))
        segments = self.index.rules.audiences.encode(self.learner_table).tokens
        total = int(group.sum(sum(len(each.validation.weights) for each in checkpoints)))
        results = [np.zeros((0, 3))]
        for checkpoint in checkpoints:
            count = len(checkpoint.validation.weights)
            asked = checkpoint.validation[np.sort(random.permutation(count)[: count * MAX_QUERIES // max(total, 1)])]
            recorded = self.training.recorded_before(asked.learners, asked.queries.histories.ends)
            learners = LearnerBatch(asked.queries, recorded, segments[asked.learners])
            index = replace(self.index, popularity=checkpoint.popularity)
            scorers = checkpoint.scorer, Popular(Settings(), {"popularity": checkpoint.popularity}, log.schema)
            ndcgs = [ndcg_of(scorer, index, learners, request, asked.answers) for scorer in scorers]
            results.append(np.column_stack([*ndcgs, asked.weights]))
        return Quality.of(*group.all_gather(np.concatenate(results)).T)

    def by_refitting(self, fit: Callable[[Log], AnyScorer]) -> Quality:
        """Fit a copy of the model without the validation events."""
        splits = validation_splits(self.training.choices, self.run.random())
        known = self.training.choices.until(np.min([each.ends for each in splits], axis=0))
        if not len(known.steps.at):
            return Quality(0, 0, 0)
        scorer = fit(known)
        return self([Checkpoint(scorer, known.popularity, each.validation) for each in splits])
