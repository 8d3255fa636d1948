"""From a data set to a model artifact."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from nextlesson.data.dataset import Dataset
from nextlesson.data.log import Log
from nextlesson.data.training_log import TrainingLog
from nextlesson.errors import InputError, TrainingError
from nextlesson.forking import require_polars_threads
from nextlesson.models.base import AnyScorer, Progress, Run
from nextlesson.models.neural.devices import chosen_device
from nextlesson.models.registry import scorer_type, settings_of
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.content_similarity import TextEmbeddings
from nextlesson.pipeline.log_statistics import LogStatistics
from nextlesson.plurals import counted
from nextlesson.training.memory import check_memory
from nextlesson.training.validation import Validator
from nextlesson.training.warm_start import PreviousModel

logger = logging.getLogger(__name__)
MAX_WARNINGS = 5
Changes = Mapping[str, Any] | None  # to a model's default settings


def new_run(data: Dataset, seed: int, progress: Progress | None, device: str = "cpu") -> Run:
    """Checks the arguments that every kind of training takes."""
    require_polars_threads()
    if not isinstance(data, Dataset):
        raise InputError(f"Give what nextlesson.read returns, not {type(data).__name__}.")
    if data.events.is_empty():
        raise InputError("There are no events to train on. `nextlesson inspect` shows what became of each row.")
    if not any(data.weights[kind] for kind in data.events["type"].unique()):
        raise InputError("Every event in the log has the weight 0. Give at least one of its types a weight.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed is {seed!r}. Give a whole number, 0 or more.")
    return Run(int(seed), progress or Run.progress, chosen_device(device))


def fit(
    data: Dataset, name: str, changes: Changes, text_model: str | None, run: Run, previous: PreviousModel | None = None
) -> ModelArtifact:
    learner_table = data.learner_table()
    if previous and previous.suits(data, learner_table, name, settings_of(name, changes)):
        training = TrainingLog.of(data.encoded(previous.artifact.scorer.schema), data.prerequisites)
        if previous.suits_choices(training, learner_table):
            return fit_log(data, training, learner_table, name, changes, text_model, run, previous)
    return fit_log(data, data.training_log, learner_table, name, changes, text_model, run)


def fit_log(
    data: Dataset, training: TrainingLog, learner_table: pl.DataFrame, name: str, changes: Changes,
    text_model: str | None, run: Run, previous: PreviousModel | None = None,
) -> ModelArtifact:  # fmt: skip
    index = index_of(data, training, learner_table, text_model)
    warn_of_unreachable_items(index, learner_table)
    validator, fitting = Validator(training, index, learner_table, run), run.part(0, 1 if name == "auto" else 0.5)
    if previous:
        scorer = _finite(name, previous.warm_started(training, learner_table, fitting))
    else:
        scorer = fit_scorer(training.choices, name, changes, replace(fitting, validate=validator))
    checking = run.part(0.5, 1, "Checking")
    quality = scorer.quality or validator.by_refitting(lambda known: fit_scorer(known, name, changes, checking))
    histories = training.recorded.histories
    return ModelArtifact(name, scorer, index, histories, learner_table, data.weights, data.report.options, quality)


def index_of(
    data: Dataset, training: TrainingLog, learner_table: pl.DataFrame, text_model: str | None
) -> CatalogueIndex:
    log, statistics = training.recorded, LogStatistics.of(training, learner_table)
    if len(data.events) and not statistics.choice_count:
        raise InputError("There is nothing to learn from: every event is a dislike or a suspension.")
    embeddings = None if text_model is None else TextEmbeddings.of(text_model, log.catalogue)
    popularity = training.choices.popularity
    return CatalogueIndex.of(log.catalogue, popularity, data.prerequisites, statistics, log.schema, embeddings)


def warn_of_unreachable_items(index: CatalogueIndex, learner_table: pl.DataFrame) -> None:
    for name in (each.name for each in index.rules.audiences.attributes if each.name not in learner_table.columns):
        logger.warning("An audience names %r, which no stored learner has: its items go to none of them.", name)
    locked, ids = index.hidden_prerequisites(time.time()), index.catalogue.ids
    for course, group in list(locked.items())[:MAX_WARNINGS]:
        logger.warning(
            "%r requires %s, which is hidden or closed, so only learners who have finished that can be offered it.",
            ids[course],
            " or ".join(repr(ids[each]) for each in group),
        )
    if len(locked) > MAX_WARNINGS:
        logger.warning("The same holds for %s.", counted(len(locked) - MAX_WARNINGS, "more item"))


def fit_scorer(log: Log, name: str, changes: Changes, run: Run) -> AnyScorer:
    settings = settings_of(name, changes)
    check_memory(name, settings, len(log.histories.events.items), len(log.histories), log.item_count)
    return _finite(name, scorer_type(name).fit(log, settings, run))


def _finite(name: str, scorer: AnyScorer) -> AnyScorer:
    for label, array in scorer.arrays.items():
        if not np.isfinite(array).all():
            raise TrainingError(f"Training {name!r} diverged: {label!r} is not finite. Try a lower learning rate.")
    return scorer
