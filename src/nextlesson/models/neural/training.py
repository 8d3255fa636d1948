"""Gradient descent on PyTorch, for any forward pass that is written against `Backend`."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch.nn import functional
from torch.optim.adamw import adamw  # the optimiser classes spend a second importing the compiler

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Arrays, Floats, Ints
from nextlesson.data.histories import Histories
from nextlesson.models.base import Run
from nextlesson.models.features.bags import Bags
from nextlesson.models.neural.backend import LEAK, Activation, Backend, Tensor, Weights
from nextlesson.models.neural.devices import CPU
from nextlesson.models.neural.settings import TrainingSettings
from nextlesson.models.neural.sparse_adam import SparseAdamTable

Loss = Callable[["TorchBackend", Weights, Ints], Tensor]
"""The mean loss over the examples with the given numbers."""

WARM_UP = 0.05
EXCLUDED = -1e4
MAX_EXCLUDED = 2_000  # of a history's newest events, which keeps the cost of a very long history linear
HUBER_DELTA = 0.5
USES_BFLOAT16 = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


class TorchBackend(Backend):
    """On "cpu", compiled loops do what PyTorch is slow at there. Any other device gets PyTorch's own operations."""

    def __init__(
        self, random: np.random.Generator | None, device: str = CPU, tables: Mapping[str, SparseAdamTable] | None = None
    ) -> None:
        self.random, self.device = random, device  # with no `random`, dropout is off
        self._tables, self.taken = tables or {}, dict[str, tuple[Ints, Tensor]]()

    def tensor(self, array: Floats | Ints) -> Tensor:
        return torch.from_numpy(array) if self.device == CPU else torch.from_numpy(array).to(self.device)

    def pool(self, table: Tensor, bags: Bags) -> Tensor:
        if self.device == CPU:
            return _Pool.apply(table, bags)  # type: ignore[no-untyped-call]
        weighted = self.tensor(bags.weights)[:, :, None] * self.rows(table, bags.members)[:, None]
        sums = weighted.new_zeros((len(bags.offsets) - 1, *weighted.shape[1:]))
        return sums.index_add(0, self.tensor(bags.rows), weighted).flatten(1)

    def take(self, table: str, rows: Ints) -> Tensor:
        """Distinct rows of a `SparseAdamTable`, which this step will then update."""
        self.taken[table] = rows, self._tables[table].take(rows)
        return self.taken[table][1]

    def rows(self, table: Tensor, numbers: Ints) -> Tensor:
        return functional.embedding(self.tensor(numbers), table)  # plain indexing sums its gradient in no fixed order

    def join(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(parts), dim=-1)

    def join_broadcast(self, parts: Sequence[Tensor]) -> Tensor:
        return self.join(torch.broadcast_tensors(*parts))  # type: ignore[no-untyped-call]

    def linear(self, inputs: Tensor, weights: Weights, layer: str) -> Tensor:
        return functional.linear(inputs, weights[layer], weights[f"{layer}.bias"])

    def product(self, inputs: Tensor, matrix: Tensor) -> Tensor:
        return inputs @ matrix

    def activate(self, inputs: Tensor, activation: Activation = "relu") -> Tensor:
        if activation == "sigmoid":
            return inputs.sigmoid()
        return inputs.relu_() if activation == "relu" else functional.leaky_relu(inputs, LEAK)

    def softplus(self, inputs: Tensor) -> Tensor:
        return functional.softplus(inputs)

    def dropout(self, inputs: Tensor, rate: float) -> Tensor:
        if self.random is None or not rate:
            return inputs
        if self.device != CPU:
            return functional.dropout(inputs, rate)
        # One random byte per entry: several times faster than PyTorch's own dropout on a processor.
        words = self.random.bit_generator.random_raw(inputs.numel() // 8 + 1)
        is_kept = words.view(np.uint8)[: inputs.numel()].reshape(inputs.shape) >= round(256 * rate)
        return inputs * self.tensor(is_kept * np.float32(1 / (1 - rate)))

    def draws(self, examples: Ints) -> np.random.Generator:
        """Fresh in training; the same every epoch in validation, so that its losses compare."""
        return self.random or np.random.default_rng(int(examples[0]))

    def huber_loss(self, predicted: Tensor, targets: Floats) -> Tensor:
        return functional.smooth_l1_loss(predicted.float(), self.tensor(targets), beta=HUBER_DELTA)

    def next_item_loss(
        self, logits: Tensor, histories: Histories, answers: Ints,
        columns: Ints | None = None, offsets: Floats | None = None,
    ) -> Tensor:  # fmt: skip
        """Cross-entropy of a softmax over the items that each history has not taken. Overwrites `logits`.

        For a sampled softmax, `columns` gives each item's column, or -1. `offsets` are added to the answers' logits.
        """
        columns = np.arange(logits.shape[1]) if columns is None else columns
        offsets = np.zeros(len(answers), np.float32) if offsets is None else offsets
        taken = _taken(histories.starts, histories.ends, histories.events.items, columns, logits.shape[1])
        answer_at = np.arange(len(answers)) * logits.shape[1] + columns[answers]
        if self.device == CPU:
            return _NextItemLoss.apply(logits, taken, answer_at, offsets)  # type: ignore[no-untyped-call]
        masked = logits.flatten().index_fill(0, self.tensor(taken), EXCLUDED)
        flat = masked.index_add(0, self.tensor(answer_at), self.tensor(offsets))
        return functional.cross_entropy(flat.view(logits.shape), self.tensor(columns[answers].astype(np.int64)))


class Trainer:
    """Holds weights and the optimiser's state, so that training can stop and resume."""

    def __init__(
        self, arrays: Arrays, random: np.random.Generator, decay: float, method: Literal["adam", "sgd"] = "adam",
        device: str = CPU,
    ) -> None:  # fmt: skip
        self.weights = {name: torch.tensor(array, device=device, requires_grad=True) for name, array in arrays.items()}
        self.random, self.decay, self.method, self.device = random, decay, method, device
        self._moments = [[torch.zeros_like(weight) for weight in self.weights.values()] for _ in range(2)]
        self._steps = [torch.zeros((), device=device) for _ in self.weights]

    def arrays(self) -> Arrays:
        return {name: weight.detach().cpu().numpy().copy() for name, weight in self.weights.items()}

    def step(self, loss: Loss, examples: Ints, rate: float) -> Tensor:
        with precision(self.device):
            value = loss(TorchBackend(self.random, self.device), self.weights, examples)
        self.update(gradients_of(value, list(self.weights.values())), rate)
        return value.detach()  # reading it would make a GPU wait

    def update(self, gradients: list[Tensor], rate: float) -> None:
        weights = list(self.weights.values())
        with torch.no_grad():
            if self.method == "sgd":
                for weight, gradient in zip(weights, gradients, strict=True):
                    weight.sub_(gradient, alpha=rate)
            else:
                adamw(
                    weights, gradients, self._moments[0], self._moments[1], [], self._steps,
                    fused=True, amsgrad=False, maximize=False,
                    beta1=0.9, beta2=0.98, lr=rate, weight_decay=self.decay, eps=1e-8,
                )  # fmt: skip

    def one_cycle(self, loss: Loss, examples: Ints, steps: int, peak_rate: float, run: Run, label: str) -> None:
        """Go through `examples` once, with a learning rate that rises to its peak and falls to nothing."""
        for number, chosen in enumerate(np.array_split(examples, steps) if steps else [], 1):
            done = number / (steps + 1)
            self.step(loss, chosen, peak_rate * min(done / WARM_UP, (1 - done) / (1 - WARM_UP)))
            run.progress(label, done)


def fit(
    weights: Arrays, loss: Loss, count: int, settings: TrainingSettings, random: np.random.Generator, run: Run
) -> Arrays:
    """Early stopping on a tenth of the examples. Returns the best epoch's weights, and `losses` by epoch."""
    trainer, batch = Trainer(weights, random, settings.weight_decay, settings.optimiser), settings.batch
    held_out, examples = np.split(random.permutation(count), [count // 10])
    # A small log would otherwise make too few updates in an epoch to show any progress.
    passes = min(20, math.ceil(20 * batch / max(1, len(examples))))
    losses: list[tuple[float, float]] = []
    best, best_epoch = trainer.arrays(), 0
    for epoch in range(settings.most_epochs if count else 0):
        batches = [each for _ in range(passes) for each in _batches(random.permutation(examples), batch)]
        training = float(np.mean([float(trainer.step(loss, chosen, settings.learning_rate)) for chosen in batches]))
        losses.append((training, _mean_loss(loss, trainer.weights, held_out, batch) if len(held_out) else training))
        run.progress(f"Training, epoch {epoch + 1}", (epoch + 1) / settings.most_epochs)
        if not epoch or losses[epoch][1] < losses[best_epoch][1]:
            best, best_epoch = trainer.arrays(), epoch
        elif epoch - best_epoch >= settings.patience:
            break
    return {**best, "losses": np.array(losses, np.float32).reshape(-1, 2)}


def _mean_loss(loss: Loss, weights: Weights, examples: Ints, batch: int) -> float:
    with torch.no_grad(), precision(CPU):
        total = sum(float(loss(TorchBackend(None), weights, each)) * len(each) for each in _batches(examples, batch))
    return total / len(examples)


def gradients_of(loss: Tensor, tensors: list[Tensor]) -> list[Tensor]:
    return [each.contiguous() for each in torch.autograd.grad(loss, tensors, materialize_grads=True)]


def _batches(examples: Ints, size: int) -> list[Ints]:
    return np.array_split(examples, math.ceil(len(examples) / size)) if len(examples) else []


def precision(device: str) -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=USES_BFLOAT16 and device == CPU)


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Tensor, bags: Bags) -> Tensor:
        context.bags, context.shape = bags, table.shape
        return torch.from_numpy(bags.pooled(table.detach().numpy()))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(context.bags.pool_gradient(gradients[0].contiguous().numpy(), context.shape)), None


class _NextItemLoss(torch.autograd.Function):
    """One pass over the logits, where a mask, a log-softmax and their gradients would make five."""

    @staticmethod
    def forward(context: Any, logits: Tensor, taken: Ints, answer_at: Ints, offsets: Floats) -> Tensor:
        logits = logits.detach().float()
        flat = logits.numpy().reshape(-1)
        flat[taken] = EXCLUDED
        flat[answer_at] += offsets
        context.gradient = logits.softmax(dim=1)
        probabilities = context.gradient.numpy().reshape(-1)
        loss = -np.log(probabilities[answer_at] + 1e-30).mean()
        probabilities[answer_at] -= 1
        return torch.tensor(loss)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        return context.gradient.mul_(gradients[0] / len(context.gradient)), None, None, None


@compiled
def _taken(starts: Ints, ends: Ints, items: Ints, columns: Ints, width: int) -> Ints:
    """Where each history's items lie in a flat array of logits."""
    places, count = np.empty(np.minimum(ends - starts, MAX_EXCLUDED).sum() + 1, np.int64), 0
    for row in range(len(starts)):
        for at in range(max(starts[row], ends[row] - MAX_EXCLUDED), ends[row]):
            places[count] = row * width + columns[items[at]]
            count += columns[items[at]] >= 0
    return places[:count]
