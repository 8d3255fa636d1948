"""What newcomers begin with: overall, recently, and among people with the same attributes."""

from typing import Self

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Arrays, Bools, Floats, Ints
from nextlesson.data.log import Log, Queries, RecentSteps, Steps
from nextlesson.models.base import MIN_PEOPLE, Run, Settings
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.groups import common_pairs
from nextlesson.models.signals.base import Signal

FIRST_ITEMS = 5
NOTABLE_LIFT = 1.5
OVERLAP = 0.75  # 0 would multiply the lifts of a learner's values, and 1 would take their geometric mean
MAX_LIFTED = 1e30  # keeps a learner with very many values within 32 bits
HALF_LIFE = 0.03  # as a share of the log
MAX_TREND_WEIGHT, TREND_SMOOTHING = 0.6, 400.0  # a trend counts for more, the more recent newcomers it rests on
SMOOTHING = 30.0  # a group's own counts weigh as much as everyone's once it has this many learners


class Starters(Signal):
    feature_count = 2
    reads_history = False
    uses_attributes = True

    @classmethod
    def learn(cls, log: Log, settings: Settings, run: Run) -> Arrays:
        steps, count = log.steps, log.item_count
        is_early = steps.places < FIRST_ITEMS
        weights = _start_weights(steps)
        overall = steps.shares(weights, count) + 0.02 * steps.shares(np.ones(len(weights)), count) + 1e-9

        tokens = log.learners.attributes.tokens[steps.rows[is_early]]
        entries, slots = np.nonzero(tokens >= 0)
        keys = tokens[entries, slots] * np.int64(count) + steps.items[is_early][entries]
        own = _summed(keys, weights[is_early][entries], np.ones(len(keys)))
        pairs, counts, people = _summed(*map(log.process_group.all_gather, own))
        groups, items = pairs // count, pairs % count
        if log.schema.tokens:  # a count that rests on too few of the group is taken for zero
            is_kept = np.isin(groups << 32 | items, common_pairs(log, log.histories.ends))
            groups, items, counts, people = groups[is_kept], items[is_kept], counts[is_kept], people[is_kept]
        # A group's share of an item over everyone's is (count / overall + SMOOTHING) / (size + SMOOTHING). The
        # divisor is the same for all items, so only the items that the group has begun with need storing.
        lifts = Bags.of(groups, items, np.log1p(counts / overall[items] / SMOOTHING)[:, None], len(log.schema.tokens))
        return {
            "always": overall,
            "chances": _with_trend(overall, steps),  # probabilities
            "is_common": people >= MIN_PEOPLE,
            "damping": _damping(log),
            "item_count": np.array([count]),
            **lifts._asdict(),
        }

    def following(self, recent: RecentSteps) -> Self:
        return self.with_arrays({"chances": _with_trend(self.arrays["chances"], recent.steps)})

    def score(self, queries: Queries) -> Floats:
        """The probability of each item being among a newcomer's first."""
        probabilities = np.tile(self.arrays["chances"], (len(queries), 1))
        tokens = queries.attributes.tokens
        if "damping" in self.arrays:
            damping = np.repeat(self.arrays["damping"], len(queries))
        else:  # a model of 0.1.0
            damping = np.maximum(1, (tokens >= 0).sum(axis=1)) ** -OVERLAP
        _lift(tokens, *Bags.from_arrays(self.arrays), damping, probabilities)
        return probabilities

    def add_scores(self, queries: Queries, poolings: Bags, blend: Floats) -> None:
        """Nothing: the network already proposes what suits the attributes."""

    def add_features(self, queries: Queries, poolings: Bags, candidates: Ints, features: Floats, first: int) -> None:
        probabilities = self.score(queries) if self.schema.tokens else self.arrays["chances"][None]
        _add_features(self.arrays["always"], probabilities, candidates, features, first)

    def group_attribution(self, queries: Queries, items: Ints) -> Ints:
        lifts, overall, is_common = Bags.from_arrays(self.arrays), self.arrays["always"], self.arrays["is_common"]
        return _most_lifting(queries.attributes.tokens, *lifts, overall, is_common, items)


def _summed(keys: Ints, first: Floats, second: Floats) -> tuple[Ints, Floats, Floats]:
    distinct, which = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(which, first).astype(np.float64), np.bincount(which, second).astype(np.float64)


def _damping(log: Log) -> Floats:
    """Attributes overlap in what they say, so their lifts are damped rather than multiplied outright.

    It is the same for every query. If it were not, one more value would weaken the others' lifts, and so raise items
    that its holders never took.
    """
    known = (log.learners.attributes.tokens[log.histories.lengths > 0] >= 0).sum(axis=1)
    values, learners = log.process_group.sum([known.sum(), np.count_nonzero(known)])
    return np.array([max(1, values / max(1, learners)) ** -OVERLAP], np.float64)


def _start_weights(steps: Steps) -> Floats:
    weights: Floats = (steps.places < FIRST_ITEMS) / np.minimum(steps.lengths, FIRST_ITEMS) ** 0.7
    return weights


def _with_trend(probabilities: Floats, steps: Steps) -> Floats:
    decay = 0.5 ** (steps.ages / HALF_LIFE)
    newcomers = float(steps.process_group.sum(decay[steps.places == 0].sum()))
    trend_weight = np.float32(min(MAX_TREND_WEIGHT, newcomers / (newcomers + TREND_SMOOTHING)))
    trend = steps.shares(_start_weights(steps) * decay, len(probabilities))
    return (1 - trend_weight) * probabilities + trend_weight * trend


@compiled
def _add_features(overall: Floats, probabilities: Floats, candidates: Ints, features: Floats, first: int) -> None:
    """`probabilities` has a row for each query, or one for all."""
    for row in range(len(candidates)):
        for place, item in enumerate(candidates[row]):
            features[row, place, first] += 1000 * overall[item]
            features[row, place, first + 1] += 1000 * probabilities[row % len(probabilities), item]


@compiled
def _most_lifting(
    tokens: Ints, offsets: Ints, items: Ints, log_lifts: Floats, overall: Floats, is_common: Bools, listed: Ints
) -> Ints:
    found, best = np.full(listed.shape, -1, np.int32), np.full(listed.shape, NOTABLE_LIFT)
    for row in range(len(tokens)):
        for token in tokens[row]:
            own, lifts = items[offsets[token] : offsets[token + 1]], log_lifts[offsets[token] : offsets[token + 1], 0]
            if token < 0 or len(own) == 0:
                continue
            usual = 1.0  # the group's mean lift, which the stored ones are not divided by
            for at in range(len(own)):
                usual += overall[own[at]] * np.expm1(lifts[at])
            for place, item in enumerate(listed[row]):
                at = min(np.searchsorted(own, item), len(own) - 1)
                if own[at] == item and is_common[offsets[token] + at] and np.exp(lifts[at]) / usual > best[row, place]:
                    found[row, place], best[row, place] = token, np.exp(lifts[at]) / usual
    return found


@compiled
def _lift(tokens: Ints, offsets: Ints, items: Ints, log_lifts: Floats, damping: Floats, probabilities: Floats) -> None:
    for row in range(len(tokens)):
        known = 0
        for token in tokens[row]:
            known += token >= 0
        for token in tokens[row]:
            if token >= 0:
                for entry in range(offsets[token], offsets[token + 1]):
                    lifted = probabilities[row, items[entry]] * np.exp(log_lifts[entry, 0] * damping[row])
                    probabilities[row, items[entry]] = min(lifted, MAX_LIFTED)
        if known:
            total = probabilities[row].sum()
            for item in range(probabilities.shape[1]):
                probabilities[row, item] /= total
