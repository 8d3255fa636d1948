"""A small network that re-ranks the candidates: it corrects their blended scores, given the learner's context.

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
ALWAYS_SAMPLED, SAMPLED = 6, 16  # candidates per example in a training step: the first few, and the total
_MEMBER_OF_UNIT = np.repeat(np.eye(ENSEMBLE_SIZE, dtype=np.float32), UNITS_PER_MEMBER, axis=0)
_SEPARATE = np.eye(ENSEMBLE_SIZE, dtype=np.float32)
_AVERAGED = np.full((ENSEMBLE_SIZE, 1), 1 / ENSEMBLE_SIZE, np.float32)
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
    return _precomputed(NUMPY, arrays, arrays, _AVERAGED)


def member(arrays: Arrays, fold: int) -> Arrays:
    """The ensemble with only the member that did not train on this fold."""
    by_member = ENSEMBLE_SIZE * _SEPARATE[fold]
    by_unit = _MEMBER_OF_UNIT @ by_member
    scales = {"gate": by_unit[:, None], "gate.bias": by_unit, "direct": by_member}
    return {name: array * scales.get(name, 1) for name, array in arrays.items()}


def corrections(prepared: Weights, features: Floats, context: Floats) -> Floats:
    """What to add to the logarithm of the blend."""
    added: Floats = _forward(NUMPY, prepared, features, context)[:, :, 0]
    return added


def out_of_fold_corrections(arrays: Arrays, examples: Examples, rows: slice) -> Floats:
    """As `corrections`, each from the member that did not train on that example."""
    prepared = _precomputed(NUMPY, arrays, arrays, _SEPARATE)
    by_member: Floats = _forward(NUMPY, prepared, examples.features[rows], examples.context[rows])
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
        places, offsets = _sample_candidates(examples.is_answer[chosen], random)
        sampled = chosen[:, None], places
        batch, answers = features[sampled], examples.is_answer[sampled][:, None].astype(np.float32)
        base = backend.tensor(batch[:, :, BLEND] + offsets + np.float32(EXCLUDED) * examples.is_padding[sampled])
        added = _forward(backend, _precomputed(backend, trained, fixed, _SEPARATE), batch, context[chosen])
        scores = (base[:, :, None] + added).transpose(1, 2)
        targets = answers / answers.sum(axis=2, keepdims=True) * (1 - _SEPARATE[examples.folds[chosen], :, None])
        per_member = len(chosen) * (ENSEMBLE_SIZE - 1) / ENSEMBLE_SIZE
        cross_entropy = -(scores.log_softmax(2) * backend.tensor(targets)).sum() / per_member
        squares = backend.join([each.flatten() for each in trained.values()]).square().sum()
        return cross_entropy + PENALTY / usable * squares

    trainer = Trainer(_new_weights(features.shape[2], context.shape[1], random), random, decay=0)
    drawn = random.choice(len(weights), min(EPOCHS * usable, MAX_STEPS * BATCH), p=weights / weights.sum())
    steps = math.ceil(len(drawn) / min(BATCH, max(16, len(drawn) // 100)))
    trainer.one_cycle(loss, drawn, steps, PEAK_RATE, run, "Training the ranker")
    return trainer.arrays() | fixed


def _sample_candidates(is_answer: Bools, random: np.random.Generator) -> tuple[Ints, Floats]:
    """Sampled softmax: the answers, the top candidates, and a sample of the rest with offsets that correct for it."""
    width = is_answer.shape[1]
    is_fixed = is_answer | (np.arange(width) < (ALWAYS_SAMPLED if width > SAMPLED else width))
    places = np.argsort(random.random(is_fixed.shape, np.float32) - is_fixed, axis=1)[:, :SAMPLED]
    fixed_count = is_fixed.sum(axis=1, keepdims=True, dtype=np.float32)
    inverse_rate = np.maximum(1, width - fixed_count) / np.maximum(1, SAMPLED - fixed_count)
    return places, np.log(inverse_rate) * (np.arange(places.shape[1]) >= fixed_count)


def _new_weights(features: int, context: int, random: np.random.Generator) -> Arrays:
    units = len(_MEMBER_OF_UNIT)
    return {
        "hidden": normal(random, (features, units), 0.5 / features**0.5),
        "direct": np.zeros((features, ENSEMBLE_SIZE), np.float32),
        **new_layer(random, "shift", context, units, gain=0.4),
        "gate": np.zeros((units, context), np.float32),
        "gate.bias": normal(random, (units,), 0.05),
    }


def _precomputed(backend: Backend, weights: Weights, fixed: Arrays, combination: Floats) -> Weights:
    """The parts of the forward pass that do not depend on the query. `combination` says how to combine the members."""
    input_weights = weights["hidden"] * _FEATURE_SCALE
    return {
        **fixed,
        **weights,
        "input": input_weights,
        "shift.bias": weights["shift.bias"] - backend.tensor(fixed["centre"]) @ input_weights,
        "output": backend.tensor(_MEMBER_OF_UNIT @ combination),
        "direct": weights["direct"] @ backend.tensor(combination * _FEATURE_SCALE),
    }


def _forward(backend: Backend, prepared: Weights, features: Floats, context: Floats) -> Tensor:
    """The context gives each hidden unit a bias and a gate."""
    inputs = backend.tensor(features)
    standardised = backend.tensor((context - prepared["context_centre"]) / prepared["context_spread"])
    hidden = backend.product(inputs, prepared["input"])
    hidden += backend.linear(standardised, prepared, "shift")[:, None]
    gates = backend.linear(standardised, prepared, "gate")[:, :, None] * prepared["output"]
    return backend.activate(hidden) @ gates + backend.product(inputs, prepared["direct"])
