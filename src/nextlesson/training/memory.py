"""Whether training will fit in memory, judged before it starts."""

from nextlesson.errors import InputError
from nextlesson.memory import free_memory
from nextlesson.models.base import Settings

# From the peaks in docs/scaling.md, and rounded down: a run that would just fit must not be refused.
BYTES_PER_EVENT, BYTES_PER_LEARNER, BYTES_PER_ITEM = 150, 100, 2_000
COPIES = 4  # of a table: itself, its gradient and two moments
GIB = 2**30


def check_memory(name: str, settings: Settings, events: int, learners: int, items: int) -> None:
    sizes = settings.model_dump()
    width = max(sizes.get(each, 0) for each in ("factors", "embedding", "hidden", "neighbours"))
    rows = items + learners * ("factors" in sizes)
    scores = 2 * min(sizes.get("batch", 0), events) * items * (name in ("deep-sequence", "youtube", "autorec"))
    needed = BYTES_PER_EVENT * events + BYTES_PER_LEARNER * learners + BYTES_PER_ITEM * items
    needed += 4 * (COPIES * rows * (min(width, items) if name in ("svd", "hybrid", "knn") else width) + scores)
    if needed > (free := free_memory()):
        raise InputError(
            f"Training {name!r} on {events:,} events and {items:,} items needs at least {needed / GIB:,.1f} GiB "
            f"of memory, and {free / GIB:,.1f} GiB are free. Use smaller settings, recent events only, or --cluster."
        )
