"""Prerequisites that the log suggests, for a teacher to judge. They are never enforced by themselves."""

from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import polars as pl

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Floats, Ints
from nextlesson.data.dataset import Dataset
from nextlesson.forking import require_polars_threads
from nextlesson.models.signals.transitions import grouped

MIN_LEARNERS = 10
MIN_SHARE = 0.6  # of an item's learners, who took the other first
MAX_REVERSED = 0.1  # of those who took both
MIN_LIFT = 1.5  # over the share of all learners who take the other at all
LOOK_BACK = 50


def suggest_prerequisites(data: Dataset) -> pl.DataFrame:
    """A table that `--prerequisites` accepts, with the evidence in further columns. It has no cycles."""
    require_polars_threads()
    log = data.training_log.choices
    steps = log.steps
    takers = np.bincount(steps.items, minlength=log.item_count)
    least_shares = np.clip(MIN_LIFT * takers / max(1, int(np.count_nonzero(steps.places == 0))), MIN_SHARE, 0.95)
    by_item = grouped(steps.items, np.arange(len(steps.items)), log.item_count)
    pairs = _mostly_before(steps.items, steps.places, steps.lengths, *by_item, least_shares)
    found = sorted(
        (item, required, first, backwards)
        for item, required, first, backwards in pairs
        # A real prerequisite is taken by at least as many, and that order rules out cycles.
        if backwards <= MAX_REVERSED * (first + backwards) and (takers[required], item) > (takers[item], required)
    )

    graph: dict[int, set[int]] = {}
    for item, required, *_ in found:
        graph.setdefault(item, set()).add(required)
    implied: dict[int, set[int]] = {}  # what an item needs through its prerequisites
    for item in TopologicalSorter(graph).static_order():
        implied[item] = {each for near in graph.get(item, ()) for each in graph.get(near, set()) | implied[near]}
    labels = log.catalogue.labels
    rows = [
        (labels[item][0], labels[required][0], labels[item][1], labels[required][1], takers[item], first, backwards)
        for item, required, first, backwards in found
        if required not in implied[item]
    ]
    texts, counts = ("item", "requires", "title", "requires_title"), ("learners", "took_it_first", "took_it_later")
    table = pl.DataFrame(rows, schema=dict.fromkeys(texts, str) | dict.fromkeys(counts, int), orient="row")
    share_first = (pl.col("took_it_first") / pl.col("learners")).round(2)
    return table.with_columns(share_first=share_first).sort(
        "share_first", "learners", descending=True, maintain_order=True
    )


@compiled
def _mostly_before(
    items: Ints, places: Ints, lengths: Ints, offsets: Ints, steps: Ints, least_shares: Floats
) -> list[tuple[Any, ...]]:
    """An item; one that enough of its learners took first; how many did; and how many took that one later."""
    found, counts = [], np.zeros((len(least_shares), 2), np.int64)
    for item in range(len(least_shares)):
        own = steps[offsets[item] : offsets[item + 1]]
        for is_counted in (False, True):  # the second pass reads the counts and clears them
            for step in own:
                for at in range(
                    step - min(places[step], LOOK_BACK), step + min(lengths[step] - places[step], LOOK_BACK + 1)
                ):
                    other = np.uint32(items[at])
                    if not is_counted:
                        counts[other, np.uint8(at >= step)] += 1
                        continue
                    first, later = counts[other, 0], counts[other, 1]
                    counts[other, 0] = counts[other, 1] = 0
                    if first >= MIN_LEARNERS and first / len(own) >= least_shares[other]:
                        found.append((item, np.int64(other), first, later))
    return found
