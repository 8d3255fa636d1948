"""NDCG, and a model's result on its validation set."""

from dataclasses import dataclass

import numpy as np

from nextlesson.data.arrays import NONE, Bools, Floats, Ints

K = 10
MIN_QUERIES = 30
_SIGMAS = 2.58  # 99% rather than 95%, because `auto` reports the best of three ways to rank


@dataclass(frozen=True)
class Quality:
    """NDCG@10 on held-out choices."""

    ndcg: float
    popular_ndcg: float
    questions: int  # how many validation queries there were
    margin: float = 0.0  # within which a difference may be chance
    serves_popular: bool = False  # the model lost, so "most popular" is served in its place

    @classmethod
    def of(cls, ndcgs: Floats, popular_ndcgs: Floats, weights: Floats) -> "Quality":
        shares = weights / max(weights.sum(), 1e-9)
        gains = ndcgs - popular_ndcgs
        margin = _SIGMAS * np.linalg.norm(shares * (gains - gains @ shares))
        return cls(float(ndcgs @ shares), float(popular_ndcgs @ shares), len(weights), float(margin))

    @property
    def is_measured(self) -> bool:
        return self.questions >= MIN_QUERIES

    def __str__(self) -> str:
        if not self.is_measured:
            return 'There are too few events to measure the quality against "most popular".'
        times = f" ({self.ndcg / self.popular_ndcg:.1f}x)" if self.popular_ndcg else ""
        times = times if abs(self.ndcg - self.popular_ndcg) > self.margin else " (no clear difference)"
        scores = f'NDCG@{K} is {self.ndcg:.3f}, against {self.popular_ndcg:.3f} for "most popular"{times}'
        note = ' The lists are "most popular" until a larger log supports better ones.' if self.serves_popular else ""
        return f"{scores}, on {self.questions:,} held-out choices.{note}"


def hits(items: Ints, answers: Ints) -> Bools:
    """Which places of each list hold one of its answers."""
    is_hit: Bools = (items[:, :, None] == answers[:, None, :]).any(axis=2) & (items != NONE)
    return is_hit


def ndcg(is_hit: Bools, answer_counts: Ints, k: int = K) -> Floats:
    discounts = 1 / np.log2(np.arange(k) + 2)
    gains: Floats = is_hit[:, :k] @ discounts[: is_hit.shape[1]] / discounts.cumsum()[np.minimum(answer_counts, k) - 1]
    return gains
