"""Where a network's arithmetic is done."""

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
