"""Refusing input that will not fit in memory. A failed allocation in polars aborts the process, so ask first."""

from nextlesson.errors import InputError
from nextlesson.memory import free_address_space, free_physical_memory
from nextlesson.sources.limits import GIB, MIB

# From the peaks of `inspect` on logs of 5 to 30 million rows.
BYTES_PER_ROW = 80  # to turn rows into events, beyond the table itself
BYTES_PER_TEXT_CELL, BYTES_PER_OTHER_CELL = 16, 8
ADDRESS_SPACE_FACTOR = 3  # the allocator reserves this much for each byte in use
UNCHECKED_BYTES = 32 * MIB


def check_fits(subject: str, size: int, rows: int = 0) -> None:
    """Refuse to load `size` more bytes, and then to work on `rows` rows, if memory would run out."""
    needed = size + BYTES_PER_ROW * rows
    if needed < UNCHECKED_BYTES:
        return
    for wanted, free, kind in (
        (needed, free_physical_memory(), "memory"),
        (needed * ADDRESS_SPACE_FACTOR, free_address_space(), "memory as `ulimit` counts it"),
    ):
        if wanted > free:
            raise InputError(
                f"Reading {subject} needs about {wanted / GIB:,.1f} GiB of {kind}, and {free / GIB:,.1f} GiB are free. "
                "Export fewer rows or columns, or allow more memory."
            )
