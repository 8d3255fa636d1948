"""Learners' attributes as a network's input, as in section 3.2 of the deep sequence-aware paper.

This does not protect small groups, as `attribute_lifts` does. It serves the setting `attributes="as-published"`, and
the networks that 0.1.0 trained.
"""

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Floats, Ints
from nextlesson.data.attributes import AttributeSchema, AttributeValues
from nextlesson.models.features.bags import Bags

EMBEDDING_WIDTH = 16
MAX_ONE_HOT_VALUES = 8


class AttributeInputs:
    """Large and many-valued categories are averaged embeddings, small ones are one-hot, and numbers go in as they are.

    Every attribute has its own indicator for "missing".
    """

    def __init__(self, schema: AttributeSchema) -> None:
        categories = schema.categories
        self._token_count = len(schema.tokens)
        self.field_of_slot = np.repeat(np.arange(len(categories)), [each.width for each in categories])
        self._first_slots = np.flatnonzero(np.diff(self.field_of_slot, prepend=-1))
        is_small = [each.kind == "category" and len(each.values) <= MAX_ONE_HOT_VALUES for each in categories]
        self._is_embedded = ~np.array(is_small, np.bool_)
        self._slot_weights = np.eye(len(categories), dtype=np.float32)[self.field_of_slot][:, self._is_embedded]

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
        """One pooling per embedded attribute, which averages its values."""
        return Bags(*_averaged(values.tokens, self.field_of_slot, self._slot_weights, self._token_count))

    def plain(self, values: AttributeValues) -> Floats:
        is_missing = np.isnan(values.numbers)
        one_hot = values.tokens[:, self._hot_slots] == self._hot_tokens
        return np.concatenate([one_hot, np.where(is_missing, 0, values.numbers), is_missing], axis=1, dtype=np.float32)


@compiled
def _averaged(tokens: Ints, field_of_slot: Ints, slot_weights: Floats, token_count: int) -> tuple[Ints, Ints, Floats]:
    """A field with no value gets its own token for "missing", numbered after all the others."""
    offsets, indices = np.zeros(len(tokens) + 1, np.int64), np.empty(tokens.size, np.int32)
    weights, used = np.zeros((tokens.size, slot_weights.shape[1]), np.float32), 0
    for row in range(len(tokens)):
        for slot, field in enumerate(field_of_slot):
            is_first = slot == 0 or field_of_slot[slot - 1] != field
            if slot_weights[slot].any() and (is_first or tokens[row, slot] >= 0):
                values = 0
                for other in range(len(field_of_slot)):
                    values += field_of_slot[other] == field and tokens[row, other] >= 0
                indices[used] = tokens[row, slot] if values else token_count + field
                weights[used, slot_weights[slot].argmax()] = 1 / max(1, values)
                used += 1
        offsets[row + 1] = used
    return offsets, indices[:used], weights[:used]
