"""Groups of learners that share an attribute value, and the items that each group is allowed to lift."""

import numpy as np

from nextlesson.data.arrays import NONE, Ints
from nextlesson.data.attributes import AttributeSchema, AttributeValues
from nextlesson.data.log import Log
from nextlesson.models.base import MIN_PEOPLE

BAND_EDGES = np.array([-0.84, -0.25, 0.25, 0.84])  # in standard deviations: the quintiles of a normal distribution
BANDS = len(BAND_EDGES) + 1


def group_count(schema: AttributeSchema) -> int:
    return len(schema.tokens) + BANDS * len(schema.numbers)


def groups_of(values: AttributeValues, schema: AttributeSchema) -> Ints:
    """A row per learner, with NONE for gaps: their tokens, then the band that each of their numbers falls in."""
    bands = len(schema.tokens) + BANDS * np.arange(len(schema.numbers)) + BAND_EDGES.searchsorted(values.numbers)
    return np.hstack([values.tokens, np.where(np.isnan(values.numbers), NONE, bands)], dtype=np.int64)


def common_pairs(log: Log, ends: Ints) -> Ints:
    """Sorted keys `group << 32 | item`, where at least `MIN_PEOPLE` of the group took the item before `ends`."""
    steps = log.steps
    is_known = steps.at < ends[steps.rows]
    rows, items = steps.rows[is_known], steps.items[is_known]
    counted = []
    for slot in groups_of(log.learners.attributes, log.schema).T:  # one at a time, to bound the memory
        groups = slot[rows]
        counted.append(np.unique((groups << 32 | items)[groups != NONE], return_counts=True))
    keys, counts = (log.process_group.all_gather(np.concatenate(part)) for part in zip(*counted, strict=True))
    pairs, which = np.unique(keys, return_inverse=True)
    common: Ints = pairs[np.bincount(which, counts) >= MIN_PEOPLE]
    return common
