"""Training the wide network."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nextlesson.data.arrays import Arrays, Bools, Floats, Ints, offsets_of
from nextlesson.data.log import Log
from nextlesson.models.base import Run
from nextlesson.models.features.recency import recency_bags
from nextlesson.models.neural.backend import Tensor, Weights
from nextlesson.models.neural.devices import CPU
from nextlesson.models.neural.next_item import Head, liftable
from nextlesson.models.neural.wide_network import WideNetwork, WideSettings, shared_output

if TYPE_CHECKING:
    from nextlesson.models.neural.training import Loss, TorchBackend

TIME_BUCKETS = 13
WEIGHT_DECAY, USUAL_EXAMPLES = 0.4, 70_000  # a larger log needs less decay, and a smaller one more passes
PEAK_RATE = 0.01
BATCH, LARGEST_BATCH, STEPS_AT_LARGER_BATCH = 512, 1_024, 500
LARGEST_ON_DEVICE = 2_048  # a step costs a GPU about the same whatever its size
MIN_STEPS, MIN_BATCH_PER_PROCESS = 60, 32
EPOCHS, MAX_EPOCHS, MAX_VISITS = 2, 8, 3_000_000
REPLAY_SHARE, NEW_SHARE = 0.12, 1.2  # shares of the epochs, when the log is extended
MAX_NEGATIVES = 384
ITEM_TABLES = ("items", "output", "output.bias")


@dataclass(frozen=True)
class WarmStart:
    """A network that was trained on an earlier part of the log."""

    arrays: Arrays
    numbers: Ints  # each item's number in that network, or -1
    ends: Ints  # where each history ended then


class WideTrainer:
    """Trains one network on a growing part of a log, so that each checkpoint can be validated on the rest."""

    def __init__(
        self, network_type: type[WideNetwork], log: Log, settings: WideSettings, run: Run, start: Ints | WarmStart
    ) -> None:
        """`start` is an earlier network, or else where each history ends in the first part of the log."""
        from nextlesson.models.neural.data_parallel import DataParallelTrainer

        warm, group = start if isinstance(start, WarmStart) else None, log.process_group
        self._log, self._device, self._random = log, run.device, run.random()
        self._fixed: Arrays = {
            "eras": _time_buckets(log, warm),  # the buckets' times
            "rating_scale": warm.arrays["rating_scale"] if warm else log.rating_scale,
            "is_trained": log.is_taken,
        }
        network = network_type(settings, self._fixed, log.schema)
        weights = network.new_weights(log, self._random)
        if isinstance(start, WarmStart):
            weights = _carried_over(weights, start)
        else:
            weights["output.bias"] += _log_popularity(log, start)
        if group.size > 1:  # all processes start from the same weights, and draw their own examples
            self._random = self._random.spawn(group.size)[group.rank]
        is_sampled = log.item_count > BATCH + MAX_NEGATIVES if settings.sampled is None else settings.sampled
        self._loss = _sampled_loss(network, log) if is_sampled else network.loss_on(log)
        self._count = int(group.sum(len(log.steps.at)))
        decay = WEIGHT_DECAY * min(1, USUAL_EXAMPLES / self._count)
        self._trainer = DataParallelTrainer(weights, self._random, decay, run.device, group, ITEM_TABLES * is_sampled)
        self._later_rate = PEAK_RATE / (4 if warm else 2)  # a finished network has more to lose
        self._is_seen = log.steps.at < (warm.ends if warm else log.histories.starts)[log.steps.rows]

    def train_until(self, ends: Ints, run: Run) -> Arrays:
        """Train on each history up to its new end: mostly on the new events, with a replay of the earlier ones."""
        log, group = self._log, self._log.process_group
        self._fixed.update(liftable(log, ends))  # in place, since these are the arrays of the network in training
        is_known, is_first_part = log.steps.at < ends[log.steps.rows], not group.sum(self._is_seen.sum())
        visits = self._example_weights(is_known) * _epochs(self._count)
        if not is_first_part:
            visits *= np.where(self._is_seen, REPLAY_SHARE, NEW_SHARE)
        examples = np.repeat(np.arange(len(visits)), (visits + self._random.random(len(visits))).astype(np.int64))
        counts = group.all_gather(np.array([len(examples)]))
        batch = min(BATCH, max(16, math.ceil(counts.sum() / MIN_STEPS)))
        largest = LARGEST_BATCH if self._device == CPU else LARGEST_ON_DEVICE
        batch = int(np.clip(counts.sum() // STEPS_AT_LARGER_BATCH, batch, largest))
        batch = max(batch, MIN_BATCH_PER_PROCESS * group.size) if group.size > 1 else batch
        steps = min(math.ceil(counts.sum() / batch), counts.min())  # the same for all processes
        rate = PEAK_RATE if is_first_part else self._later_rate
        shuffled = _spread_out(examples, self._random)
        self._trainer.one_cycle(self._loss, shuffled, steps, rate, run, "Training the network")
        self._is_seen = is_known
        return self._trainer.arrays() | self._fixed

    def _example_weights(self, is_known: Bools) -> Floats:
        """Lists are evaluated per learner, at a history's end: so short histories and late items count more."""
        rows, places = self._log.steps.rows, self._log.steps.places
        lengths = np.bincount(rows, is_known)[rows]
        weights = is_known * np.maximum(1, lengths * (lengths - places)) ** -0.15 * np.where(places > 0, 1, 0.3)
        scaled: Floats = weights * (is_known.sum() / max(weights.sum(), 1e-9))
        return scaled


