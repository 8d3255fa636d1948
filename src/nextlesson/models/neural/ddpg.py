"""Tag-aware DDPG: the actor outputs an item vector, the critic scores it, and the log is the environment."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from nextlesson.data.arrays import Arrays, Floats, Ints, nested, normal, unnested
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.histories import Histories
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Run, Settings, Tuned
from nextlesson.models.features.matrices import as_matrix, interest_bags, right_factors
from nextlesson.models.features.recency import RECENT, WHOLE, recency_bags
from nextlesson.models.features.text import item_terms
from nextlesson.models.neural.backend import NUMPY, Backend, Tensor, Weights, mlp, new_mlp
from nextlesson.models.neural.ratings import PairRatingScorer

if TYPE_CHECKING:
    from nextlesson.models.neural.training import TorchBackend

TAG_FACTORS = 16
HIDDEN = 128
BATCH = 256
BUFFER = 50_000
TARGET_RATE = 0.02


class DdpgSettings(Settings):
    factors: Annotated[int, Tuned((32, 64, 128))] = Field(default=64, ge=1, le=1024)
    steps: Annotated[int, Tuned((500, 1000, 3000))] = Field(default=1000, ge=1)
    discount: Annotated[float, Tuned((0.0, 0.5, 0.9))] = Field(default=0.5, ge=0, lt=1)
    noise: Annotated[float, Tuned((0.5, 1.0, 3.0))] = Field(default=3.0, gt=0)
    learning_rate: Annotated[float, Tuned((0.001, 0.003, 0.01))] = Field(default=0.003, gt=0)


class Ddpg(PairRatingScorer[DdpgSettings]):
    settings_type = DdpgSettings

    @classmethod
    def learn_ranking(cls, log: Log, settings: DdpgSettings, run: Run) -> Arrays:
        random = run.random()
        items = _unit(right_factors(as_matrix(interest_bags(log.histories), log.item_count), settings.factors, random))
        item_features = np.column_stack([items, _tag_vectors(log.catalogue, random)])
        counts = np.bincount(log.steps.items, minlength=log.item_count)
        arrays: Arrays = {
            "items": items,
            "described": np.vstack([item_features, np.zeros_like(item_features[:1])]),
            # An item that few took has an unreliable direction.
            "reliability": (counts / (counts + 5)).astype(np.float32),
        }
        agent = _Agent(log, arrays, settings, random)
        for step in range(min(settings.steps, 20 + len(log.steps.items))):
            agent.explore(step)
            agent.improve(settings.learning_rate * min(1, 2 * (1 - step / settings.steps)))
            run.progress("Exploring", step / settings.steps)
        return arrays | nested("actor", agent.actor.arrays())

    def score(self, queries: Queries) -> Floats:
        scores: Floats = self._actions(queries) @ self.arrays["items"].T * self.arrays["reliability"]
        scores[queries.histories.lengths == 0] = np.nan
        return scores

    def pair_vectors(self, queries: Queries, items: Ints) -> Floats:
        action, item = self._actions(queries), self.arrays["items"][items]
        return np.column_stack([action, item, (action * item).sum(axis=1)])

    @property
    def item_vectors(self) -> Floats:
        return self.arrays["items"]

    def _actions(self, queries: Queries) -> Tensor:
        return _act(NUMPY, unnested("actor", self.arrays), _states(queries.histories, self.arrays))


class _Agent:
    def __init__(self, log: Log, arrays: Arrays, settings: DdpgSettings, random: np.random.Generator) -> None:
        from nextlesson.models.neural.training import Trainer

        self._log, self._arrays, self._settings, self._random = log, arrays, settings, random
        self._prefixes = log.prefixes().histories
        state, action = 2 * arrays["described"].shape[1], arrays["items"].shape[1]
        actor = new_mlp(random, (state, HIDDEN), action)
        critic = new_mlp(random, (state, HIDDEN), action + 1, gain=0.1)
        self.actor, self.critic = Trainer(actor, random, 0.01), Trainer(critic, random, 0.01)
        self._targets = self.actor.arrays(), self.critic.arrays()

        ratings = log.step_ratings
        given = ratings[~np.isnan(ratings)]
        self._reward_scale = np.ones(len(ratings))
        if len(given) and given.max() > given.min():
            self._reward_scale = np.nan_to_num(0.5 + (ratings - given.min()) / np.ptp(given) / 2, nan=1)
        # The replay buffer keeps a step's number in place of its two states.
        self._steps, self._rewards = np.zeros(BUFFER, np.int64), np.zeros(BUFFER, np.float32)
        self._actions, self._filled = np.zeros((BUFFER, action), np.float32), 0

    def explore(self, round_number: int) -> None:
        """Take noisy actions at random steps of the log, and add them to the replay buffer."""
        steps = self._random.integers(len(self._prefixes), size=BATCH)
        actions = _act(NUMPY, self.actor.arrays(), _states(self._prefixes[steps], self._arrays))
        actions = _unit(actions + normal(self._random, actions.shape, self._settings.noise / actions.shape[1] ** 0.5))
        slots = (round_number * BATCH + np.arange(BATCH)) % BUFFER
        self._steps[slots], self._actions[slots] = steps, actions
        taken = self._arrays["items"][self._log.steps.items[steps]]
        self._rewards[slots] = self._reward_scale[steps] * (actions * taken).sum(axis=1)
        self._filled = min(BUFFER, self._filled + BATCH)

    def improve(self, rate: float) -> None:
        slots = self._random.integers(self._filled, size=BATCH)
        steps, (target_actor, target_critic) = self._steps[slots], self._targets
        before = self._prefixes[steps]
        states, next_states = _states(before, self._arrays), _states(before.until(before.ends + 1), self._arrays)
        has_next = self._log.steps.places[steps] + 1 < self._log.steps.lengths[steps]
        next_value = _q_value(NUMPY, target_critic, next_states, _act(NUMPY, target_actor, next_states))
        targets = self._rewards[slots] + self._settings.discount * next_value * has_next

        def critic_loss(backend: "TorchBackend", weights: Weights, _: Ints) -> Tensor:
            q_values = _q_value(backend, weights, states, backend.tensor(self._actions[slots]))
            return (q_values - backend.tensor(targets)).square().mean()

        def actor_loss(backend: "TorchBackend", weights: Weights, _: Ints) -> Tensor:
            return -_q_value(backend, self.critic.weights, states, _act(backend, weights, states)).mean()

        updates = (self.critic, critic_loss, target_critic), (self.actor, actor_loss, target_actor)
        for trainer, loss, target in updates:
            trainer.step(loss, slots, rate)
            for name, array in trainer.arrays().items():
                target[name] += TARGET_RATE * (array - target[name])


def _states(histories: Histories, arrays: Arrays) -> Floats:
    poolings = recency_bags(histories, len(arrays["items"]))
    weights = np.ascontiguousarray(poolings.weights[:, [RECENT, WHOLE]])
    return poolings._replace(weights=weights).pooled(arrays["described"])


def _act(backend: Backend, weights: Weights, states: Floats) -> Tensor:
    return _unit(mlp(backend, weights, backend.tensor(states)))


def _q_value(backend: Backend, weights: Weights, states: Floats, actions: Tensor) -> Tensor:
    """The state's value, plus the dot product of the action with a vector computed from the state."""
    outputs = mlp(backend, weights, backend.tensor(states))
    return outputs[:, 0] + (outputs[:, 1:] * actions).sum(-1)


def _unit(vectors: Tensor) -> Tensor:
    return vectors / ((vectors * vectors).sum(-1)[:, None] + 1e-12) ** 0.5


def _tag_vectors(catalogue: Catalogue, random: np.random.Generator) -> Floats:
    tags, tag_count = item_terms(catalogue, tags_only=True)
    if not tag_count:
        return np.zeros((len(catalogue), 0), np.float32)
    return tags.pooled(right_factors(as_matrix(tags, tag_count), TAG_FACTORS, random))
