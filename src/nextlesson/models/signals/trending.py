"""What others were taking: over the whole log, recently, and around the time of the learner's last event."""

import math
from functools import cached_property
from typing import Self

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Arrays, Floats, Ints
from nextlesson.data.log import Log, Queries, RecentSteps
from nextlesson.models.base import MIN_PEOPLE, Run, Settings
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.context import last_times
from nextlesson.models.signals.base import Signal

HALF_LIVES = (0.003, 0.02, 0.1)  # as shares of the log, so that they suit a busy platform and a quiet one
MAX_TIMELINE_STEPS = 200_000
HOUR, DAY = 3_600.0, 86_400.0
STEPS_PER_BUCKET = 32
LATELY, MIN_RISE = 0.1, 2  # for a reason: in this last share of the log, this many times the earlier share
_SHARE_COUNT = 3 + len(HALF_LIVES)
_DISTANCES = np.arange(1200)
# A step's weight by its distance from the query's time: a narrow kernel and a wide one. Each sums to about 1.
_KERNELS = np.stack([(_DISTANCES < 200) * 3 / (3 + _DISTANCES) / 13, np.exp(-_DISTANCES / 400) / 400], 1, dtype="f")


class Trending(Signal):
    feature_count = _SHARE_COUNT + 7
    reads_history = False

    @classmethod
    def learn(cls, log: Log, settings: Settings, run: Run) -> Arrays:
        steps = log.steps
        per_learner = steps.lengths**-0.5  # one busy learner is not a trend
        is_latest = (steps.places == steps.lengths - 1) & (steps.places > 0)
        decayed = (per_learner * 0.5 ** (steps.ages / life) for life in HALF_LIVES)
        weightings = [np.ones(len(per_learner)), per_learner**2, is_latest, *decayed]
        shares = np.stack([steps.shares(weights, log.item_count) for weights in weightings], axis=1)

        times, items, first_seen = log.histories.events.times[:0], steps.items[:0], np.zeros(log.item_count)
        if log.is_timed:
            times = log.histories.events.times[steps.at]
            stride = 1 + log.process_group.sum(len(times)) // MAX_TIMELINE_STEPS
            first_seen += log.process_group.span(times)[1]
            np.minimum.at(first_seen, steps.items, times)
            first_seen = log.process_group.all_gather(first_seen[None]).min(axis=0)
            # Sampled and ordered by a hash of each step, so that the result does not depend on the sharding.
            hashes = (times.view(np.int64) + steps.items * np.int64(7_919) + steps.places) * 0x5851F42D4C957F2D >> 33
            kept = [each[hashes % stride == 0] for each in (times, steps.items, hashes)]
            times, items, hashes = map(log.process_group.all_gather, kept)
            order = np.lexsort((items, hashes, times))
            times, items = times[order], items[order]
        timeline = {"times": times, "items": items, "born": first_seen}
        return {"shares": shares, **timeline, "item_count": np.array([log.item_count])}

    def add_scores(self, queries: Queries, poolings: Bags, blend: Floats) -> None:
        _add_scores(self.query_times(queries), self.arrays["times"], self.arrays["items"], self._recent_shares, blend)

    def add_features(self, queries: Queries, poolings: Bags, candidates: Ints, features: Floats, first: int) -> None:
        times, items, first_seen, shares = (self.arrays[name] for name in ("times", "items", "born", "shares"))
        _add_features(self.query_times(queries), times, items, first_seen, shares, candidates, features, first)

    def following(self, recent: RecentSteps) -> Self:
        shares = self.arrays["shares"].copy()
        if not len(self.arrays["times"]):
            shares[:, 1] = recent.decayed_shares(shares[:, 1], HALF_LIVES[-2])
            return self.with_arrays({"shares": shares})
        for column, life in enumerate(HALF_LIVES, _SHARE_COUNT - len(HALF_LIVES)):
            shares[:, column] = recent.decayed_shares(shares[:, column], life)
        times = np.append(self.arrays["times"], recent.times)
        items = np.append(self.arrays["items"], recent.steps.items)
        order = np.argsort(times, kind="stable")
        return self.with_arrays({"shares": shares, "times": times[order], "items": items[order]})

    def coarsened(self) -> Self:
        """On a quiet platform the timeline shows each learner's session, so each time bucket is shuffled."""
        times, items = self.arrays["times"], self.arrays["items"]
        buckets = np.arange(len(times)) // STEPS_PER_BUCKET
        middles = times[np.minimum(buckets * STEPS_PER_BUCKET + STEPS_PER_BUCKET // 2, len(times) - 1)]
        order = np.lexsort((np.random.default_rng(0).permutation(self.item_count)[items], buckets))
        first_seen = self.arrays["born"] // HOUR * HOUR
        return self.with_arrays({"times": middles // HOUR * HOUR, "items": items[order], "born": first_seen})

    @cached_property
    def _recent_shares(self) -> Floats:
        return 0.2 * self.arrays["shares"][:, -2] if len(self.arrays["times"]) else 0.1 * self.arrays["shares"][:, 1]

    @cached_property
    def rises(self) -> Floats:
        """By item, what its recent share adds to a score, if it is being taken far more often than it used to be."""
        earlier, late = np.split(self.arrays["items"], [int(len(self.arrays["items"]) * (1 - LATELY))])
        before, now = (np.bincount(each, minlength=self.item_count) for each in (earlier, late))
        is_rising = (now >= MIN_PEOPLE) & (now * len(earlier) >= MIN_RISE * before * len(late))
        rises: Floats = self._recent_shares * is_rising
        return rises

    @cached_property
    def now(self) -> float:
        """The end of the log. Answers do not depend on the clock."""
        return float(self.arrays["times"][-1]) if len(self.arrays["times"]) else 0.0

    def query_times(self, queries: Queries) -> Floats:
        """A history with no times is taken to have just happened."""
        return last_times(queries.histories, self.now + 1)


@compiled
def _add_scores(query_times: Floats, times: Floats, items: Ints, recent_shares: Floats, blend: Floats) -> None:
    for row in range(len(query_times)):
        scores, middle = blend[row], np.searchsorted(times, query_times[row], side="right")
        for item in range(len(scores)):
            scores[item] += recent_shares[item]
        for at in range(max(0, middle - len(_KERNELS)), min(len(times), middle + len(_KERNELS))):
            distance = at - middle if at >= middle else middle - 1 - at
            scores[items[at]] += np.float32(0.2) * (_KERNELS[distance, 0] + _KERNELS[distance, 1])


@compiled
def _add_features(
    query_times: Floats, times: Floats, items: Ints, first_seen: Floats, shares: Floats,
    candidates: Ints, features: Floats, first: int,
) -> None:  # fmt: skip
    around = np.zeros((len(first_seen), 4), np.float32)
    timed = first + _SHARE_COUNT
    for row in range(len(query_times)):
        for place, item in enumerate(candidates[row]):
            for share in range(_SHARE_COUNT if len(times) else _SHARE_COUNT - len(HALF_LIVES)):
                features[row, place, first + share] += 1000 * shares[item, share]
        if len(times) == 0:
            continue
        for item in candidates[row]:
            around[item] = 0
        middle = np.searchsorted(times, query_times[row], side="right")
        for at in range(max(0, middle - len(_KERNELS)), min(len(times), middle + len(_KERNELS))):
            distance, side = (at - middle, 2) if at >= middle else (middle - 1 - at, 0)
            around[items[at], side] += _KERNELS[distance, 0]
            around[items[at], side + 1] += _KERNELS[distance, 1]
        for place, item in enumerate(candidates[row]):
            for column in range(4):
                features[row, place, timed + column] += 200 * around[item, column]
            age = (min(query_times[row], times[-1]) - first_seen[item]) / DAY
            features[row, place, timed + (4 if age >= 0 else 5)] += math.sqrt(2 * abs(age))
            features[row, place, timed + 6] += math.sqrt(2 * max(0.0, times[-1] - first_seen[item]) / DAY)
