"""Counts of what learners take after, before and together with each item."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from nextlesson.compiled import compiled, cores
from nextlesson.data.arrays import NONE, Arrays, Bools, Floats, Ints, offsets_of, row_numbers
from nextlesson.data.log import Log, Queries
from nextlesson.data.process_group import ProcessGroup
from nextlesson.models.base import MIN_PEOPLE, Attribution, Cause, Run, Settings
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.recency import LAST_VISITED, NEWEST, RECENT, SECOND_NEWEST, SESSION, WHOLE, recency_bags
from nextlesson.models.signals.neighbours import NeighbourSignal, terms_of

# Channels, from an item to its neighbour.
NEXT = 0  # the share of next new items that are the neighbour
NEXT_RECENT = 1  # the same, with old events decayed
NEXT_AFTER_VISIT = 2  # the same, from whichever item was visited last
LEADS = 3  # the share of the neighbour's learners who came from this item
LATER = 4  # 1 / distance, forwards
EARLIER = 5  # 1 / distance, backwards
COSINE = 6
BOTH = 7  # how many learners took both; kept apart from the others
DOMINANCE = 3.0  # an item is named alone if it adds this many times more than any other
MAX_NEIGHBOURS, MIN_NEIGHBOURS = 200, 40
MAX_LINKS = 4_000_000  # in all, so that a large catalogue keeps fewer neighbours per item
NEAR = 10  # the longest distance that LATER and EARLIER count
TOGETHER = 50  # and that COSINE counts, which keeps the work linear in the events
FAR = 2_000  # and that the order of two items is checked over, for reasons
STEPS_PER_BLOCK = 20_000  # of the items that are counted at a time
RECENT_HALF_LIFE = 0.1  # as a share of the log
Counts = tuple[Ints, Ints, Floats]  # how many neighbours each item has; who they are; and their channels


class Transitions(NeighbourSignal):
    score_terms = terms_of(
        (NEWEST, NEXT, 0.2),
        (NEWEST, NEXT_RECENT, 0.2),
        (LAST_VISITED, NEXT_AFTER_VISIT, 0.3),
        (RECENT, LATER, 0.2),
        (RECENT, EARLIER, 0.1),
        (SESSION, COSINE, 0.01),
        (WHOLE, COSINE, 0.004),
        (WHOLE, LEADS, 0.02),
    )
    features = terms_of(
        *((pooling, NEXT, 200) for pooling in (NEWEST, SECOND_NEWEST)),
        (NEWEST, NEXT_RECENT, 200),
        *((pooling, NEXT_AFTER_VISIT, 200) for pooling in (LAST_VISITED, SESSION)),
        *((pooling, LEADS, 200) for pooling in (NEWEST, WHOLE)),
        *((pooling, LATER, 200) for pooling in (NEWEST, RECENT, SESSION)),
        *((pooling, EARLIER, 200) for pooling in (NEWEST, RECENT)),
        *((pooling, COSINE, 50) for pooling in (LAST_VISITED, RECENT, SESSION, WHOLE)),
    )
    feature_count = len(features[0])
    similarity_channel = COSINE

    @classmethod
    def learn(cls, log: Log, settings: Settings, run: Run) -> Arrays:
        steps, count = log.steps, log.item_count
        later = np.flatnonzero(steps.places > 0)
        visited = log.histories.events.items[steps.at[later] - 1]
        recency = 0.5 ** (steps.ages / RECENT_HALF_LIFE)
        by_item, by_visit = grouped(steps.items, np.arange(len(steps.items)), count), grouped(visited, later, count)
        count_block = partial(_count, steps.items, steps.places, steps.lengths, recency, *by_item, *by_visit)
        offsets, indices, counts = _counted(log.process_group, by_item[0], count_block)

        sources = row_numbers(np.diff(offsets))
        arrivals = log.process_group.sum(np.bincount(steps.items[later], minlength=count))
        counts[:, LEADS] = counts[:, NEXT] / (arrivals[indices] + 2)
        # The constants shrink the shares of an item that few have taken.
        for channel, smoothing in ((NEXT, 2), (NEXT_RECENT, 1), (NEXT_AFTER_VISIT, 2), (LATER, 5), (EARLIER, 5)):
            counts[:, channel] /= np.bincount(sources, counts[:, channel], count)[sources] + smoothing
        norms = np.sqrt(log.process_group.sum(np.bincount(steps.items, steps.lengths**-0.5, count)) + 1)
        counts[:, COSINE] /= norms[sources] * norms[indices]
        links = Bags(offsets, indices, np.ascontiguousarray(counts[:, :BOTH]))
        is_common = counts[:, BOTH] >= MIN_PEOPLE
        times = log.histories.events.times[steps.at] if log.is_timed else steps.places.astype(np.float64)
        orders = _orders(steps.items, steps.places, steps.lengths, times, *by_item, offsets, indices, is_common)
        after, before = log.process_group.sum(orders)
        facts = {"is_common": is_common, "is_after": (after >= MIN_PEOPLE) & (after > before)}
        return {**links._asdict(), **facts, "item_count": np.array([count])}

    def attribution(self, queries: Queries, items: Ints) -> Attribution:
        nothing = np.zeros(items.shape, np.float32)
        return self.attribution_over(recency_bags(queries.histories, self.item_count), items, nothing, nothing)

    def attribution_over(self, poolings: Bags, items: Ints, popular: Floats, rising: Floats) -> Attribution:
        """`popular` is what each item would have scored with no history at all, and `rising` what a rise adds."""
        if not len(self.arrays["weights"]):
            return Attribution.unknown(items.shape)
        sources, links, parts = self.strongest(poolings, items)
        latest = poolings.members[poolings.offsets[:-1]]
        facts = self.arrays["is_common"][links], self._is_after[links[0]]
        return Attribution(*_causes(sources, parts, *facts, latest, popular, rising))

    @cached_property
    def _is_after(self) -> Bools:
        """A model of format 1 has not counted the order, so it never claims one."""
        return self.arrays.get("is_after", np.zeros_like(self.arrays["is_common"]))


@compiled
def _causes(
    sources: Ints, parts: Floats, is_common: Bools, is_after: Bools, latest: Ints, popular: Floats, rising: Floats
) -> tuple[Ints, Ints, Ints, Bools]:
    causes, is_decisive = np.full(popular.shape, Cause.UNKNOWN.value, np.int32), np.zeros(popular.shape, np.bool_)
    firsts, seconds = np.full(popular.shape, NONE, np.int32), np.full(popular.shape, NONE, np.int32)
    for row in range(len(latest)):
        for place in range(popular.shape[1]):
            at, first, second = (row, place), sources[0, row, place], sources[1, row, place]
            best, runner_up, total = parts[0, row, place], parts[1, row, place], parts[2, row, place]
            if total < popular[at]:
                causes[at] = Cause.POPULAR.value
            elif first == NONE or not is_common[0, row, place] or best <= popular[at]:
                causes[at] = Cause.RISING.value if total < rising[at] else Cause.UNKNOWN.value
            elif best <= DOMINANCE * runner_up and is_common[1, row, place]:
                causes[at] = Cause.BOTH.value
                firsts[at], seconds[at] = (second, first) if first == latest[row] else (first, second)  # latest last
            else:
                causes[at], firsts[at] = Cause.AFTER.value if is_after[at] else Cause.TOGETHER.value, first
                is_decisive[at] = best > DOMINANCE * max(runner_up, popular[at])
    return causes, firsts, seconds, is_decisive


@compiled
def _orders(
    items: Ints, places: Ints, lengths: Ints, times: Floats,
    step_offsets: Ints, steps: Ints, offsets: Ints, neighbours: Ints, is_common: Bools,
) -> Ints:  # fmt: skip
    """For each common link, how many learners took the neighbour after the item, and how many before."""
    counts, link_of = np.zeros((2, len(neighbours)), np.int32), np.full(len(offsets) - 1, NONE, np.int32)
    for item in range(len(link_of)):
        links = np.flatnonzero(is_common[offsets[item] : offsets[item + 1]]) + offsets[item]
        for link in links:
            link_of[neighbours[link]] = link
        for step in steps[step_offsets[item] : step_offsets[item + 1] if len(links) else 0]:
            for other in range(step - min(places[step], FAR), step + min(lengths[step] - places[step], FAR)):
                link = link_of[np.uint32(items[other])]
                if link != NONE and times[other] != times[step]:
                    counts[int(times[other] < times[step]), link] += 1
        for link in links:
            link_of[neighbours[link]] = NONE
    return counts


@compiled
def grouped(keys: Ints, values: Ints, count: int) -> tuple[Ints, Ints]:
    """Where each key's values start, and the values in the order of their keys."""
    offsets, ordered = np.zeros(count + 2, np.int64), np.empty_like(values)
    for key in keys:
        offsets[key + 2] += 1
    offsets = offsets.cumsum()
    for at, key in enumerate(keys):
        ordered[offsets[key + 1]] = values[at]
        offsets[key + 1] += 1
    return offsets[:-1], ordered


