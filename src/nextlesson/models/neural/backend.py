"""The few operations in which numpy and PyTorch differ, so that a forward pass is written once for both."""

from collections.abc import Mapping, Sequence
from itertools import count, pairwise, takewhile
from typing import Any, Literal

import numpy as np

from nextlesson.data.arrays import Arrays, Floats, Ints, normal
from nextlesson.models.features.bags import Bags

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

    def rows(self, table: Tensor, numbers: Ints) -> Tensor:
        return table[numbers]

    def join(self, parts: Sequence[Tensor]) -> Tensor:
        return np.concatenate(parts, axis=-1)

    def join_broadcast(self, parts: Sequence[Tensor]) -> Tensor:
        return self.join(np.broadcast_arrays(*parts))

    def linear(self, inputs: Tensor, weights: Weights, layer: str) -> Tensor:
        outputs = self.product(inputs, weights[layer].T)
        outputs += weights[f"{layer}.bias"]
        return outputs

    def product(self, inputs: Tensor, matrix: Tensor) -> Tensor:
        """One matrix product, however many leading axes there are."""
        return (inputs.reshape(-1, inputs.shape[-1]) @ matrix).reshape(*inputs.shape[:-1], matrix.shape[1])

    def activate(self, inputs: Tensor, activation: Activation = "relu") -> Tensor:
        """May overwrite its input."""
        if activation == "sigmoid":
            return 0.5 + 0.5 * np.tanh(0.5 * inputs)
        return np.maximum(inputs, 0 if activation == "relu" else LEAK * inputs, out=inputs)

    def softplus(self, inputs: Tensor) -> Tensor:
        return np.maximum(inputs, 0) + np.log1p(np.exp(-np.abs(inputs)))  # several times faster than logaddexp

    def dropout(self, inputs: Tensor, rate: float) -> Tensor:
        return inputs


NUMPY = Backend()


def new_mlp(random: np.random.Generator, widths: Sequence[int], outputs: int, gain: float = 1.0) -> Arrays:
    """The weights of `mlp`. `widths` are those of the input and the hidden layers; `gain` is the output layer's."""
    layers = (new_layer(random, f"layer{number}", *pair, gain=2**0.5) for number, pair in enumerate(pairwise(widths)))
    hidden = {key: array for layer in layers for key, array in layer.items()}
    return hidden | new_layer(random, "output", widths[-1], outputs, gain)


def hidden_layers(backend: Backend, weights: Weights, inputs: Tensor, activation: Activation = "relu") -> Tensor:
    for layer in takewhile(lambda name: name in weights, (f"layer{number}" for number in count())):
        inputs = backend.activate(backend.linear(inputs, weights, layer), activation)
    return inputs


def mlp(backend: Backend, weights: Weights, inputs: Tensor) -> Tensor:
    return backend.linear(hidden_layers(backend, weights, inputs), weights, "output")


def new_layer(random: np.random.Generator, name: str, inputs: int, outputs: int, gain: float = 1.0) -> Arrays:
    std = gain / max(1, inputs) ** 0.5
    return {name: normal(random, (outputs, inputs), std), f"{name}.bias": np.zeros(outputs, np.float32)}
