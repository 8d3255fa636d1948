"""Parts of a log that are held out in training, as validation queries that resemble real requests."""

from dataclasses import dataclass

import numpy as np

from nextlesson.data.arrays import NONE, Bools, Floats, Ints
from nextlesson.data.log import Log, Queries

MAX_ANSWERS = 5
MAX_LEARNERS, MAX_QUERIES = 30_000, 40_000  # per split; they bound the memory of training
MAX_ITEMS, MIN_SHARE = 20_000, 0.25  # a query scores every item, so a larger catalogue gets fewer
WHOLE_SHARE, TAIL_SHARE, LATE_SHARE = 0.1, 0.7, 0.1
MAX_PER_LEARNER = 8


@dataclass(frozen=True)
class ValidationQueries:
    learners: Ints
    queries: Queries
    answers: Ints  # a row per query, padded with NONE
    weights: Floats

    def __getitem__(self, rows: Ints) -> "ValidationQueries":
        return ValidationQueries(self.learners[rows], self.queries[rows], self.answers[rows], self.weights[rows])


@dataclass(frozen=True)
class ValidationSplit:
    ends: Ints  # where each history is cut
    validation: ValidationQueries


def validation_splits(log: Log, random: np.random.Generator) -> list[ValidationSplit]:
    """A cut in time, where there are times; then cuts in learners' own histories."""
    splitter = _Splitter(log, random)
    return [splitter.in_time(), splitter.in_histories()] if log.is_timed else [splitter.in_histories()]


class _Splitter:
    def __init__(self, log: Log, random: np.random.Generator) -> None:
        self.log, self.steps, self.random = log, log.steps, random
        self.share = min(1, max(MIN_SHARE, MAX_ITEMS / log.item_count)) / log.process_group.size  # of the limits

    def in_time(self) -> ValidationSplit:
        """Hold out the end of the log. Query it step by step, like a live service, and at once, like a nightly list."""
        histories, steps = self.log.histories, self.steps
        rows, at = histories.flat()
        cut = self.log.process_group.quantiles(histories.events.times, 1 - LATE_SHARE)
        is_early = histories.events.times[at] <= cut
        ends = histories.starts + np.bincount(rows[is_early], minlength=len(histories))
        is_late = steps.at >= ends[steps.rows]
        is_late &= self._draw(is_late) < 1
        returns = np.flatnonzero(is_late)[np.unique(steps.rows[is_late], return_index=True)[1]]
        nightly = (returns, ends[steps.rows[returns]], MAX_ANSWERS, np.ones(len(returns)))
        return ValidationSplit(ends, self._queries(self._step_by_step(is_late), nightly))

    def in_histories(self) -> ValidationSplit:
        """Hold out most learners' last item, and all of a few learners' items: queried as newcomers, then by step."""
        steps = self.steps
        draw = self._draw(steps.places > 0)
        is_whole = draw < WHOLE_SHARE
        is_last = (steps.places == steps.lengths - 1) & (steps.places > 0)
        is_tail = is_last & ~is_whole & (draw < WHOLE_SHARE + TAIL_SHARE)
        tails, firsts = np.flatnonzero(is_tail), np.flatnonzero(is_whole & (steps.places == 0))
        ends = self.log.histories.ends.copy()
        for cut in (tails, firsts):
            ends[steps.rows[cut]] = steps.at[cut]
        last_items = (tails, steps.at[tails], 1, np.ones(len(tails)))
        newcomers = (firsts, steps.at[firsts], MAX_ANSWERS, np.ones(len(firsts)))
        next_items = self._step_by_step(is_whole & (steps.places > 0))
        return ValidationSplit(ends, self._queries(last_items, newcomers, next_items))

    def _draw(self, is_eligible: Bools) -> Floats:
        """For each step, its learner's random number: below 1 if sampled, which all are unless there are too many."""
        learners = np.count_nonzero(np.bincount(self.steps.rows[is_eligible]))
        draws: Floats = self.random.random(len(self.log.histories)) * max(1, learners / (self.share * MAX_LEARNERS))
        return draws[self.steps.rows]

    def _step_by_step(self, is_held_out: Bools) -> tuple[Ints, Ints, int, Floats]:
        rows = self.steps.rows
        held_out = np.bincount(rows, is_held_out)[rows]
        targets = np.flatnonzero(is_held_out & (self.random.random(len(rows)) * held_out < MAX_PER_LEARNER))
        return targets, self.steps.at[targets], 1, np.minimum(held_out[targets], MAX_PER_LEARNER) ** -0.5

    def _queries(self, *kinds: tuple[Ints, Ints, int, Floats]) -> ValidationQueries:
        """Each kind gives the target steps, where their histories end, how many answers count, and weights."""
        steps = self.steps
        targets, ends, weights = (np.concatenate([kind[part] for kind in kinds]) for part in (0, 1, 3))
        answer_counts = np.concatenate([np.full(len(kind[0]), kind[2]) for kind in kinds])
        if len(targets) > (most := int(self.share * MAX_QUERIES)):
            kept = np.sort(self.random.choice(len(targets), most, replace=False))
            targets, ends, weights, answer_counts = targets[kept], ends[kept], weights[kept], answer_counts[kept]
        ahead = np.arange(MAX_ANSWERS)
        is_answer = ahead < np.minimum(answer_counts, steps.lengths[targets] - steps.places[targets])[:, None]
        answers = np.where(is_answer, steps.items.take(targets[:, None] + ahead, mode="clip"), NONE)
        rows = steps.rows[targets]
        return ValidationQueries(rows, self.log.learners.before(rows, ends), answers, weights)
