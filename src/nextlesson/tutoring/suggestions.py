"""Prerequisites that the log suggests, for a teacher to judge. They are never enforced by themselves."""

from graphlib import TopologicalSorter

import numpy as np
import polars as pl

from nextlesson.data.dataset import Dataset

FEWEST_LEARNERS = 10
LEAST_SHARE = 0.6  # of an item's learners, who took the other first
MOST_REVERSED = 0.1  # of those who took both
LEAST_LIFT = 1.5  # over the share of all learners who take the other at all
LOOK_BACK = 50


def suggest_prerequisites(data: Dataset) -> pl.DataFrame:
    """A table that `--prerequisites` accepts, with the evidence in further columns. It has no cycles."""
    from scipy.sparse import csr_array

    log = data.encoded()
    steps, shape = log.steps, (log.item_count, log.item_count)
    after = csr_array(shape, dtype=np.int32)  # by later item and earlier item
    for distance in range(1, LOOK_BACK + 1):
        later = np.flatnonzero(steps.places >= distance)
        after = after + csr_array(
            (np.ones(len(later), np.int32), (steps.items[later], steps.items[later - distance])), shape
        )
    takers, pairs = np.bincount(steps.items, minlength=log.item_count), after.tocoo()
    share = pairs.data / takers[pairs.row]
    is_strong = (pairs.data >= FEWEST_LEARNERS) & (share >= LEAST_SHARE)
    is_strong &= share >= np.minimum(0.95, LEAST_LIFT * takers[pairs.col] / max(1, len(np.unique(steps.rows))))
    found = [
        (item, required, first, backwards)
        for item, required, first in zip(
            *(each[is_strong].tolist() for each in (pairs.row, pairs.col, pairs.data)), strict=True
        )
        for backwards in [int(after[required, item])]
        # A real prerequisite is taken by at least as many, and that order rules out cycles.
        if backwards <= MOST_REVERSED * (first + backwards) and (takers[required], item) > (takers[item], required)
    ]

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
