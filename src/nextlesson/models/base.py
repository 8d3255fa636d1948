"""What every scorer provides. Scorers only score: filters, the fallback and the cut to k belong to the pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from nextlesson.data.arrays import NONE, Arrays, Bools, Floats, Ints
from nextlesson.data.attributes import AttributeSchema
from nextlesson.data.log import Log, Queries, RecentSteps
from nextlesson.data.quality import Quality
from nextlesson.data.validation_split import ValidationQueries

MIN_PEOPLE = 5  # a reason never tells what fewer people did

Progress = Callable[[str, float], None]
"""Called with the name of a step and the share of the whole that is done."""


class Settings(BaseModel):
    """A misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


@dataclass(frozen=True)
class Tuned:
    """Marks a setting for `nextlesson tune`, with the values worth trying."""

    choices: tuple[object, ...]


S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Checkpoint:
    """A scorer and the items' popularity, both fitted without the answers to these queries."""

    scorer: "AnyScorer"
    popularity: Floats
    validation: ValidationQueries


@dataclass(frozen=True)
class Run:
    """What one training run shares with all its parts."""

    seed: int = 0
    progress: Progress = lambda step, done: None
    device: str = "cpu"
    validate: Callable[[Sequence[Checkpoint]], Quality] = lambda checkpoints: Quality(0, 0, 0)

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def part(self, start: float, end: float, name: str = "") -> "Run":
        """The same run, for a step that takes this stretch of the progress bar."""

        def progress(step: str, done: float) -> None:
            self.progress(f"{name}: {step}" if name else step, start + done * (end - start))

        return replace(self, progress=progress)


@dataclass(frozen=True)
class Candidates:
    """First-stage scores by query and item. A two-stage model also has a ranker for the best few."""

    scores: Floats
    is_popular: Bools | None = None  # where a score comes from popularity alone
    shortlist_size: int = 0
    rerank: Callable[[Ints], Floats] | None = None  # from each query's shortlist to its final scores for all items


class Cause(IntEnum):
    """What explains a score."""

    UNKNOWN = 0
    POPULAR = 1  # the history adds little to the item's popularity
    RISING = 2  # or to its recent popularity, which is well above the usual
    AFTER = 3  # learners take it after one item of the history
    TOGETHER = 4  # or with that item, in any order
    BOTH = 5  # or with each of two items
    SERIES = 6  # it is listed next after one item, and learners follow that order
    SIMILAR = 7


@dataclass(frozen=True)
class Attribution:
    """For each listed item, its `Cause` and the items of the history that it names, or -1."""

    causes: Ints
    items: Ints
    second_items: Ints
    is_decisive: Bools  # the one named item far outweighs all else

    @classmethod
    def unknown(cls, shape: tuple[int, ...]) -> Self:
        items, second_items = np.full((2, *shape), NONE, np.int32)
        return cls(np.zeros(shape, np.int32), items, second_items, np.ones(shape, np.bool_))

    def fill(self, holds: Bools, cause: Cause, items: Ints | int = NONE, second_items: Ints | int = NONE) -> Self:
        """Set this cause where it holds, and no other has been found."""
        holds = holds & (self.causes == Cause.UNKNOWN)
        for array, values in ((self.causes, cause.value), (self.items, items), (self.second_items, second_items)):
            np.copyto(array, values, where=holds)
        return self


class Scorer(ABC, Generic[S]):
    """A fitted model is its settings and its arrays, and nothing else. That is what makes saving generic."""

    settings_type: ClassVar[type[Settings]] = Settings
    reads_text: ClassVar[bool] = False  # it ranks an item with no events from its text alone
    reads_history: ClassVar[bool] = True

    def __init__(self, settings: S, arrays: Arrays, schema: AttributeSchema, device: str = "cpu") -> None:
        self.settings, self.arrays, self.schema, self.device = settings, arrays, schema, device

    @classmethod
    def fit(cls, log: Log, settings: S, run: Run) -> Self:
        return cls(settings, cls.learn(log, settings, run), log.schema, run.device)

    @classmethod
    @abstractmethod
    def learn(cls, log: Log, settings: S, run: Run) -> Arrays: ...

    @abstractmethod
    def score(self, queries: Queries) -> Floats:
        """A new float32 array of queries by items. NaN where the model has no score."""

    def retrieve(self, queries: Queries) -> Candidates:
        return Candidates(self.score(queries))

    def following(self, recent: RecentSteps) -> Self:
        """A copy whose trends include the recent steps. Nothing is refitted."""
        return self

    def coarsened(self) -> Self:
        """A copy with coarser event times, so that no learner's session can be recovered from it."""
        return self

    def with_arrays(self, changed: Arrays) -> Self:
        return type(self)(self.settings, self.arrays | changed, self.schema, self.device)

    def on(self, device: str) -> Self:
        """Only `auto` and its network make use of another device."""
        return type(self)(self.settings, self.arrays, self.schema, device)

    @property
    def quality(self) -> Quality | None:
        """For a scorer that calls `Run.validate` as it trains. Any other is fitted twice to validate it."""
        return None

    def uses_history(self, queries: Queries) -> Bools:
        """For each query, whether its history shapes its scores."""
        return (queries.histories.lengths > 0) & self.reads_history

    @property
    def uses_attributes(self) -> bool:
        return False

    def attribution(self, queries: Queries, items: Ints) -> Attribution:
        """`items` has a row per query, padded with -1. By default nothing is singled out, rather than guessed."""
        return Attribution.unknown(items.shape)

    def group_attribution(self, queries: Queries, items: Ints) -> Ints | None:
        """For newcomers: the token that lifts each item most, or -1. None if the model cannot tell."""
        return None

    @property
    def predicts_ratings(self) -> bool:
        return False

    def rate(self, queries: Queries, items: Ints) -> Floats:
        """The rating that each query would give its one item. Only where `predicts_ratings`."""
        raise NotImplementedError

    @property
    def item_vectors(self) -> Floats | None:
        """A row per item, if the model places items in a space; zeros for an item that it knows nothing of."""
        return None

    def similarity(self, item: int) -> Floats | None:
        """Every item's similarity to `item`: NaN where unknown, and None if the model has no similarity."""
        vectors = self.item_vectors
        if vectors is None:
            return None
        norms = np.linalg.norm(vectors, axis=1)
        norms[norms < 1e-6] = np.nan
        cosines: Floats = vectors @ vectors[item] / (norms * norms[item])
        return cosines


AnyScorer = Scorer[Any]
