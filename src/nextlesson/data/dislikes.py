"""Courses that their learners say are bad, however many have taken them."""

import numpy as np

from nextlesson.data.arrays import Ints
from nextlesson.data.event_types import EVENT_TYPES
from nextlesson.data.log import Log

STARS = 5
BOTTOM = 0.25  # of the rating scale
MIN_OPINIONS, MIN_SHARE = 10, 0.8
MIN_SHARE_OF_TAKERS = 0.1  # where the only way to speak is a thumb down, a few of them mean little


def poorly_rated(log: Log) -> Ints:
    """Most of those who gave an opinion disliked it, or rated it at the bottom of the scale."""
    histories, group, count = log.histories, log.process_group, log.item_count
    _, rated, ratings = histories.latest_ratings()
    lowest, highest = group.span(ratings)
    lowest = min(lowest, 1)  # a log whose ratings are all 4 or 5 has no bad ones
    takers = group.sum(np.bincount(log.steps.items, minlength=count))
    raters = group.sum(np.bincount(rated, minlength=count))
    if highest == 1 == lowest and 2 * np.count_nonzero(raters) < np.count_nonzero(takers):
        highest = STARS  # a 1 on most courses is a tick, and on a few it is one star
    is_low = (ratings <= lowest + BOTTOM * (highest - lowest)) & (highest > lowest)
    rows, at = histories.flat()

    def learners_who(kind: str) -> Ints:
        is_kind = histories.events.types[at] == EVENT_TYPES.index(kind)
        pairs = np.unique(rows[is_kind] << 32 | histories.events.items[at[is_kind]])
        return np.bincount(pairs & 0xFFFFFFFF, minlength=count)

    against = group.sum(np.bincount(rated[is_low], minlength=count) + learners_who("dislike"))
    others = group.sum(np.bincount(rated[~is_low], minlength=count) + learners_who("like"))
    least = np.maximum(MIN_OPINIONS, np.maximum(MIN_SHARE * (against + others), MIN_SHARE_OF_TAKERS * takers))
    return np.flatnonzero(against >= least)
