"""Reordering a list so that the parts of one series do not fill it."""

from collections.abc import Callable

import numpy as np

from nextlesson.data.arrays import Floats, Ints
from nextlesson.errors import InputError
from nextlesson.models.top_k import NONE
from nextlesson.pipeline.rank import Lists

POOL = 40  # only the best of a list are reordered
STRENGTH = 3.0


def checked_variety(variety: float) -> float:
    if not isinstance(variety, int | float) or not 0 <= variety <= 1:
        raise InputError(f"variety is {variety!r}. Give a number from 0 to 1.")
    return variety


def varied(lists: Lists, likeness: Callable[[Ints, Ints], Floats], variety: float) -> Lists:
    """Place by place, the item whose rank best outweighs its likeness to those before it. The first stays first."""
    pool = lists.items[:, :POOL]
    distinct, at = np.unique(pool, return_inverse=True)
    alike, rows = likeness(distinct.clip(min=0), distinct.clip(min=0)), np.arange(len(pool))
    worth = np.where(pool == NONE, -1e9, -np.log1p(np.arange(pool.shape[1])))
    order = np.tile(np.arange(lists.items.shape[1]), (len(pool), 1))
    for place in range(pool.shape[1]):
        best = order[:, place] = worth.argmax(axis=1)
        worth -= STRENGTH * variety * alike[at[rows, best][:, None], at]
        worth[rows, best] = -np.inf
    return Lists(lists.items[rows[:, None], order], lists.scores, lists.is_fallback[rows[:, None], order])
