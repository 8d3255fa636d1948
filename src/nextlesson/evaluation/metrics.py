"""Ranking and rating metrics, with confidence intervals."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from nextlesson.data.arrays import NONE, Floats, Ints
from nextlesson.data.quality import hits, ndcg
from nextlesson.models.base import AnyScorer

POPULAR_SHARE = 0.1


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. With one learner there is no interval, and the ends are None."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, repr=False)
class Result:
    """One model's lists and figures on a test set."""

    model: str
    metrics: Mapping[str, Estimate]
    by_query: Mapping[str, Floats]
    items: Ints
    empty_lists: int
    train_seconds: float
    rank_seconds: float
    scorer: AnyScorer


def mean_of(values: Floats, learners: Ints, lowest: float = 0.0, highest: float = 1.0) -> Estimate:
    """A learner's queries are not independent, so the standard error is clustered by learner."""
    mean, count = float(values.mean()), len(np.unique(learners))
    if count < 2:
        return Estimate(mean)
    deviations = np.bincount(learners, values - mean)
    margin = float(stdtrit(count - 1, 0.975) * np.sqrt((deviations**2).sum() * count / (count - 1)) / len(values))
    return Estimate(mean, max(lowest, mean - margin), min(highest, mean + margin))


def list_metrics(items: Ints, answers: Ints, k: int, candidates: Ints | None = None) -> dict[str, Floats]:
    """Each metric for each query. An empty or short list simply finds less."""
    is_hit, relevant = hits(items, answers), (answers != NONE).sum(axis=1)
    found = is_hit.sum(axis=1)
    metrics = {
        "ndcg": ndcg(is_hit, relevant, min(k, max(items.shape[1], answers.shape[1]))),
        "precision": found / k,
        "recall": found / relevant,
        "f1": 2 * found / (k + relevant),
        "hit": (found > 0).astype(np.float64),
        "mrr": (found > 0) / (is_hit.argmax(axis=1) + 1),
    }
    if candidates is not None:
        wrong = (items != NONE).sum(axis=1) + relevant - 2 * found
        metrics["accuracy"] = 1 - wrong / ((candidates[:, 1:] != NONE).sum(axis=1) + 1)
    return metrics


def catalogue_metrics(items: Ints, popularity: Floats) -> dict[str, Estimate]:
    listed = items[items != NONE]
    most_popular = np.argsort(-popularity, kind="stable")[: max(1, round(POPULAR_SHARE * len(popularity)))]
    return {
        "coverage": Estimate(len(np.unique(listed)) / len(popularity)),
        "popularity_bias": Estimate(float(np.isin(listed, most_popular).sum() / max(1, len(listed)))),
    }


def rating_metrics(errors: Floats, learners: Ints) -> dict[str, Estimate]:
    squared = mean_of(errors**2, learners, highest=np.inf)
    roots = (None if end is None else end**0.5 for end in (squared.low, squared.high))
    return {"mae": mean_of(abs(errors), learners, highest=np.inf), "rmse": Estimate(squared.value**0.5, *roots)}
