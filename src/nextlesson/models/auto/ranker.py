"""A small network that corrects the blend's order of the candidates, in the light of the learner's context.

It is an ensemble. Each member trains without one fold of the learners, so every example can also test a member
that has never seen it; answers use the members' average.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nextlesson.data.arrays import Arrays, Bools, Floats, Ints, normal
from nextlesson.models.auto.candidates import BLEND
from nextlesson.models.base import Run
from nextlesson.models.neural.backend import NUMPY, Backend, Tensor, Weights, new_layer

if TYPE_CHECKING:
    from nextlesson.models.neural.training import TorchBackend

ENSEMBLE_SIZE = 3
UNITS_PER_MEMBER = 24
BATCH = 256
PENALTY = 35.0  # per example, so thin data leaves the ranker close to the blend
PEAK_RATE = 0.025
EPOCHS = 7
MAX_STEPS = 250
LEADERS, SHOWN = 6, 16  # of an example's candidates: how many of the first, and in all, a step sees
_MEMBER_OF_UNIT = np.repeat(np.eye(ENSEMBLE_SIZE, dtype=np.float32), UNITS_PER_MEMBER, axis=0)
_APART, _AVERAGED = np.eye(ENSEMBLE_SIZE, dtype=np.float32), np.full((ENSEMBLE_SIZE, 1), 1 / ENSEMBLE_SIZE, np.float32)
_FEATURE_SCALE = 1 / 1.5


@dataclass(frozen=True)
class Examples:
    features: Floats
    context: Floats
    is_padding: Bools
    is_answer: Bools
    weights: Floats
    folds: Ints


def averaged(arrays: Arrays) -> Weights:
    """The ensemble as one network, for `corrections`."""
    return _folded(NUMPY, arrays, arrays, _AVERAGED)


def member(arrays: Arrays, fold: int) -> Arrays:
    """The ensemble with only the member that did not train on this fold."""
    by_member = ENSEMBLE_SIZE * _APART[fold]
    by_unit = _MEMBER_OF_UNIT @ by_member
    scales = {"gate": by_unit[:, None], "gate.bias": by_unit, "direct": by_member}
    return {name: array * scales.get(name, 1) for name, array in arrays.items()}


def corrections(folded: Weights, features: Floats, context: Floats) -> Floats:
    """What to add to the logarithm of the blend."""
    added: Floats = _forward(NUMPY, folded, features, context)[:, :, 0]
    return added


def out_of_fold_corrections(arrays: Arrays, examples: Examples, rows: slice) -> Floats:
    """As `corrections`, each from the member that did not train on that example."""
    folded = _folded(NUMPY, arrays, arrays, _APART)
    by_member: Floats = _forward(NUMPY, folded, examples.features[rows], examples.context[rows])
    return by_member[np.arange(len(by_member)), :, examples.folds[rows]]


def learn(examples: Examples, run: Run) -> Arrays:
    from nextlesson.models.neural.training import EXCLUDED, Trainer

    random, features, context = run.random(), examples.features, examples.context
    weights = examples.weights * examples.is_answer.any(axis=1)
    usable = int(np.count_nonzero(weights))
    sample = random.integers(len(weights), size=min(len(weights), 2_000))
    fixed = {
        "centre": features[sample].mean(axis=(0, 1)),
        "context_centre": context.mean(axis=0),
        "context_spread": context.std(axis=0) + 0.3,
    }

    def loss(backend: "TorchBackend", trained: Weights, chosen: Ints) -> Tensor:
        places, lifts = _shown(examples.is_answer[chosen], random)
        shown = chosen[:, None], places
        batch, answers = features[shown], examples.is_answer[shown][:, None].astype(np.float32)
        base = backend.tensor(batch[:, :, BLEND] + lifts + np.float32(EXCLUDED) * examples.is_padding[shown])
        added = _forward(backend, _folded(backend, trained, fixed, _APART), batch, context[chosen])
        scores = (base[:, :, None] + added).transpose(1, 2)
        wanted = answers / answers.sum(axis=2, keepdims=True) * (1 - _APART[examples.folds[chosen], :, None])
        surprise = -(scores.log_softmax(2) * backend.tensor(wanted)).sum() / (
            len(chosen) * (ENSEMBLE_SIZE - 1) / ENSEMBLE_SIZE
        )
        return surprise + PENALTY / usable * backend.join([each.flatten() for each in trained.values()]).square().sum()

    trainer = Trainer(_new_weights(features.shape[2], context.shape[1], random), random, decay=0)
    drawn = random.choice(len(weights), min(EPOCHS * usable, MAX_STEPS * BATCH), p=weights / weights.sum())
    steps = math.ceil(len(drawn) / min(BATCH, max(16, len(drawn) // 100)))
    trainer.one_cycle(loss, drawn, steps, PEAK_RATE, run, "Training the ranker")
    return trainer.arrays() | fixed


def _shown(is_answer: Bools, random: np.random.Generator) -> tuple[Ints, Floats]:
    """The answers, the leaders, and a draw of the rest, whose logits are lifted to stand for all of the rest."""
    width = is_answer.shape[1]
    is_sure = is_answer | (np.arange(width) < (LEADERS if width > SHOWN else width))
    places = np.argsort(random.random(is_sure.shape, np.float32) - is_sure, axis=1)[:, :SHOWN]
    sure = is_sure.sum(axis=1, keepdims=True, dtype=np.float32)
    stands_for = np.maximum(1, width - sure) / np.maximum(1, SHOWN - sure)
    return places, np.log(stands_for) * (np.arange(places.shape[1]) >= sure)


def _new_weights(features: int, context: int, random: np.random.Generator) -> Arrays:
    units = len(_MEMBER_OF_UNIT)
    return {
        "hidden": normal(random, (features, units), 0.5 / features**0.5),
        "direct": np.zeros((features, ENSEMBLE_SIZE), np.float32),
        **new_layer(random, "shift", context, units, gain=0.4),
        "gate": np.zeros((units, context), np.float32),
        "gate.bias": normal(random, (units,), 0.05),
    }


def _folded(backend: Backend, weights: Weights, fixed: Arrays, vote: Floats) -> Weights:
    """All that does not depend on the query. `vote` says how to combine the members."""
    inward = weights["hidden"] * _FEATURE_SCALE
    return {
        **fixed,
        **weights,
        "inward": inward,
        "shift.bias": weights["shift.bias"] - backend.tensor(fixed["centre"]) @ inward,
        "outward": backend.tensor(_MEMBER_OF_UNIT @ vote),
        "direct": weights["direct"] @ backend.tensor(vote * _FEATURE_SCALE),
    }


def _forward(backend: Backend, folded: Weights, features: Floats, context: Floats) -> Tensor:
    """The context shifts each hidden unit and sets how much it counts."""
    inputs = backend.tensor(features)
    situation = backend.tensor((context - folded["context_centre"]) / folded["context_spread"])
    hidden = backend.product(inputs, folded["inward"])
    hidden += backend.linear(situation, folded, "shift")[:, None]
    rules = backend.linear(situation, folded, "gate")[:, :, None] * folded["outward"]
    return backend.activate(hidden) @ rules + backend.product(inputs, folded["direct"])
