"""Sparse Adam, for embedding tables of which a training step uses only a few rows."""

import math

import numpy as np
import torch

from nextlesson.data.arrays import Floats, Ints
from nextlesson.models.neural.backend import Tensor

BETA2 = 0.98  # as Adam's second moment


class SparseAdamTable:
    """Adam updates every row at every step. This updates a row only when it is used, by about the same total.

    It keeps one second moment per row and no momentum, and catches up on weight decay at the row's next use.
    """

    def __init__(self, array: Floats, device: str) -> None:
        self._shape, self._table = array.shape, torch.tensor(array, device=device).reshape(len(array), -1)
        self._moments = torch.zeros(len(array), device=device)
        self._step, self._decay = 0, 0.0
        self._step_at, self._decay_at = np.zeros(len(array), np.int64), np.zeros(len(array))

    def take(self, rows: Ints) -> Tensor:
        """`rows` are distinct."""
        taken = self._table.index_select(0, self._tensor(rows)) * self._kept(rows)
        return taken.reshape(len(rows), *self._shape[1:]).requires_grad_()

    def update(self, rows: Ints, taken: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        at, gradient = self._tensor(rows), gradient.reshape(len(rows), -1)
        self._step += 1
        decayed = self._tensor(np.exp(math.log(BETA2) * (self._step - self._step_at[rows]), dtype=np.float32))
        fresh = torch.linalg.vector_norm(gradient, dim=1).square() * ((1 - BETA2) / gradient.shape[1])
        self._moments[at] = moments = self._moments[at] * decayed + fresh
        steps = -rate / (moments.sqrt() + 1e-8)
        self._table.index_copy_(0, at, taken.detach().reshape(len(rows), -1).addcmul_(gradient, steps[:, None]))
        self._step_at[rows], self._decay_at[rows] = self._step, self._decay
        self._decay += rate * decay

    def array(self) -> Floats:
        whole: Floats = self.take(np.arange(len(self._table))).detach().cpu().numpy()
        return whole

    def _kept(self, rows: Ints) -> Tensor:
        return self._tensor(np.exp(self._decay_at[rows] - self._decay).astype(np.float32))[:, None]

    def _tensor(self, array: Floats | Ints) -> Tensor:
        return torch.from_numpy(array).to(self._table.device)
