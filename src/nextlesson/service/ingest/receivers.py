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
from nextlesson.sources.formats.parsed_events import dig
from nextlesson.sources.formats.xapi_statement import Statement
from nextlesson.sources.options import Options
from nextlesson.store import catalogue, impact, importing, intake
from nextlesson.store.database import Store
from nextlesson.store.events import Event
from nextlesson.store.screening import is_uuid
from nextlesson.store.state import settings_in

Record = TypeVar("Record")
Reader = Callable[[list[Record], Options, receiving.CountKnown], Dataset]


class Receivers:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self.events: Batcher[list[Event], Counter[str]] = Batcher(
            lambda jobs: asyncio.to_thread(self._add, [intake.Batch("api", each) for each in jobs]), len, MAX_PER_BATCH
        )
        self.statements: Batcher[list[Statement], None] = self._reader_batcher(
            "xAPI", receiving.read_statements, lambda each: [each.id]
        )
        self.envelopes: Batcher[list[dict[str, Any]], None] = self._reader_batcher(
            "Caliper", receiving.read_envelopes, lambda each: [dig(event, "id") for event in each["data"]]
        )
        self.showings: Batcher[impact.Impression, None] = Batcher(
            lambda jobs: asyncio.to_thread(self.show, jobs), lambda job: len(job.items) + 1, MAX_PER_BATCH
        )

    def show(self, impressions: Sequence[impact.Impression]) -> list[None]:
        with self._store.writing() as connection:
            impact.show(connection, impressions)
        return [None] * len(impressions)

    def _reader_batcher(
        self, source: str, read: Reader[Record], ids_of: Callable[[Record], list[Any]]
    ) -> Batcher[list[Record], None]:
        """A batcher that also parses requests together, since a reader's cost is mostly per call."""

        def read_and_store(jobs: list[list[Record]]) -> list[None]:
            with self._store.reading() as connection:
                options = Options(**settings_in(connection).reading())
                records = [record for job in jobs for record in job]
                data = read(records, options, lambda items: catalogue.count_known(connection, items))
            intake.check_ids(data.events)
            dropped = Counter(data.report.dropped)
            self._add([intake.Batch(source, intake.events_of(data.events), True, data.report.voided, dropped)], data)
            return [None] * len(jobs)

        def size(job: list[Record]) -> int:
            """Without UUIDs, deduplication depends on the batch, so such a request gets a batch to itself."""
            ids = [each for record in job for each in ids_of(record)]
            return len(ids) if all(map(is_uuid, ids)) else MAX_PER_BATCH

        return Batcher(lambda jobs: asyncio.to_thread(read_and_store, jobs), size, MAX_PER_BATCH)

    def _add(self, batches: Sequence[intake.Batch], read: Dataset | None = None) -> list[Counter[str]]:
        with self._store.writing() as connection:
            if read is not None and len(read.events):
                importing.write_labels(connection, read)
            outcomes = intake.add(connection, batches, self._settings.oldest())
        for outcome, count in sum(outcomes, Counter[str]()).items():
            metrics.EVENTS.labels(batches[0].source, outcome).inc(count)
        return outcomes
