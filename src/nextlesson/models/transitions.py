"""Counts of what learners take after, before and together with each item."""

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Arrays, Floats, Ints, offsets_of, row_numbers
from nextlesson.data.log import Log, Queries
from nextlesson.models.bags import Bags
from nextlesson.models.contract import FEWEST_PEOPLE, Credit, Run, Settings
from nextlesson.models.neighbours import NeighbourSignal
from nextlesson.models.recency import LAST_VISITED, NEWEST, RECENT, SECOND_NEWEST, SITTING, WHOLE, recency_bags

# Channels, from an item to its neighbour.
(
    NEXT,  # the share of next new items that are the neighbour
    NEXT_LATELY,  # the same, with old events fading
    NEXT_AFTER_VISIT,  # the same, from whichever item was visited last
    LEADS,  # the share of the neighbour's learners who came from this item
    LATER,  # 1 / distance, forwards
    EARLIER,  # 1 / distance, backwards
    COSINE,
    BOTH,  # how many learners took both; kept apart from the others
) = range(8)
STANDS_OUT = 3.0  # times the next strongest vote, and popularity's, for an item to be named as the reason
MOST_NEIGHBOURS = 200
NEAR = 10  # the longest distance that LATER and EARLIER count
TOGETHER = 50  # and that COSINE counts, which keeps the work linear in the events
LATELY_HALF_LIFE = 0.1  # as a share of the log


class Transitions(NeighbourSignal):
    votes = (
        (NEWEST, NEXT, 0.2),
        (NEWEST, NEXT_LATELY, 0.2),
        (LAST_VISITED, NEXT_AFTER_VISIT, 0.3),
        (RECENT, LATER, 0.2),
        (RECENT, EARLIER, 0.1),
        (SITTING, COSINE, 0.01),
        (WHOLE, COSINE, 0.004),
        (WHOLE, LEADS, 0.02),
    )
    features = (
        *((view, NEXT, 200) for view in (NEWEST, SECOND_NEWEST)),
        (NEWEST, NEXT_LATELY, 200),
        *((view, NEXT_AFTER_VISIT, 200) for view in (LAST_VISITED, SITTING)),
        *((view, LEADS, 200) for view in (NEWEST, WHOLE)),
        *((view, LATER, 200) for view in (NEWEST, RECENT, SITTING)),
        *((view, EARLIER, 200) for view in (NEWEST, RECENT)),
        *((view, COSINE, 50) for view in (LAST_VISITED, RECENT, SITTING, WHOLE)),
    )
    feature_count = len(features)
    likeness = COSINE

    @classmethod
    def learn(cls, log: Log, settings: Settings, run: Run) -> Arrays:
        steps, count = log.steps, log.item_count
        later = np.flatnonzero(steps.places > 0)
        visited = log.histories.events.items[steps.at[later] - 1]
        lately = 0.5 ** (steps.ages / LATELY_HALF_LIFE)
        offsets, members, counts = _count(
            steps.items, steps.places, steps.lengths, lately,
            *_grouped(steps.items, np.arange(len(steps.items)), count), *_grouped(visited, later, count),
        )  # fmt: skip

        sources = row_numbers(np.diff(offsets))
        counts[:, LEADS] = counts[:, NEXT] / (np.bincount(steps.items[later], minlength=count)[members] + 2)
        # The constants shrink the shares of an item that few have taken.
        for channel, doubt in ((NEXT, 2), (NEXT_LATELY, 1), (NEXT_AFTER_VISIT, 2), (LATER, 5), (EARLIER, 5)):
            counts[:, channel] /= np.bincount(sources, counts[:, channel], count)[sources] + doubt
        norms = np.sqrt(np.bincount(steps.items, steps.lengths**-0.5, count) + 1)
        counts[:, COSINE] /= norms[sources] * norms[members]
        links = Bags(offsets, members, np.ascontiguousarray(counts[:, :BOTH]))
        return {**links._asdict(), "is_common": counts[:, BOTH] >= FEWEST_PEOPLE, "item_count": np.array([count])}

    def credit(self, queries: Queries, items: Ints, popular: Floats | float = 0.0) -> Credit:
        """`popular` is what each item would have scored with no history at all."""
        strengths = self.arrays["weights"]
        if not len(strengths):
            return super().credit(queries, items)
        voters, links, (best, second, total) = self.strongest(recency_bags(queries.histories, self.item_count), items)
        stands_out = (best > STANDS_OUT * np.maximum(second, popular)) & self.arrays["is_common"][links]
        is_sequel = strengths[links, LATER] > strengths[links, EARLIER]
        return Credit(np.where(stands_out, voters, -1), is_sequel, np.zeros_like(stands_out), total < popular)


def _grouped(keys: Ints, values: Ints, count: int) -> tuple[Ints, Ints]:
    return offsets_of(np.bincount(keys, minlength=count)), values[np.argsort(keys, kind="stable")]


@compiled
def _count(
    items: Ints, places: Ints, lengths: Ints, lately: Floats,
    step_offsets: Ints, steps: Ints, visit_offsets: Ints, after_visits: Ints,
) -> tuple[Ints, Ints, Floats]:  # fmt: skip
    """One item at a time, so that memory holds only the neighbours that are kept."""
    count = len(step_offsets) - 1
    room = min(count * min(count, MOST_NEIGHBOURS), len(items) * (2 * TOGETHER + 1))
    offsets = np.zeros(count + 1, np.int64)
    members, kept = np.empty(room, np.int32), np.empty((room, BOTH + 1), np.float32)
    sums, met = np.zeros((count, BOTH + 1), np.float32), np.empty(count, np.int32)
    last_met_by = np.full(count, -1)
    for item in range(count):
        found = 0
        for step in steps[step_offsets[item] : step_offsets[item + 1]]:
            closeness = lengths[step] ** -0.5
            for distance in range(-min(places[step], TOGETHER), min(lengths[step] - places[step], TOGETHER + 1)):
                if distance == 0:
                    continue
                other = items[step + distance]
                if last_met_by[other] != item:
                    last_met_by[other], met[found], found = item, other, found + 1
                sums[other, COSINE] += closeness
                sums[other, BOTH] += 1
                if abs(distance) <= NEAR:
                    sums[other, LATER if distance > 0 else EARLIER] += 1 / abs(distance)
                if distance == 1:
                    sums[other, NEXT] += 1
                    sums[other, NEXT_LATELY] += lately[step + 1]
        for step in after_visits[visit_offsets[item] : visit_offsets[item + 1]]:
            other = items[step]
            if last_met_by[other] != item:
                last_met_by[other], met[found], found = item, other, found + 1
            sums[other, NEXT_AFTER_VISIT] += 1
        weakness = np.empty(found, np.float32)
        for at in range(found):
            weakness[at] = -sums[met[at], :BOTH].sum()
        end = offsets[item]
        for at in np.argsort(weakness)[:MOST_NEIGHBOURS]:
            members[end] = met[at]
            for channel in range(BOTH + 1):
                kept[end, channel] = sums[met[at], channel]
            end += 1
        offsets[item + 1] = end
        for other in met[:found]:
            sums[other] = 0
    return offsets, members[: offsets[-1]], kept[: offsets[-1]]
