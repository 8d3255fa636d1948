"""Training that starts from a model of an earlier part of the same log, where that is sound."""

import logging
from dataclasses import dataclass

import polars as pl

from nextlesson.data.arrays import NONE, Ints, unnested
from nextlesson.data.dataset import Dataset, positions
from nextlesson.data.training_log import TrainingLog
from nextlesson.models.auto import fitting
from nextlesson.models.auto.scorer import Auto
from nextlesson.models.base import Run, Settings
from nextlesson.models.neural.wide_trainer import WarmStart
from nextlesson.pipeline.artifact import ModelArtifact

logger = logging.getLogger(__name__)
MAX_GROWTH = 0.25  # since the ranker was trained and the quality checked
MIN_KEPT = 0.99  # of the earlier model's choices, which must not have turned out to be assigned


@dataclass(frozen=True)
class PreviousModel:
    artifact: ModelArtifact
    event_counts: pl.DataFrame  # `learner`, and how many `events` of theirs it has learnt from

    def suits(self, data: Dataset, learner_table: pl.DataFrame, name: str, settings: Settings) -> bool:
        """If not, a notice says why."""
        return _is_clear(self._obstacle(data, learner_table, name, settings))

    def suits_choices(self, training: TrainingLog, learner_table: pl.DataFrame) -> bool:
        """The rest of `suits`, once the log is encoded."""
        histories, ends = training.choices.histories, self._seen_until(training, learner_table)
        most_events = (1 + MAX_GROWTH) * self.artifact.scorer.arrays["judged_events"].item()
        if len(histories.events.items) > most_events:
            return _is_clear("the log has grown by over a quarter since the last full training")
        is_misled = (ends - histories.starts).sum() < MIN_KEPT * self.artifact.index.statistics.choice_count
        return _is_clear("the earlier model has learnt from events that were not choices" if is_misled else None)

    def warm_started(self, training: TrainingLog, learner_table: pl.DataFrame, run: Run) -> Auto:
        old, index, log = self.artifact.scorer, self.artifact.index, training.choices
        numbers = positions(log.catalogue.ids, index.catalogue.ids[: len(index.popularity)]).fill_null(NONE).to_numpy()
        start = WarmStart(unnested("network", old.arrays), numbers, self._seen_until(training, learner_table))
        return Auto(old.settings, fitting.warm_start(log, run, old.settings, old.arrays, start), log.schema, run.device)

    def _seen_until(self, training: TrainingLog, learner_table: pl.DataFrame) -> Ints:
        """For each learner, where the choices end that the earlier model has seen."""
        seen = learner_table.select("learner").join(self.event_counts, on="learner", how="left", maintain_order="left")
        return training.choices_before(training.recorded.histories.starts + seen["events"].fill_null(0).to_numpy())

    def _obstacle(self, data: Dataset, learner_table: pl.DataFrame, name: str, settings: Settings) -> str | None:
        scorer, times = self.artifact.scorer, data.events["time"]
        if not isinstance(scorer, Auto) or name != "auto" or scorer.settings != settings:
            return "only `auto` has a warm start, and only with the same settings"
        now = data.events["learner"].value_counts(name="now")
        counts = self.event_counts.join(now, on="learner", how="left").fill_null(0)
        was_timed = len(scorer.arrays["network/eras"]) > 0
        attributes = {each.name for each in scorer.schema.attributes}
        obstacles = {
            "the earlier model does not say which events it has seen": not counts["events"].sum(),
            "the log lacks events that the earlier model has learnt from": (counts["now"] < counts["events"]).any(),
            "the earlier model had too little to learn from": scorer.quality.serves_popular
            or not scorer.quality.is_measured,
            "one log has times and the other has none": was_timed != (times.drop_nulls().n_unique() > 1),
            "the learners' attributes are other ones": {*learner_table.columns[1:]} - {*data.gate_only} != attributes,
            "the earlier model does not protect small groups": not protects_small_groups(self.artifact),
            "the weights of the event types have changed": data.weights != self.artifact.weights,
        }
        return next((obstacle for obstacle, holds in obstacles.items() if holds), None)


def _is_clear(obstacle: str | None) -> bool:
    if obstacle:
        logger.warning("Training from the start, because %s.", obstacle)
    return not obstacle


def protects_small_groups(model: ModelArtifact) -> bool:
    """The networks of release 0.1.0 read attributes in their first layer, where any value can lift any item."""
    return not (model.scorer.schema.attributes and "network/attributes" in model.scorer.arrays)
