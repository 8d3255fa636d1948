"""What one worker answers with, kept in step with the store."""

import asyncio
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nextlesson.data.dataset import EVENT_SCHEMA, Dataset
from nextlesson.data.event_types import event_weights
from nextlesson.data.quality import Quality
from nextlesson.models.base import Settings
from nextlesson.models.baselines.popular import Popular
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.log_statistics import LogStatistics
from nextlesson.service.logs import log
from nextlesson.service.serving.engine import Engine
from nextlesson.service.serving.store_source import with_listing
from nextlesson.service.serving.trends import Trends
from nextlesson.sources.platform_ids import listed_item
from nextlesson.store import catalogue, keys, schema, versions
from nextlesson.store.database import Store
from nextlesson.store.state import State, StoreSettings, current, settings_in

COUNTED_AT_ONCE = 20_000  # with no model and fewer events than this, an answer waits for the counts
TREND_SMOOTHING = 50  # steps; a new item's share of fewer than this counts for less


@dataclass(frozen=True)
class Model:
    version: versions.Version
    artifact: ModelArtifact


@dataclass(frozen=True)
class Snapshot:
    """Everything that answers depend on, as of one state of the store."""

    state: State
    model: Model | None
    settings: StoreSettings
    artifact: ModelArtifact  # the model with today's catalogue and rules
    unlisted: frozenset[str]  # the items that wait for approval
    trends: Trends
    engine: Engine
    compared: Engine | None  # "most popular", while there is a comparison group

    @property
    def experiment(self) -> str:
        return self.settings.experiment if self.compared else ""

    def item_id(self, given: str) -> str:
        """The id under which an item is stored."""
        return self.settings.item_ids.get(item := self.unmapped_item_id(given)) or item

    def unmapped_item_id(self, given: str) -> str:
        """An item may be named in one of its platform's own forms."""
        item = given
        for platform in () if given in self.engine.catalogue.numbers else self.settings.platforms:
            item = listed_item(platform, self.settings.level, item)
        return item

    def engine_for(self, learner: str | None) -> Engine:
        return self.compared if self.compared and learner and self.settings.is_compared(learner) else self.engine

    def by_engine(self, learners: Sequence[str]) -> dict[Engine, list[str]]:
        groups: dict[Engine, list[str]] = {}
        for learner in learners:
            groups.setdefault(self.engine_for(learner), []).append(learner)
        return groups


