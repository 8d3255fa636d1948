"""The few operations in which numpy and PyTorch differ, so that a forward pass is written once for both."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from nextlesson.data.arrays import Arrays, Floats
from nextlesson.models.bags import Bags

Tensor = Any  # a numpy array when answering, a torch tensor when training
Weights = Mapping[str, Tensor]
Activation = Literal["relu", "leaky-relu", "sigmoid"]
LEAK = 0.01


class Backend:
    """The numpy form. `training.TorchBackend` overrides each method."""

    def tensor(self, array: Floats) -> Tensor:
        return array

    def pool(self, table: Tensor, bags: Bags) -> Tensor:
        return bags.pooled(table)

    def join(self, parts: Sequence[Tensor]) -> Tensor:
        return np.concatenate(parts, axis=-1)

    def linear(self, inputs: Tensor, weights: Weights, layer: str) -> Tensor:
        outputs = inputs @ weights[layer].T
        outputs += weights[f"{layer}.bias"]
        return outputs

    def activate(self, inputs: Tensor, activation: Activation = "relu") -> Tensor:
        """May overwrite its input."""
        if activation == "sigmoid":
            return 0.5 + 0.5 * np.tanh(0.5 * inputs)
        return np.maximum(inputs, 0 if activation == "relu" else LEAK * inputs, out=inputs)

    def dropout(self, inputs: Tensor, rate: float) -> Tensor:
        return inputs


NUMPY = Backend()


def normal(random: np.random.Generator, shape: tuple[int, ...], spread: float) -> Floats:
    return random.standard_normal(shape, np.float32) * np.float32(spread)


def new_layer(random: np.random.Generator, name: str, inputs: int, outputs: int, gain: float = 1.0) -> Arrays:
    spread = gain / max(1, inputs) ** 0.5
    return {name: normal(random, (outputs, inputs), spread), f"{name}.bias": np.zeros(outputs, np.float32)}
