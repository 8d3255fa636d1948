"""What Prometheus reads."""

import os
from collections import Counter as Tally
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from nextlesson.service.server import SHARED_FOLDER
from nextlesson.store import versions
from nextlesson.store.database import Store
from nextlesson.store.state import state_in

_own = CollectorRegistry()
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)
_REQUESTS = Histogram(
    "nextlesson_request_seconds", "Time to reply.", ("method", "route", "status"), registry=_own, buckets=_BUCKETS
)
EVENTS = Counter("nextlesson_events", "Events received, by what became of them.", ("source", "outcome"), registry=_own)


@cache
def timer(method: str, route: str, status: int) -> Histogram:
    return _REQUESTS.labels(method, route, status)


def exposition(store: Store) -> bytes:
    """Of all this machine's workers together."""
    registry = CollectorRegistry()
    if SHARED_FOLDER in os.environ:
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_own)
    registry.register(_FromStore(store))
    return generate_latest(registry)


class _FromStore(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._store.reading() as connection:
            state, runs = state_in(connection), versions.listed(connection)
            live = versions.find(connection, state.model)
        yield GaugeMetricFamily("nextlesson_model", "The live model's id; 0 with none.", state.model or 0)
        if live:
            yield GaugeMetricFamily("nextlesson_model_trained_seconds", "When its training began.", live.started)
        is_failed = bool(runs) and runs[0].status == versions.FAILED
        yield GaugeMetricFamily("nextlesson_last_training_failed", "1 if the newest run failed.", is_failed)
        by_status = GaugeMetricFamily("nextlesson_training_runs", "The newest runs, by status.", labels=["status"])
        for status, count in Tally(run.status for run in runs).items():
            by_status.add_metric([status], count)
        yield by_status