def _sampled_loss(network: WideNetwork, log: Log) -> "Loss":
    """A softmax over the batch's answers and sampled negatives, each corrected for its probability of being sampled."""
    count, answers = log.item_count, log.steps.items
    shares = log.steps.shares(np.ones(len(answers), np.bool_), count).astype(np.float64)
    probabilities = np.sqrt(shares + 0.1 / count)  # the answers bring the popular items, so the draws lean to the rest
    probabilities /= probabilities.sum()
    drawn, thresholds = min(MAX_NEGATIVES, max(1, count // 4)), probabilities.cumsum()[:-1]

    def loss(backend: "TorchBackend", weights: Weights, chosen: Ints) -> Tensor:
        queries = network.examples(log, chosen, backend.random)
        poolings, columns = recency_bags(queries.histories, count), np.full(count + 1, -1)
        candidates = np.unique(np.append(answers[chosen], thresholds.searchsorted(backend.draws(chosen).random(drawn))))
        columns[candidates] = np.arange(len(candidates))
        # A small table for this step alone: the candidates, then the other items of the histories.
        is_other = np.zeros(count + 1, np.bool_)
        is_other[poolings.members] = True
        is_other[candidates] = False
        rows, row_of = np.append(candidates, np.flatnonzero(is_other)), np.empty(count + 1, np.int32)
        row_of[rows] = np.arange(len(rows))
        own = {**weights, **{name: backend.take(name, rows if name == "items" else candidates) for name in ITEM_TABLES}}
        expected = drawn * probabilities[candidates] + len(chosen) * shares[candidates]
        corrections = np.log(-np.expm1(-expected)).astype(np.float32)
        output = shared_output(own | {"output.bias": own["output.bias"] - backend.tensor(corrections)})
        embedding = network.query_embedding(backend, own, queries, poolings._replace(members=row_of[poolings.members]))
        offsets = corrections[columns[answers[chosen]]]  # an example's own answer is always present, so needs none
        return network.loss_of(
            backend, own, queries, Head(embedding, output, "items"), answers[chosen], columns, offsets
        )

    return loss


def _log_popularity(log: Log, ends: Ints) -> Floats:
    """Logits near those of popularity, so that training need not begin by counting."""
    steps = log.steps
    is_counted = (steps.at < ends[steps.rows]) & (steps.places > 0)
    logits = np.log(log.process_group.sum(np.bincount(steps.items, is_counted, log.item_count)) + 0.5)
    centred: Floats = 0.8 * (logits - logits.mean()).astype(np.float32)
    return centred


def _time_buckets(log: Log, start: WarmStart | None) -> Floats:
    """A network keeps its time buckets, since it has learnt what each means. Only the last moves forward."""
    times = log.histories.events.times
    if start is None:
        shares = np.linspace(0, 1, TIME_BUCKETS)
        return np.unique(log.process_group.quantiles(times, shares)) if log.is_timed else np.zeros(0)
    time_buckets: Floats = start.arrays["eras"].copy()
    time_buckets[-1:] = np.maximum(time_buckets[-1:], times.max())
    return time_buckets


def _carried_over(fresh: Arrays, start: WarmStart) -> Arrays:
    """A new item starts as rare as the rarest."""
    is_kept, old = start.numbers >= 0, start.arrays
    weights = {name: fresh[name] if name in ITEM_TABLES else old[name] for name in fresh}
    weights["output.bias"] += old["output.bias"].min()
    weights["items"][-1] = old["items"][-1]
    for name in ITEM_TABLES:
        weights[name][: len(is_kept)][is_kept] = old[name][start.numbers[is_kept]]
    return weights


def _epochs(examples: int) -> float:
    """A small log needs more passes, and a huge one fewer: past `MAX_VISITS`, less than one."""
    most = MAX_VISITS / examples
    wanted = np.clip(EPOCHS * (USUAL_EXAMPLES / examples) ** 0.4, EPOCHS, MAX_EPOCHS)
    return float(min(wanted, most if most >= 1 else most**0.5))


def _spread_out(examples: Ints, random: np.random.Generator) -> Ints:
    """Shuffle sorted examples so that the copies of each lie evenly apart, as they would over epochs."""
    copies = np.bincount(examples)
    number = np.arange(len(examples)) - offsets_of(copies)[examples]
    return examples[np.argsort((number + random.random(len(examples))) / copies[examples])]
