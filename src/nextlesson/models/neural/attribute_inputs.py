"""Learners' attributes as a network's input, as in section 3.2 of the deep sequence-aware paper."""

import numpy as np

from nextlesson.data.arrays import Floats
from nextlesson.data.attributes import AttributeSchema, AttributeValues
from nextlesson.models.bags import Bags

EMBEDDING_WIDTH = 16
MOST_ONE_HOT_VALUES = 8
BLANKED_IN_TRAINING = 0.1


class AttributeInputs:
    """Large and many-valued categories are averaged embeddings, small ones are one-hot, and numbers go in as they are.

    Every attribute has its own sign for "missing".
    """

    def __init__(self, schema: AttributeSchema) -> None:
        categories = schema.categories
        self._token_count = len(schema.tokens)
        self._field_of_slot = np.repeat(np.arange(len(categories)), [each.width for each in categories])
        self._first_slots = np.flatnonzero(np.diff(self._field_of_slot, prepend=-1))
        is_small = [each.kind == "category" and len(each.values) <= MOST_ONE_HOT_VALUES for each in categories]
        self._is_embedded = ~np.array(is_small, np.bool_)
        self._ways = np.eye(len(categories), dtype=np.float32)[self._field_of_slot][:, self._is_embedded]

        one_hot = [
            (slot, token)
            for each, slot, small in zip(categories, self._first_slots, is_small, strict=True)
            for token in (*(schema.tokens[each.name, value] for value in each.values), -1)
            if small
        ]
        self._hot_slots, self._hot_tokens = np.array(one_hot, np.int64).reshape(-1, 2).T
        self.table_shape = (self._token_count + len(categories), EMBEDDING_WIDTH)
        self.width = int(self._is_embedded.sum()) * EMBEDDING_WIDTH + len(one_hot) + 2 * len(schema.numbers)

    def bags(self, values: AttributeValues) -> Bags:
        """One weighting per embedded attribute, which averages its values."""
        tokens = values.tokens.copy()
        firsts = tokens[:, self._first_slots]
        tokens[:, self._first_slots] = np.where(firsts < 0, self._token_count + np.arange(firsts.shape[1]), firsts)
        is_used = (tokens >= 0) & self._is_embedded[self._field_of_slot]
        rows, slots = np.nonzero(is_used)
        return Bags.of(rows, tokens[rows, slots], self._ways[slots] / (is_used @ self._ways)[rows], len(tokens))

    def thinned(self, values: AttributeValues, random: np.random.Generator) -> AttributeValues:
        """With a few attributes blanked, so that "missing" is learnt even from a table with no gaps."""
        is_blank = random.random((len(values.tokens), len(self._first_slots))) < BLANKED_IN_TRAINING
        numbers = np.where(random.random(values.numbers.shape) < BLANKED_IN_TRAINING, np.nan, values.numbers)
        return AttributeValues(np.where(is_blank[:, self._field_of_slot], -1, values.tokens), numbers)

    def plain(self, values: AttributeValues) -> Floats:
        is_missing = np.isnan(values.numbers)
        one_hot = values.tokens[:, self._hot_slots] == self._hot_tokens
        return np.concatenate([one_hot, np.where(is_missing, 0, values.numbers), is_missing], axis=1, dtype=np.float32)
