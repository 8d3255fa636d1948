"""What a recommendation rests on, so that a reader can tell a personal list from a popular one."""

import numpy as np

from nextlesson.data.arrays import Flags, Ints
from nextlesson.data.log import Queries
from nextlesson.models.contract import AnyScorer

POPULAR, ATTRIBUTES, HISTORY = range(3)
REASONS = ("Popular with other learners", "Popular with learners like you", "Based on what you have taken")


def reasons_for(scorer: AnyScorer, queries: Queries, is_fallback: Flags) -> Ints:
    """For each place in each list, a position in `REASONS`."""
    tokens, numbers = queries.attributes.tokens, queries.attributes.numbers
    has_attributes = scorer.uses_attributes & ((tokens >= 0).any(axis=1) | ~np.isnan(numbers).all(axis=1))
    by_query = np.where(scorer.uses_history(queries), HISTORY, np.where(has_attributes, ATTRIBUTES, POPULAR))
    return np.where(is_fallback, POPULAR, by_query[:, None])
