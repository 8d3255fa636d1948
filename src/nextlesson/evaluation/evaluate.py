"""Training each model on a split's training data, and scoring its lists on the test set."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nextlesson.data.arrays import NONE, Floats, Ints
from nextlesson.data.dataset import Dataset
from nextlesson.errors import InputError
from nextlesson.evaluation.metrics import Estimate, Result, catalogue_metrics, list_metrics, mean_of, rating_metrics
from nextlesson.evaluation.results import BASELINE, Evaluation
from nextlesson.evaluation.slices import slices_of
from nextlesson.evaluation.splits import choose_protocol
from nextlesson.evaluation.test_set import TestSet, make_test_set
from nextlesson.models.base import Progress, Run
from nextlesson.models.registry import MODELS, settings_of
from nextlesson.pipeline.recommend import recommend
from nextlesson.training.fit import fit_scorer, new_run
from nextlesson.training.validation import Validator


def evaluate(
    data: Dataset,
    models: Sequence[str] | str = ("auto",),
    *,
    protocol: str | None = None,
    k: int = 10,
    seed: int = 0,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    variety: float = 0,
    text_model: str | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Compare models with "most popular" on a held-out part of the log.

    `models` may be "all". `settings` maps a model's name to its settings. The protocol is `replay` where the log has
    times, else `last`.
    """
    named = [models] if isinstance(models, str) else list(models)
    names = list(dict.fromkeys([*(each for name in named for each in (MODELS if name == "all" else [name])), BASELINE]))
    if stray := set(settings or ()) - set(names):
        raise InputError(f"There are settings for {stray.pop()!r}, which is not among the models to evaluate.")
    changes = {name: (settings or {}).get(name) for name in names}
    for name in names:
        settings_of(name, changes[name])  # so that a typo in the last name does not wait for the first model
    run, protocol = new_run(data, seed, progress), choose_protocol(data, protocol)
    test_set = make_test_set(data, protocol, seed, text_model, k, variety)
    results = [
        evaluate_model(test_set, name, changes[name], run.part(number / len(names), (number + 1) / len(names), name))
        for number, name in enumerate(names)
    ]
    return Evaluation(protocol, int(k), test_set, results, slices_of(test_set), _rating_baselines(test_set))


def evaluate_model(test_set: TestSet, name: str, changes: Mapping[str, Any] | None, run: Run) -> Result:
    log, index, batch, started = test_set.log, test_set.index, test_set.batch, time.perf_counter()
    validator = Validator(test_set.training.training_log, index, test_set.training.learner_table(), run)
    scorer = fit_scorer(log, name, changes, replace(run, validate=validator))
    trained = time.perf_counter()
    items = index.courses.of_each(recommend(scorer, index, batch, test_set.request).items)
    ranked = time.perf_counter()

    by_query = list_metrics(items, test_set.answers, test_set.request.k, batch.allowed_items)
    metrics = {metric: mean_of(values, test_set.learners) for metric, values in by_query.items()}
    metrics |= catalogue_metrics(items, log.popularity)
    rows, rated, ratings = _rated(test_set)
    if scorer.predicts_ratings and len(rows):
        # An item that the model has never heard of gets the mean, so every model is scored on the same ratings.
        predicted, is_known = np.full(len(rows), np.nanmean(log.step_ratings)), rated >= 0
        predicted[is_known] = scorer.rate(batch.queries[rows[is_known]], rated[is_known])
        metrics |= rating_metrics(predicted - ratings, test_set.learners[rows])
    empty = int((items[:, 0] == NONE).sum())
    return Result(name, metrics, by_query, items, empty, trained - started, ranked - trained, scorer)


def _rated(test_set: TestSet) -> tuple[Ints, Ints, Floats]:
    """Query, item and rating of each answer that has one."""
    is_rated = ~np.isnan(test_set.ratings)
    return np.nonzero(is_rated)[0], test_set.answers[is_rated], test_set.ratings[is_rated]


def _rating_baselines(test_set: TestSet) -> dict[str, dict[str, Estimate]]:
    (rows, items, ratings), (_, known_items, known) = _rated(test_set), test_set.log.histories.latest_ratings()
    if not len(rows) or not len(known):
        return {}
    counts, mean = np.bincount(known_items, minlength=test_set.log.item_count), known.mean(dtype=np.float64)
    item_means = np.where(counts > 0, np.bincount(known_items, known, len(counts)) / counts.clip(min=1), mean)
    by_item = np.where(items >= 0, item_means[items.clip(min=0)], mean)
    predictions = {"global mean": mean, "median": np.median(known), "item mean": by_item}
    return {name: rating_metrics(value - ratings, test_set.learners[rows]) for name, value in predictions.items()}
