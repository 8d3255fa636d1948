"""Where a network's arithmetic is done."""

from collections.abc import Iterator
from contextlib import contextmanager

from nextlesson.errors import InputError

CPU = "cpu"


def chosen_device(name: str) -> str:
    """From "cpu", "auto", or a device as PyTorch names it, such as "cuda:1"."""
    if name == CPU:
        return CPU
    import torch

    if name == "auto":
        return "cuda" if torch.cuda.is_available() else CPU
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"PyTorch cannot use the device {name!r} here. Choose cpu, or auto.") from None
    return name


@contextmanager
def half_of_the_cores() -> Iterator[None]:
    """For each of two trainings side by side. PyTorch's threads spin as they wait, so too many slow both down."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads // 2))
    try:
        yield
    finally:
        torch.set_num_threads(threads)
