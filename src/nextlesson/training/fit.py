"""Everything that training produces, and training itself."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from nextlesson.data.dataset import Dataset
from nextlesson.data.histories import Histories
from nextlesson.data.log import Log
from nextlesson.errors import InputError, TrainingError
from nextlesson.models.auto.scorer import Auto
from nextlesson.models.base import AnyScorer, Progress, Run
from nextlesson.models.neural.devices import chosen_device
from nextlesson.models.registry import scorer_type, settings_of
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.content_similarity import TextEmbeddings
from nextlesson.pipeline.log_statistics import LogStatistics
from nextlesson.training.memory import check_memory
from nextlesson.training.validation import Quality, check

if TYPE_CHECKING:
    from nextlesson.training.warm_start import Continuation, PreviousModel

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelArtifact:
    name: str
    scorer: AnyScorer
    index: CatalogueIndex
    log: Histories
    learner_table: pl.DataFrame  # the learners' ids and attributes, a row for each history of the log
    weights: Mapping[str, float]
    reading: Mapping[str, Any]  # the options with which later events must be read
    quality: Quality

    def with_fresh_statistics(self) -> "ModelArtifact":
        """After the log, the catalogue or the roster has changed. What the training log showed still holds."""
        statistics = self.index.statistics.with_more(self.log, len(self.index.catalogue))
        return replace(self, index=replace(self.index, statistics=statistics))

    def without_learners(self) -> "ModelArtifact":
        """With no one's id, attributes or history."""
        nobody, reading = self.log[:0].compacted(), {**self.reading, "earlier_ids": {"learners": {}, "items": {}}}
        return replace(
            self, scorer=self.scorer.coarsened(), log=nobody, learner_table=self.learner_table.clear(), reading=reading
        )


def check_rules(index: CatalogueIndex, learner_table: pl.DataFrame) -> None:
    """Bad rules are refused now, and not at the first request."""
    for attribute in index.rules.audiences.attributes:
        if attribute.name not in learner_table.columns:
            logger.warning(
                "An audience names %r, which no stored learner has: its items go to none of them.", attribute.name
            )


def index_of(data: Dataset, log: Log, learner_table: pl.DataFrame, text_model: str | None) -> CatalogueIndex:
    sentences = None if text_model is None else TextEmbeddings.of(text_model, log.catalogue)
    statistics = LogStatistics.of(log.histories, log.catalogue, log.schema, learner_table, log.process_group)
    return CatalogueIndex(log.catalogue, log.popularity, data.prerequisites, statistics, sentences)


def new_run(data: Dataset, seed: int, progress: Progress | None, device: str = "cpu") -> Run:
    """Checks the arguments that every kind of training takes."""
    if not isinstance(data, Dataset):
        raise InputError(f"Give what nextlesson.read returns, not {type(data).__name__}.")
    if data.events.is_empty():
        raise InputError("There are no events to train on. `nextlesson inspect` shows what became of each row.")
    if not any(data.weights[kind] for kind in data.events["type"].unique()):
        raise InputError("Every event in the log has the weight 0. Give at least one of its types a weight.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed is {seed!r}. Give a whole number, 0 or more.")
    return Run(int(seed), progress or Run.progress, chosen_device(device))


def fit_scorer(
    log: Log, name: str, changes: Mapping[str, Any] | None, run: Run, earlier: "Continuation | None" = None
) -> AnyScorer:
    settings = settings_of(name, changes)
    check_memory(name, settings, len(log.histories.events.items), len(log.histories), log.item_count)
    scorer = earlier.continued(log, run) if earlier else scorer_type(name).fit(log, settings, run)
    for label, array in scorer.arrays.items():
        if not np.isfinite(array).all():
            raise TrainingError(f"Training {name!r} diverged: {label!r} is not finite. Try a lower learning rate.")
    return scorer


def fit(
    data: Dataset,
    name: str,
    changes: Mapping[str, Any] | None,
    text_model: str | None,
    run: Run,
    earlier: "PreviousModel | None" = None,
) -> ModelArtifact:
    learner_table = data.learner_table()
    continuation = earlier.continuation(data, learner_table, name, settings_of(name, changes)) if earlier else None
    log = data.encoded(continuation.scorer.schema if continuation else None)
    return fit_log(data, log, learner_table, name, changes, text_model, run, continuation)


def fit_log(
    data: Dataset, log: Log, learner_table: pl.DataFrame, name: str, changes: Mapping[str, Any] | None,
    text_model: str | None, run: Run, continuation: "Continuation | None" = None,
) -> ModelArtifact:  # fmt: skip
    index = index_of(data, log, learner_table, text_model)
    check_rules(index, learner_table)
    scorer = fit_scorer(log, name, changes, run.part(0, 1 if name == "auto" else 0.5), continuation)
    if isinstance(scorer, Auto):  # it checks itself as it trains
        quality = scorer.quality
    else:
        quality = check(lambda known: fit_scorer(known, name, changes, run.part(0.5, 1, "Checking")), log, run)
    return ModelArtifact(name, scorer, index, log.histories, learner_table, data.weights, data.report.options, quality)
