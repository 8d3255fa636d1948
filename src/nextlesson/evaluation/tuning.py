"""Searching a model's settings on validation data, within a time budget."""

import itertools
import time
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from nextlesson.data.dataset import Dataset
from nextlesson.errors import InputError, TrainingError
from nextlesson.evaluation.evaluate import evaluate_model
from nextlesson.evaluation.splits import choose_protocol, split
from nextlesson.evaluation.test_set import make_test_set
from nextlesson.models.base import Progress, Run, Tuned
from nextlesson.models.registry import scorer_type
from nextlesson.training.fit import new_run


@dataclass(frozen=True)
class Tuning:
    settings: dict[str, Any]
    ndcg: float
    default_ndcg: float
    trials: int


class _OutOfTimeError(Exception):
    pass


def tune(
    data: Dataset, model: str, seconds: float,
    protocol: str | None = None, seed: int = 0, progress: Progress | None = None,
) -> Tuning:  # fmt: skip
    started, run, protocol = time.monotonic(), new_run(data, seed, progress), choose_protocol(data, protocol)
    fields = scorer_type(model).settings_type.model_fields
    space = {name: mark.choices for name, field in fields.items() for mark in field.metadata if isinstance(mark, Tuned)}
    if not space:
        raise InputError(f"The model {model!r} has no settings to tune. Train it as it is.")
    try:
        import optuna
    except ImportError:
        raise InputError("Tuning needs Optuna. Install nextlesson with the extra [tune].") from None
    # The test set of `evaluate` stays out of the search, so that it can still test the result.
    rest = split(data, protocol, seed)[0]
    # `cold` always holds out the same learners, who are gone by now; a second draw needs other ids.
    test_set = make_test_set(_renamed(rest) if protocol == "cold" else rest, protocol, seed)
    scores: dict[tuple[Any, ...], float] = {}

    def check_time(step: str = "", done: float = 0) -> None:
        spent = (time.monotonic() - started) / seconds
        if spent > 1:
            raise _OutOfTimeError
        run.progress(f"Trial {len(scores) + 1}", spent)

    def score(values: tuple[Any, ...]) -> float:
        if values not in scores:
            try:
                result = evaluate_model(test_set, model, dict(zip(space, values, strict=True)), Run(seed, check_time))
                scores[values] = result.metrics["ndcg"].value
            except TrainingError:
                scores[values] = 0.0
        return scores[values]

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed % 2**32))
    defaults, untried = tuple(fields[name].default for name in space), itertools.product(*space.values())
    try:
        score(defaults)
        while True:
            check_time()
            trial = study.ask()
            values = tuple(choices[trial.suggest_int(name, 0, len(choices) - 1)] for name, choices in space.items())
            # A repeat teaches nothing, so the time goes to something new; the search ends when nothing is left.
            if values in scores:
                score(next(each for each in untried if each not in scores))
            study.tell(trial, score(values))
    except (_OutOfTimeError, StopIteration):
        if not scores:
            raise InputError(f"{seconds:g} s is too short to train {model!r} even once. Allow more time.") from None
    best = max(scores, key=scores.__getitem__)
    return Tuning(dict(zip(space, best, strict=True)), scores[best], scores[defaults], len(scores))


def _renamed(data: Dataset) -> Dataset:
    renamed = pl.col("learner") + "'"
    learners = None if data.learners is None else data.learners.with_columns(renamed)
    return replace(data, events=data.events.with_columns(renamed), learners=learners)
