"""Batching incoming events and impressions, and writing them to the store."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from nextlesson.data.dataset import Dataset
from nextlesson.service import metrics
from nextlesson.service.batching import Batcher
from nextlesson.service.limits import MAX_PER_BATCH
from nextlesson.service.settings import Settings
from nextlesson.sources import receiving
from nextlesson.sources.formats.parsed_events import value_at
from nextlesson.sources.formats.xapi_statement import Statement
from nextlesson.sources.options import Options
from nextlesson.store import impact, intake, items, live_events
from nextlesson.store.database import Store
from nextlesson.store.facts import Source
from nextlesson.store.repeats import is_unique_id
from nextlesson.store.state import settings_in

Record = TypeVar("Record")
Reader = Callable[[list[Record], Options, receiving.CountKnown], Dataset]
Sent = tuple[Source, list[Record]]  # one request
API = "api"


class Receivers:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self.events: Batcher[intake.Batch, Counter[str]] = Batcher(
            lambda jobs: asyncio.to_thread(self._add, jobs), lambda job: len(job.events), MAX_PER_BATCH
        )
        self.statements: Batcher[Sent[Statement], None] = self._reader_batcher(
            "xAPI", receiving.read_statements, lambda each: [each.id]
        )
        self.envelopes: Batcher[Sent[dict[str, Any]], None] = self._reader_batcher(
            "Caliper", receiving.read_envelopes, lambda each: [value_at(event, "id") for event in each["data"]]
        )
        self.impressions: Batcher[impact.Impression, None] = Batcher(
            lambda jobs: asyncio.to_thread(self.show, jobs), lambda job: len(job.items) + 1, MAX_PER_BATCH
        )

    def show(self, impressions: Sequence[impact.Impression]) -> list[None]:
        with self._store.writing() as connection:
            impact.show(connection, impressions)
        return [None] * len(impressions)

    def _add(self, batches: Sequence[intake.Batch]) -> list[Counter[str]]:
        with self._store.writing() as connection:
            outcomes = live_events.add(connection, API, batches, self._settings.oldest())
        _count(API, outcomes)
        return outcomes

    def _reader_batcher(
        self, route: str, read: Reader[Record], ids_of: Callable[[Record], list[Any]]
    ) -> Batcher[Sent[Record], None]:
        """A batcher that also parses a key's requests together, since a reader's cost is mostly per call."""

        def read_and_store(jobs: list[Sent[Record]]) -> list[None]:
            by_source: dict[Source, list[Record]] = {}
            for source, records in jobs:
                by_source.setdefault(source, []).extend(records)
            with self._store.reading() as connection:
                options = Options(**settings_in(connection).reading())
                found = {
                    source: read(records, options, lambda ids: len(items.known(connection, ids)))
                    for source, records in by_source.items()
                }
            for data in found.values():
                intake.check_ids(intake.all_events(data))
            with self._store.writing() as connection:
                oldest = self._settings.oldest()
                outcomes = [live_events.add_read(connection, route, *each, oldest) for each in found.items()]
            _count(route, outcomes)
            return [None] * len(jobs)

        def size(job: Sent[Record]) -> int:
            """Without UUIDs, deduplication depends on the batch, so such a request gets a batch to itself."""
            ids = [each for record in job[1] for each in ids_of(record)]
            return len(ids) if all(map(is_unique_id, ids)) else MAX_PER_BATCH

        return Batcher(lambda jobs: asyncio.to_thread(read_and_store, jobs), size, MAX_PER_BATCH)


def _count(route: str, outcomes: list[Counter[str]]) -> None:
    for outcome, count in sum(outcomes, Counter[str]()).items():
        metrics.EVENTS.labels(route, outcome).inc(count)
