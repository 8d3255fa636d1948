"""The deep sequence-aware paper's architecture: pooled item embeddings in, a softmax over items out."""

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nextlesson.data.arrays import NONE, Arrays, Floats, Ints, normal
from nextlesson.data.attributes import AttributeValues
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import S, Scorer
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.groups import common_pairs, group_count, groups_of
from nextlesson.models.neural.attribute_inputs import AttributeInputs
from nextlesson.models.neural.attribute_lifts import PAIRS, lifts
from nextlesson.models.neural.backend import NUMPY, Backend, Tensor, Weights

if TYPE_CHECKING:
    from nextlesson.models.neural.training import Loss, TorchBackend

ATTRIBUTE_DROPOUT = 0.1


class Head(NamedTuple):
    """The output layer, `weights[layer]`, and its input."""

    embedding: Tensor
    weights: Weights
    layer: str


class NextItemNetwork(Scorer[S]):
    """The table `items` has one row more than there are items: the default embedding of an empty history."""

    uses_attributes = True

    @abstractmethod
    def head(self, backend: Backend, weights: Weights, queries: Queries) -> Head: ...

    def logits(self, backend: Backend, weights: Weights, queries: Queries) -> Tensor:
        head = self.head(backend, weights, queries)
        logits = backend.linear(*head)
        if PAIRS in self.arrays and ((groups := groups_of(queries.attributes, self.schema)) >= 0).any():
            logits += lifts(backend, weights, self.arrays[PAIRS], groups, head.embedding, head.weights[head.layer])
        return logits

    def score(self, queries: Queries) -> Floats:
        return softmax(self.logits(NUMPY, self.arrays, queries))

    @property
    def item_vectors(self) -> Floats:
        return trained_only(self.arrays["items"][:-1], self.arrays)

    @property
    def has_attribute_inputs(self) -> bool:
        """Whether attributes enter its first layer, as published. The arrays decide: 0.1.0 stored no setting."""
        return "attributes" in self.arrays and bool(self.schema.attributes)

    @cached_property
    def attribute_inputs(self) -> AttributeInputs:
        return AttributeInputs(self.schema)

    @staticmethod
    def new_embeddings(log: Log, width: int, std: float, random: np.random.Generator) -> Arrays:
        """An item with no events starts from zeros, so that it adds no noise when it turns up in a history."""
        items = normal(random, (log.item_count + 1, width), std)
        items[:-1] *= log.is_taken[:, None]
        return {"items": items}

    def first_layer(self, backend: Backend, weights: Weights, queries: Queries, history: Bags) -> list[Tensor]:
        parts = [backend.pool(weights["items"], history)]
        if self.has_attribute_inputs:
            parts.append(backend.pool(weights["attributes"], self.attribute_inputs.bags(queries.attributes)))
            parts.append(backend.tensor(self.attribute_inputs.plain(queries.attributes)))
        return parts

    def loss_of(
        self, backend: "TorchBackend", weights: Weights, queries: Queries, head: Head, answers: Ints,
        columns: Ints | None = None, offsets: Floats | None = None,
    ) -> Tensor:  # fmt: skip
        """The network learns as if there were no attributes, and the lifts learn what it leaves over.

        Trained as one, it would raise the items that nothing may lift, to make up for the lifts of all the others.
        """
        logits, lifted_loss = backend.linear(*head), 0
        groups = groups_of(queries.attributes, self.schema) if PAIRS in self.arrays else None
        if groups is not None and len(rows := np.flatnonzero((groups >= 0).any(axis=1))):
            embedding, vectors = backend.rows(head.embedding.detach(), rows), head.weights[head.layer].detach()
            added = lifts(backend, weights, self.arrays[PAIRS], groups[rows], embedding, vectors, columns)
            own = queries.histories[rows], answers[rows], columns, None if offsets is None else offsets[rows]
            lifted = backend.rows(logits.detach(), rows).float() + added
            lifted_loss = backend.next_item_loss(lifted, *own) * (len(rows) / len(answers))
        return backend.next_item_loss(logits, queries.histories, answers, columns, offsets) + lifted_loss

    def loss_on(self, log: Log) -> "Loss":
        """Every step of the log is an example."""
        answers = log.steps.items

        def loss(backend: "TorchBackend", weights: Weights, chosen: Ints) -> Tensor:
            queries = self.examples(log, chosen, backend.random)
            return self.loss_of(backend, weights, queries, self.head(backend, weights, queries), answers[chosen])

        return loss

    def examples(self, log: Log, steps: Ints, random: np.random.Generator | None) -> Queries:
        queries = log.learners.before(log.steps.rows[steps], log.steps.at[steps])
        if random is None or not (self.has_attribute_inputs or PAIRS in self.arrays):
            return queries
        # The first layer has an input for a missing attribute, so all of an attribute's values are blanked together.
        slots = np.arange(queries.attributes.tokens.shape[1])
        draw_of_slot = self.attribute_inputs.field_of_slot if self.has_attribute_inputs else slots
        return Queries(queries.histories, with_dropout(queries.attributes, draw_of_slot, random))


def with_dropout(values: AttributeValues, draw_of_slot: Ints, random: np.random.Generator) -> AttributeValues:
    """With some values blanked, so that a learner without them is learnt even from a table with no gaps."""
    is_blank = random.random((len(values.tokens), draw_of_slot.max(initial=-1) + 1)) < ATTRIBUTE_DROPOUT
    numbers = np.where(random.random(values.numbers.shape) < ATTRIBUTE_DROPOUT, np.nan, values.numbers)
    return AttributeValues(np.where(is_blank[:, draw_of_slot], NONE, values.tokens), numbers)


def liftable(log: Log, ends: Ints) -> Arrays:
    """What attributes may lift, given each history up to its end. Nothing, for a log without attributes."""
    return {PAIRS: common_pairs(log, ends)} if group_count(log.schema) else {}


def trained_only(vectors: Floats, arrays: Arrays) -> Floats:
    """Zeros for the items that had no events in training."""
    return np.where(arrays["is_trained"][:, None], vectors, np.float32(0))


def softmax(logits: Floats) -> Floats:
    """In place, over the last axis."""
    logits -= logits.max(axis=-1, keepdims=True)
    np.exp(logits, out=logits)
    logits *= 1 / logits.sum(axis=-1, keepdims=True)
    return logits
