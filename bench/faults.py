"""Things that go wrong under a service, and what must hold afterwards. The tests run short forms of them."""

import io
import itertools
import os
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import polars as pl
import psutil
from servers import Postgres, Service, has_ended, wait_for
from sqlalchemy import bindparam, select

from nextlesson.store.database import Store, address_of
from nextlesson.store.schema import model_parts

BATCH = 5


class Writers:
    """Clients that each send batch after batch. Half of them resend a batch until it is acknowledged."""

    def __init__(self, service, count=4):
        self.service, self.acknowledged, self.refusals = service, [], Counter()
        self._done = threading.Event()
        self._threads = [threading.Thread(target=self._write, args=[number]) for number in range(count)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()

    def wait_for_more(self):
        before = len(self.acknowledged)
        wait_for(lambda: len(self.acknowledged) > before + 5)

    def check(self):
        """Every acknowledged event is stored once, and no batch is stored in part. Gives their number."""
        stored = pl.read_csv(io.StringIO(self.service.command("export").stdout), infer_schema=False)
        ids = stored.filter(pl.col("id").str.starts_with("w"))["id"]
        sizes = Counter(each.rpartition("/")[0] for each in ids)
        assert ids.is_unique().all(), "an event is stored twice"
        assert set(self.acknowledged) <= sizes.keys(), "an acknowledged batch is lost"
        assert set(sizes.values()) == {BATCH}, "a batch is stored in part"
        return BATCH * len(self.acknowledged)

    def _write(self, number):
        with httpx.Client(base_url=self.service.url, headers=self.service.http.headers, timeout=60) as client:
            for name in (f"w{number}-{count}" for count in itertools.count()):
                batch = [
                    {"learner": f"writer-{hash(name) % 500}", "item": f"item-{place}", "id": f"{name}/{place}"}
                    for place in range(BATCH)
                ]
                while not self._done.is_set() and not self._is_sent(client, name, batch) and number % 2:
                    pass
                if self._done.is_set():
                    return

    def _is_sent(self, client, name, batch):
        status = None
        with suppress(httpx.TransportError):
            status = client.post("/v1/events", json=batch).status_code
        if status == 200:
            self.acknowledged.append(name)
        else:
            self.refusals[status] += 1
            time.sleep(0.1)
        return status == 200


def kills(service, count):
    pauses = random.Random(0)
    with Writers(service) as writers:
        for _ in range(count):
            writers.wait_for_more()
            time.sleep(pauses.uniform(0, 0.3))
            service.kill()
            service.start(until="/healthz")
        writers.wait_for_more()
    assert writers.refusals.keys() == {None}, writers.refusals
    return writers.check()


def kill_in_training(service):
    """The trainer goes with the service, the old model answers after the restart, and the run is made again."""
    old, before = service.model(), len(service.runs())
    service.call("POST", "/v1/models/retrain", status=202)
    trainer = service.trainer()
    wait_for(lambda: service.runs()[0]["progress"] > 0)
    service.kill()
    wait_for(lambda: has_ended(trainer))
    service.start()
    assert service.model() == old
    wait_for(lambda: service.model() != old, 600)
    assert [run["status"] for run in service.runs()[:-before]] == ["live", "interrupted"]


def kill_in_swap(service, has_file):
    """Killed once the new model's file is being stored. Afterwards one whole model is live, the old or the new."""
    old, number = service.model(), service.runs()[0]["id"] + 1
    service.call("POST", "/v1/models/retrain", status=202)
    trainer, deadline = service.trainer(), time.monotonic() + 600
    while not has_file(number):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    with suppress(psutil.NoSuchProcess):
        trainer.kill()
    service.kill()
    service.start()
    assert service.model() in (old, f"auto-{number}")
    assert len(service.items("anyone")) == 10
    assert [run["status"] for run in service.runs()].count("live") == 1


def model_file_watcher(service, database):
    store = Store(address_of(service.data, database))
    parts = select(model_parts.c.number).where(model_parts.c.model == bindparam("model"))
    return lambda number: store.fetch_directly(parts, number)


def database_restart(service, postgres):
    with Writers(service) as writers:
        writers.wait_for_more()
        postgres.crash()
        wait_for(lambda: writers.refusals[503])
        service.call("GET", "/v1/recommendations", learner="anyone", status=503)
        service.call("GET", "/readyz", status=503)
        service.call("GET", "/healthz")
        postgres.start()
        writers.wait_for_more()
    assert writers.refusals.keys() == {503}, writers.refusals
    assert service.items("anyone")
    return writers.check()


@contextmanager
def service_on_a_small_disk(folder, on_postgres):
    """It needs the right to mount."""
    with ExitStack() as stack:
        disk = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160m,mode=1777", "tmpfs", disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        postgres = Postgres(disk) if on_postgres else None
        if postgres:
            stack.callback(postgres.remove)
        service = Service(folder, data=disk / "data", database=postgres and postgres.new_database())
        yield stack.enter_context(service), disk, postgres


def full_disk(service, disk, postgres=None):
    filler = disk / "filler"
    with Writers(service) as writers:
        writers.wait_for_more()
        with suppress(OSError), open(filler, "wb", buffering=0) as file:
            while True:
                file.write(bytes(2**16))
        wait_for(lambda: writers.refusals[503] > 5)
        service.call("GET", "/healthz")
        os.remove(filler)
        if postgres:  # it shuts down if the disk of its write-ahead log fills
            postgres.crash()
            postgres.start()
        writers.wait_for_more()
    assert writers.refusals.keys() == {503}, writers.refusals
    return writers.check()
