"""Array types, and the helpers that work on ragged arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]
Rows = Ints | slice
NONE = -1  # pads a row of item or token numbers
UNKNOWN = -2  # an answer that the training data never names, or that is not on offer: no model can find it


def offsets_of(lengths: Ints) -> Ints:
    """Where each row starts in a flat array, and at the end where the last one stops."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def row_numbers(lengths: Ints) -> Ints:
    """For each entry of a flat array, the row that it belongs to."""
    return np.repeat(np.arange(len(lengths)), lengths)


def spans(starts: Ints, ends: Ints) -> Ints:
    """Every position from each start up to its end, span after span."""
    lengths = ends - starts
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def nested(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnested(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def normal(random: np.random.Generator, shape: tuple[int, ...], std: float) -> Floats:
    return random.standard_normal(shape, np.float32) * np.float32(std)
