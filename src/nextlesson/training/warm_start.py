"""Training that starts from a model of an earlier part of the same log, where that is sound."""

import logging
from dataclasses import dataclass

import polars as pl

from nextlesson.data.arrays import NONE, unnested
from nextlesson.data.dataset import Dataset, positions
from nextlesson.data.log import Log
from nextlesson.models.auto import fitting
from nextlesson.models.auto.scorer import Auto
from nextlesson.models.base import Run, Settings
from nextlesson.models.neural.wide_trainer import WarmStart
from nextlesson.pipeline.artifact import ModelArtifact

logger = logging.getLogger(__name__)
MAX_GROWTH = 0.25  # since the ranker was trained and the quality checked


@dataclass(frozen=True)
class PreviousModel:
    artifact: ModelArtifact
    event_counts: pl.DataFrame  # `learner`, and how many `events` of theirs it has learnt from

    def suits(self, data: Dataset, learner_table: pl.DataFrame, name: str, settings: Settings) -> bool:
        """If not, a notice says why."""
        if obstacle := self._obstacle(data, learner_table, name, settings):
            logger.warning("Training from the start, because %s.", obstacle)
        return not obstacle

    def warm_started(self, log: Log, learner_table: pl.DataFrame, run: Run) -> Auto:
        old, index = self.artifact.scorer, self.artifact.index
        numbers = positions(log.catalogue.ids, index.catalogue.ids[: len(index.popularity)]).fill_null(NONE).to_numpy()
        seen = learner_table.select("learner").join(self.event_counts, on="learner", how="left", maintain_order="left")
        start = WarmStart(
            unnested("network", old.arrays), numbers, log.histories.starts + seen["events"].fill_null(0).to_numpy()
        )
        return Auto(old.settings, fitting.warm_start(log, run, old.settings, old.arrays, start), log.schema, run.device)

    def _obstacle(self, data: Dataset, learner_table: pl.DataFrame, name: str, settings: Settings) -> str | None:
        scorer, times = self.artifact.scorer, data.events["time"]
        if not isinstance(scorer, Auto) or name != "auto" or scorer.settings != settings:
            return "only `auto` has a warm start, and only with the same settings"
        now = data.events["learner"].value_counts(name="now")
        counts = self.event_counts.join(now, on="learner", how="left").fill_null(0)
        was_timed, most_events = (
            len(scorer.arrays["network/eras"]) > 0,
            (1 + MAX_GROWTH) * scorer.arrays["judged_events"].item(),
        )
        attributes = {each.name for each in scorer.schema.attributes}
        obstacles = {
            "the earlier model does not say which events it has seen": not counts["events"].sum(),
            "the log lacks events that the earlier model has learnt from": (counts["now"] < counts["events"]).any(),
            "the log has grown by over a quarter since the last full training": len(times) > most_events,
            "the earlier model had too little to learn from": scorer.quality.serves_popular
            or not scorer.quality.is_measured,
            "one log has times and the other has none": was_timed != (times.drop_nulls().n_unique() > 1),
            "the learners' attributes are other ones": {*learner_table.columns[1:]} - {*data.gate_only} != attributes,
            "the earlier model does not protect small groups": not protects_small_groups(self.artifact),
            "the weights of the event types have changed": data.weights != self.artifact.weights,
        }
        return next((obstacle for obstacle, holds in obstacles.items() if holds), None)


def protects_small_groups(model: ModelArtifact) -> bool:
    """The networks of release 0.1.0 read attributes in their first layer, where any value can lift any item."""
    return not (model.scorer.schema.attributes and "network/attributes" in model.scorer.arrays)