def _counted(process_group: ProcessGroup, loads: Ints, count_block: Callable[..., Counts]) -> Bags:
    """Count blocks of items in parallel. On a cluster, each block is summed over the shards before it is pruned."""
    count, loads = len(loads) - 1, process_group.sum(loads) // (STEPS_PER_BLOCK * process_group.size)
    blocks = list(pairwise([*np.unique(loads[:-1], return_index=True)[1].tolist(), count]))
    nothing = np.zeros((0, 1), np.int64), np.zeros(0, np.int32), np.zeros((0, BOTH + 1), np.float32)
    most_kept = min(MAX_NEIGHBOURS, max(MIN_NEIGHBOURS, MAX_LINKS // count))

    def count_local(block: tuple[int, int], most: int = most_kept) -> Counts:
        return count_block(*block, most, *nothing)

    def count_global(block: tuple[int, int]) -> Counts:
        parts = enumerate(process_group.each(count_local(block, count)))
        sizes, indices, sums = zip(*(part for rank, part in parts if rank != process_group.rank), strict=True)
        offsets = np.array(list(map(offsets_of, sizes))) + offsets_of(np.array(list(map(len, indices))))[:-1, None]
        return count_block(*block, most_kept, offsets, np.concatenate(indices), np.concatenate(sums))

    with ThreadPoolExecutor(cores()) as pool:
        found = list(pool.map(count_local, blocks) if process_group.size == 1 else map(count_global, blocks))
    lengths, indices, counts = map(np.concatenate, zip(*found, strict=True))
    return Bags(offsets_of(lengths), indices, counts)


@compiled
def _count(
    items: Ints, places: Ints, lengths: Ints, recency: Floats,
    step_offsets: Ints, steps: Ints, visit_offsets: Ints, after_visits: Ints,
    first: int, end: int, most: int, other_offsets: Ints, others: Ints, other_sums: Floats,
) -> Counts:  # fmt: skip
    """One item at a time, so that memory holds only the neighbours that are kept. `other...` come from other shards."""
    count = len(step_offsets) - 1
    pairs = (step_offsets[end] - step_offsets[first]) * 2 * TOGETHER + visit_offsets[end] - visit_offsets[first]
    capacity, used = min((end - first) * min(count, most), pairs + len(others)), 0
    sizes = np.zeros(end - first, np.int64)
    indices, kept = np.empty(capacity, np.int32), np.empty((capacity, BOTH + 1), np.float32)
    sums, seen = np.zeros((count, BOTH + 1), np.float32), np.empty(count + 1, np.int32)
    last_seen_by = np.full(count, -1, np.int32)
    for item in range(first, end):
        found = 0
        for step in steps[step_offsets[item] : step_offsets[item + 1]]:
            closeness = np.float32(lengths[step] ** -0.5)
            for distance in range(-min(places[step], TOGETHER), min(lengths[step] - places[step], TOGETHER + 1)):
                if distance == 0:
                    continue
                other = np.uint32(items[step + distance])
                seen[np.uint32(found)], found, last_seen_by[other] = other, found + (last_seen_by[other] != item), item
                sums[other, COSINE] += closeness
                sums[other, BOTH] += 1
                if abs(distance) <= NEAR:
                    sums[other, LATER if distance > 0 else EARLIER] += 1 / abs(distance)
                if distance == 1:
                    sums[other, NEXT] += 1
                    sums[other, NEXT_RECENT] += recency[step + 1]
        for step in after_visits[visit_offsets[item] : visit_offsets[item + 1]]:
            other = np.uint32(items[step])
            seen[found], found, last_seen_by[other] = other, found + (last_seen_by[other] != item), item
            sums[other, NEXT_AFTER_VISIT] += 1
        for offsets in other_offsets:
            for entry in range(offsets[item - first], offsets[item - first + 1]):
                other = np.uint32(others[entry])
                seen[found], found, last_seen_by[other] = other, found + (last_seen_by[other] != item), item
                sums[other] += other_sums[entry]
        for neighbour in _strongest(seen[:found], sums, most):
            indices[used], kept[used] = neighbour, sums[neighbour]
            used, sizes[item - first] = used + 1, sizes[item - first] + 1
        for neighbour in seen[:found]:
            sums[neighbour] = 0
    return sizes, indices[:used].copy(), kept[:used].copy()


@compiled
def _strongest(seen: Ints, sums: Floats, most: int) -> Ints:
    """In the catalogue's order. Strengths are rounded and ties go by number, so the order of adding does not show."""
    if len(seen) <= most:
        return np.sort(seen)
    keys = np.empty(len(seen), np.int64)
    for at, neighbour in enumerate(seen):
        strength = 0.0
        for channel in range(BOTH):
            strength += sums[neighbour, channel]
        keys[at] = -(np.int64(strength * 997 + 0.37) << 24) + neighbour
    return np.sort((np.partition(keys, most)[:most] & 0xFFFFFF).astype(np.int32))
