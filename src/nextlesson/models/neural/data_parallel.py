"""The wide network's optimiser: sparse updates of the item tables, and gradients averaged over a process group."""

from collections.abc import Collection

import numpy as np
import torch

from nextlesson.data.arrays import Arrays, Ints
from nextlesson.data.process_group import ProcessGroup
from nextlesson.models.neural.backend import Tensor
from nextlesson.models.neural.sparse_adam import SparseAdamTable
from nextlesson.models.neural.training import Loss, TorchBackend, Trainer, gradients_of, precision


class DataParallelTrainer(Trainer):
    def __init__(
        self, arrays: Arrays, random: np.random.Generator, decay: float, device: str,
        process_group: ProcessGroup, sparse: Collection[str],
    ) -> None:  # fmt: skip
        """A loss reaches the tables named in `sparse` through `TorchBackend.take`."""
        dense = {name: array for name, array in arrays.items() if name not in sparse}
        super().__init__(dense, random, decay, device=device)
        self._group, self._tables = process_group, {name: SparseAdamTable(arrays[name], device) for name in sparse}

    def arrays(self) -> Arrays:
        return super().arrays() | {name: table.array() for name, table in self._tables.items()}

    def step(self, loss: Loss, examples: Ints, rate: float) -> Tensor:
        backend, dense = TorchBackend(self.random, self.device, self._tables), len(self.weights)
        with precision(self.device):
            value = loss(backend, self.weights, examples)
        gradients = gradients_of(value, [*self.weights.values(), *(tensor for _, tensor in backend.taken.values())])
        self.update(self._averaged(gradients[:dense]), rate)
        for (name, (rows, tensor)), gradient in zip(backend.taken.items(), gradients[dense:], strict=True):
            self._tables[name].update(*self._averaged_rows(name, rows, tensor, gradient), rate, self.decay)
        return value.detach()

    def _averaged(self, gradients: list[Tensor]) -> list[Tensor]:
        if self._group.size == 1:
            return gradients
        whole = self._group.sum(torch.cat([each.flatten() for each in gradients]).numpy()) / self._group.size
        parts = torch.split(torch.from_numpy(whole), [each.numel() for each in gradients])
        return [part.view_as(each) for part, each in zip(parts, gradients, strict=True)]

    def _averaged_rows(self, table: str, rows: Ints, taken: Tensor, gradient: Tensor) -> tuple[Ints, Tensor, Tensor]:
        if self._group.size == 1:
            return rows, taken, gradient
        all_rows, parts = map(np.concatenate, zip(*self._group.each((rows, gradient.numpy())), strict=True))
        rows, which = np.unique(all_rows, return_inverse=True)
        taken, means = self._tables[table].take(rows), torch.from_numpy(parts / self._group.size)
        return rows, taken, torch.zeros_like(taken).index_add_(0, torch.from_numpy(which), means)
