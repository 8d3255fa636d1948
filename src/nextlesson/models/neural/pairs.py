"""For networks that score one pair of learner and item at a time."""

from collections.abc import Callable

import numpy as np

from nextlesson.data.arrays import Floats, Ints

NEGATIVES_PER_ANSWER = 15
MAX_PAIRS = 20_000  # at once, to stay in the cache


def with_negatives(answers: Ints, item_count: int, random: np.random.Generator) -> Ints:
    """A row per answer: the answer, then random negatives."""
    shifts = random.integers(1, max(2, item_count), (len(answers), NEGATIVES_PER_ANSWER))
    return np.column_stack([answers, (answers[:, None] + shifts) % item_count])


def score_every_item(score: Callable[[Ints, Ints], Floats], query_count: int, item_count: int) -> Floats:
    """`score` takes query numbers, and a single row of items for all of them."""
    scores, items = np.empty((query_count, item_count), np.float32), np.arange(item_count)[None]
    step = max(1, MAX_PAIRS // item_count)
    for start in range(0, query_count, step):
        rows = np.arange(start, min(start + step, query_count))
        scores[rows] = score(rows, items)
    return scores
