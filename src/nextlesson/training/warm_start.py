"""Training that goes on from an earlier model of the same log, where that is sound."""

import logging
from dataclasses import dataclass

import numpy as np
import polars as pl

from nextlesson.data.arrays import Ints, unnested
from nextlesson.data.dataset import Dataset, positions
from nextlesson.data.log import Log
from nextlesson.models.auto import fitting
from nextlesson.models.auto.scorer import Auto
from nextlesson.models.base import Run, Settings
from nextlesson.models.neural.wide_trainer import WarmStart
from nextlesson.training.fit import ModelArtifact

logger = logging.getLogger(__name__)
_AFRESH = "Training from the start, because %s."
MAX_GROWTH = 0.25  # since the ranker was trained and the quality checked


@dataclass(frozen=True)
class Continuation:
    scorer: Auto
    items: pl.Series  # those that it was trained with
    seen: Ints  # by learner of the new roster, how many of their events

    def continued(self, log: Log, run: Run) -> Auto:
        numbers, old = positions(log.catalogue.ids, self.items).fill_null(-1).to_numpy(), self.scorer
        start = WarmStart(unnested("network", old.arrays), numbers, log.histories.starts + self.seen)
        return Auto(old.settings, fitting.warm_start(log, run, old.settings, old.arrays, start), log.schema, run.device)


@dataclass(frozen=True)
class PreviousModel:
    artifact: ModelArtifact
    seen: pl.DataFrame  # `learner`, and how many `events` of theirs it has learnt from

    def continuation(
        self, data: Dataset, learner_table: pl.DataFrame, name: str, settings: Settings
    ) -> Continuation | None:
        scorer, index = self.artifact.scorer, self.artifact.index
        if not isinstance(scorer, Auto) or name != "auto" or scorer.settings != settings:
            logger.warning(_AFRESH, "only `auto` can go on, and with the same settings")
            return None
        now = data.events["learner"].value_counts(name="now")
        counts = self.seen.join(now, on="learner", how="left").fill_null(0)
        judged = scorer.arrays.get("judged_events", np.zeros(1)).item()
        was_timed, times = len(scorer.arrays["network/eras"]) > 0, data.events["time"]
        for is_so, reason in (
            (self.seen.is_empty(), "the earlier model does not say which events it has seen"),
            ((counts["now"] < counts["events"]).any(), "the log lacks events that the earlier model has learnt from"),
            (
                len(times) > (1 + MAX_GROWTH) * judged,
                "the log has grown by over a quarter since the last full training",
            ),
            (
                scorer.quality.serves_popular or not scorer.quality.is_measured,
                "the earlier model had too little to learn from",
            ),
            (was_timed != (times.drop_nulls().n_unique() > 1), "one log has times and the other has none"),
            (
                set(learner_table.columns) != set(self.artifact.learner_table.columns),
                "the learners' attributes are other ones",
            ),
            (data.weights != self.artifact.weights, "the weights of the event types have changed"),
        ):
            if is_so:
                logger.warning(_AFRESH, reason)
                return None
        seen = learner_table.select("learner").join(self.seen, on="learner", how="left", maintain_order="left")[
            "events"
        ]
        return Continuation(scorer, index.catalogue.ids[: len(index.popularity)], seen.fill_null(0).to_numpy())


def events_per_learner(artifact: ModelArtifact) -> pl.DataFrame:
    return artifact.learner_table.select("learner", events=artifact.log.lengths)