class ModelManager:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._model: Model | None = None
        self._keys: tuple[int, dict[str, keys.Key]] = (-1, {})
        self.snapshot: Snapshot | None = None

    def key(self, secret: str, state: State) -> keys.Key | None:
        return self.key_with(keys.digest_of(secret), state)

    def key_with(self, digest: str, state: State) -> keys.Key | None:
        """None for one that is unknown or revoked."""
        if self._keys[0] != state.access:
            self._keys = state.access, keys.by_digest(self._store)
        found = self._keys[1].get(digest)
        return None if found is None or found.revoked else found

    async def fresh(self, state: State) -> Snapshot:
        """For the event loop, which must not do the slow work itself."""
        return self._if_fresh(state) or await asyncio.to_thread(self.now)

    async def settled(self, state: State) -> Snapshot:
        """For a writer, which needs the settings as they are and not the counts."""
        return self.snapshot if self.snapshot and self.snapshot.state.rules == state.rules else await self.fresh(state)

    def now(self) -> Snapshot:
        """Rules and settings count from the moment they are stored. A new model and trends may come a little later."""
        if self.snapshot is None:
            return self.follow()
        return self._if_fresh(current(self._store)) or self._refresh()

    def follow(self) -> Snapshot:
        """Catch up with everything. The old model answers while a new one loads."""
        wanted = current(self._store).model
        if wanted != (self._model and self._model.version.id):
            self._model = None if wanted is None else self._load(wanted)
            log("model loaded", model=versions.name_of(wanted))
        return self._refresh()

    def _if_fresh(self, state: State) -> Snapshot | None:
        snapshot = self.snapshot
        if snapshot is None or snapshot.state.rules != state.rules:
            return None
        is_counting = snapshot.model is None and state.last_seq < COUNTED_AT_ONCE
        return None if is_counting and _stamp(snapshot.state) != _stamp(state) else snapshot

    def _load(self, number: int) -> Model:
        artifact = versions.load(self._store, number)
        Engine(artifact, self._store, StoreSettings(), "").warm_up()
        with self._store.reading() as connection:
            [version] = versions.listed(connection, schema.models.c.id == number)
        return Model(version, artifact)

    def _refresh(self) -> Snapshot:
        with self._lock:
            old, model, state = self.snapshot, self._model, current(self._store)
            kept = old if old is not None and old.model is model else None
            if kept and _stamp(kept.state) == _stamp(state):
                return kept
            is_listed = kept is not None and (kept.state.rules, kept.state.labels) == (state.rules, state.labels)
            settings, artifact, unlisted = (
                (kept.settings, kept.artifact, kept.unlisted)
                if kept and is_listed
                else self._with_catalogue(model, kept)
            )
            trends = (
                kept.trends
                if kept and _has_only_grown(kept.state, state)
                else Trends(self._store, model.version.last_seq if model else 0)
            )
            trends.follow(state.last_seq, artifact.index)
            followed = _with_trends(artifact, model, trends)
            engine = Engine(followed, self._store, settings, versions.name_of(model.version.id if model else None))
            compared = None
            if model and settings.compared_share:
                popular = Popular(Settings(), followed.scorer.arrays, followed.scorer.schema)
                compared = Engine(replace(followed, scorer=popular), self._store, settings, versions.name_of(None))
            if not is_listed:
                engine.warm_up()
            self.snapshot = Snapshot(state, model, settings, artifact, unlisted, trends, engine, compared)
            return self.snapshot

    def _with_catalogue(
        self, model: Model | None, kept: Snapshot | None
    ) -> tuple[StoreSettings, ModelArtifact, frozenset[str]]:
        with self._store.reading() as connection:
            settings, listing = settings_in(connection), catalogue.listing(connection)
        artifact = (kept or model).artifact if model else untrained(listing.items, settings)
        return settings, with_listing(artifact, listing), frozenset(listing.unlisted)


def untrained(items: pl.DataFrame, settings: StoreSettings) -> ModelArtifact:
    """Every item is as good as another until counts come in."""
    data = Dataset(EVENT_SCHEMA.to_frame(), items, weights=event_weights(settings.weights))
    log, learner_table, equal = data.training_log.recorded, data.learner_table(), np.ones(len(items), np.float32)
    statistics = LogStatistics.of(data.training_log, learner_table)
    index = CatalogueIndex.of(log.catalogue, equal, data.prerequisites, statistics, log.schema)
    scorer = Popular(Settings(), {"popularity": equal}, log.schema)
    return ModelArtifact("popular", scorer, index, log.histories, learner_table, data.weights, {}, Quality(0, 0, 0))


def _with_trends(artifact: ModelArtifact, model: Model | None, trends: Trends) -> ModelArtifact:
    index, figures = artifact.index, model.version.figures if model else {}
    if assignments := trends.assignments(index, figures.get("learners", 0)):
        index = index.with_assignments(assignments)
    choices = trends.choices(index)
    counts = choices.counts(len(index.catalogue))
    if model is None:
        return replace(artifact, index=index, scorer=artifact.scorer.with_arrays({"popularity": counts}))
    if len(new := index.new_items.items):
        index = replace(index, new_item_trend=counts[new] / (counts.sum() + TREND_SMOOTHING))
    recent = choices.as_steps(len(index.popularity), figures["steps"], figures["until"])
    return replace(
        artifact, index=index, scorer=artifact.scorer if recent is None else artifact.scorer.following(recent)
    )


def _has_only_grown(before: State, after: State) -> bool:
    """Events were only added at the end. Those of an import that has just ended came to count further back."""
    return before.erasures == after.erasures and before.importing in ("", after.importing)


def _stamp(state: State) -> tuple[object, ...]:
    return state.last_seq, state.rules, state.labels, state.erasures, state.importing
