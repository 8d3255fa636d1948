"""The service beside its peer, and under faults. Usage: service.py PEER_PYTHON [SECTION...]"""

import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import faults
import harness
import httpx
import polars as pl
import psutil
from harness import SHARED, publish, short, table
from servers import ADMIN_KEY, Postgres, Service, free_port, wait_for

from nextlesson.store import impact
from nextlesson.store.database import Store, address_of
from nextlesson.store.state import settings_in

SECONDS = 5
LEARNERS, ITEMS = 82_535, 1_283
KILLS, SOAK_MINUTES = 50, 10
NEEDS = [{"item": str(item), "requires": str(item - 1)} for item in range(5, ITEMS, 10)]
PAGES = [
    *("/", "/learners", "/learners?q=nobody", "/learners/one?learner=77&why=900", "/learners/what-if?taken=3"),
    *("/catalogue", "/catalogue?q=12", "/catalogue/item?item=5", "/catalogue/map", "/catalogue/prerequisites"),
    *("/catalogue/suggestions", "/catalogue/unoffered", "/impact", "/connections", "/import"),
    *("/import/history", "/catalogue/unlisted", "/learners/attributes", "/catalogue/runs", "/catalogue/assigned"),
]


def start_wrk(url, connections, script, *arguments, seconds=SECONDS):
    line = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "--latency", "-s", script, url, "--"]
    environment = os.environ | {"KEY": ADMIN_KEY}
    return subprocess.Popen([*line, *map(str, arguments)], stdout=subprocess.PIPE, text=True, env=environment)


def figures_of(wrk):
    """Requests per second; the median and the 99th percentile in milliseconds."""
    output = wrk.communicate()[0]
    assert not re.search("Non-2xx|Socket errors", output), output
    latencies = (re.search(rf" {share}%\s+([\d.]+)(\w+)", output).groups() for share in (50, 99))
    rate = float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])
    return rate, *(float(number) * {"us": 0.001, "ms": 1, "s": 1000}[unit] for number, unit in latencies)


def asking(url, connections, seconds=SECONDS):
    ask = harness.split("xuetangx", "last") / "ask.csv"
    return start_wrk(url, connections, SHARED / "bench" / "learners.lua", ask, seconds=seconds)


def sending(url, connections, batch, form="events", seconds=SECONDS):
    script = Path(__file__).with_name("events.lua")
    return start_wrk(url, connections, script, batch, LEARNERS, ITEMS, form, seconds=seconds)


def each_database():
    yield "SQLite", None
    postgres = Postgres()
    try:
        yield "PostgreSQL", postgres
    finally:
        postgres.remove()


@contextmanager
def serving(name, protocol, postgres=None, *options):
    split = harness.split(name, protocol)
    sides = [
        part
        for side in ("items", "learners")
        if (path := split / f"{side}.csv").exists()
        for part in (f"--{side}", path)
    ]
    database = postgres and postgres.new_database()
    with (
        tempfile.TemporaryDirectory(dir=harness.WORK) as folder,
        Service(folder, split / "train.csv", *sides, *options, database=database) as service,
    ):
        yield service, database


@contextmanager
def peer_service():
    port = free_port()
    line = [sys.argv[1], SHARED / "bench" / "peer_service.py", harness.split("xuetangx", "last"), str(port)]

    def is_up():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/docs")
        except httpx.TransportError:
            return None

    with subprocess.Popen(line) as process:
        try:
            wait_for(is_up)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def stale_answers(service, count=300):
    load, stale = asking(service.url, 32), 0
    for learner in map(str, range(count)):
        service.send({"learner": learner, "item": (first := service.items(learner)[0])})
        stale += first in service.items(learner)
    figures_of(load)
    return f"{stale} of {count}"


def while_retraining(service):
    """The worst 99th percentile of consecutive short runs, from the request until the new model answers."""
    old, worst = service.model(), 0
    service.call("POST", "/v1/models/retrain", status=202)
    while service.model() == old:
        worst = max(worst, figures_of(asking(service.url, 1, 5))[2])
        assert service.runs()[0]["status"] in ("training", "live"), service.runs()[0]
    return worst


def speed():
    answers, intake = [], []
    with peer_service() as peer:
        for name, postgres in each_database():
            with serving("xuetangx", "last", postgres, "--retrain-events", 0) as (service, _):
                service.call("PUT", "/v1/prerequisites", NEEDS)
                runs = [[figures_of(asking(url, 32))[0] for url in (service.url, peer)] for _ in range(3)]
                ours, theirs = map(statistics.median, zip(*runs, strict=True))
                _, median, slowest = figures_of(asking(service.url, 1))
                times = (f"{each:.2f} ms" for each in (median, slowest, while_retraining(service)))
                answers.append(
                    [
                        name,
                        f"{ours:,.0f}",
                        f"{theirs:,.0f}",
                        f"**{ours / theirs:.1f}x**",
                        *times,
                        stale_answers(service),
                    ]
                )
                loads = [(4, 500, "events"), (32, 1, "events"), (4, 500, "xapi"), (32, 1, "xapi")]
                intake.append(
                    [name, *(f"{load[1] * figures_of(sending(service.url, *load))[0]:,.0f}" for load in loads)]
                )
        peer_alone = figures_of(asking(peer, 1))[1]
    columns = [
        "Requests/s, 32 connections",
        "Peer",
        "Ratio",
        "Median, 1 connection",
        "p99",
        "p99 while retraining",
        "Stale",
    ]
    batches = [
        "Events/s in batches of 500",
        "One at a time, 32 clients",
        "As xAPI, batches of 500",
        "As xAPI, one at a time",
    ]
    publish(
        "benchmarks.md",
        answers=table(["Database", *columns], answers)
        + f"\n\nOn one connection the peer's median is {peer_alone:.2f} ms.",
        intake=table(["Database", *batches], intake),
    )


def pages():
    """With everyone shown a list, and a comparison running."""
    with serving("xuetangx", "last", None, "--retrain-events", 0) as (service, _):
        console = httpx.Client(base_url=service.url, follow_redirects=True, timeout=600)
        token = re.search(r'name="form_token" value="(\w+)"', console.post("/sign-in", data={"key": ADMIN_KEY}).text)[1]
        service.call("PUT", "/v1/prerequisites", NEEDS)
        console.post("/impact", data={"form_token": token, "percent": 10}).raise_for_status()
        with Store(address_of(service.data, None)).writing() as connection:
            trial = settings_in(connection).trial
            impact.show(
                connection, [impact.Impression(str(each), "auto-1", trial, "123456") for each in range(LEARNERS)]
            )
        times = {}
        for path in [*PAGES, service.call("POST", "/v1/embed", {"learner": "77"})["url"]]:
            replies = [console.get(path).raise_for_status() for _ in range(5)]
            times[path.partition("?token")[0].removeprefix(service.url)] = max(each.elapsed for each in replies)
        download = {
            form: console.post("/connections/lists", data={"form_token": token, "form": form})
            .raise_for_status()
            .elapsed
            for form in ("csv", "xlsx")
        }
    slowest = ", ".join(
        f"`{path}` {times[path].total_seconds() * 1000:.0f} ms" for path in sorted(times, key=times.get)[::-1][:4]
    )
    files = " and ".join(f"{each.total_seconds():.0f} s as {form.upper()}" for form, each in download.items())
    publish("benchmarks.md", pages=f"The slowest of {len(times)} pages: {slowest}. Everyone's lists take {files}.")


def replay():
    split = harness.split("mars-fr", "replay")
    harness.train(split)
    offline = harness.score(split)
    events = pl.read_csv(
        SHARED / "data" / "mars-fr" / "events.csv.gz", schema_overrides={"learner": pl.String, "item": pl.String}
    )
    later = events.sort("time", maintain_order=True)[len(pl.read_csv(split / "train.csv")) :]
    # The answer only marks the moment to ask: just before the learner first touches it.
    due, rows, waiting = set(pl.read_csv(split / "truth.csv", infer_schema=False).rows()), [], []
    with serving("mars-fr", "replay") as (service, _):
        for event in later.iter_rows(named=True):
            if (pair := (event["learner"], event["item"])) in due:
                due.remove(pair)
                service.send(*waiting)
                rows += [(pair[0], item, rank) for rank, item in enumerate(service.items(pair[0]), 1)]
                waiting = []
            waiting.append(event)
    pl.DataFrame(rows, ["learner", "item", "rank"], orient="row").write_csv(split / "live.csv")
    live = json.loads(harness.yardstick("score", split, split / "live.csv"))
    publish(
        "benchmarks.md",
        replay=f"NDCG@10 is **{short(live['ndcg@10'])}** through HTTP and {short(offline['ndcg@10'])} offline, "
        f"± {short(offline['ndcg_95'])}. {live['already_seen']} listed items had been taken.",
    )


def failures():
    rows = []
    for name, postgres in each_database():
        with serving("mars-en", "last", postgres, "--retrain-events", 0) as (service, database):
            faults.kill_in_training(service)
            faults.kill_in_swap(service, faults.model_file_watcher(service, database))
            killed = faults.kills(service, KILLS)
        with serving("mars-en", "last", postgres, "--retrain-events", 0) as (service, _):
            restarted = f"{faults.database_restart(service, postgres):,}" if postgres else ""
        with tempfile.TemporaryDirectory() as folder, faults.service_on_a_small_disk(folder, bool(postgres)) as parts:
            rows.append([name, f"{killed:,}", f"{faults.full_disk(*parts):,}", restarted])
    text = (
        "The figures count acknowledged events; none was lost or duplicated. "
        "After a kill during training, and one during the swap, an intact model was serving."
    )
    publish(
        "benchmarks.md",
        faults=f"{table(['Database', f'{KILLS} kills', 'A full disk', 'A database crash'], rows)}\n\n{text}",
    )


def mixed_load(service, minutes):
    """The worker's memory in MiB, each second."""
    seconds, sizes = int(60 * minutes), []
    loads = [asking(service.url, 16, seconds), sending(service.url, 4, 1, seconds=seconds)]
    for turn in itertools.takewhile(lambda _: loads[0].poll() is None, itertools.count()):
        service.call("DELETE", "/v1/learners", learner=str(turn))
        service.call("PUT", "/v1/items", [{"item": "7", "hidden": turn % 20 < 10}])
        sizes.append(psutil.Process(service.process.pid).memory_info().rss / 2**20)
        time.sleep(1)
    return sizes, *(seconds * figures_of(load)[0] for load in loads)


def memory():
    with serving("xuetangx", "last") as (service, _):
        sizes, lists, events = mixed_load(service, SOAK_MINUTES)
        swaps = sum(run["status"] in ("live", "kept", "retired") for run in service.runs()) - 1
    fifths = (statistics.median(sizes[part * len(sizes) // 5 : (part + 1) * len(sizes) // 5]) for part in range(5))
    publish(
        "benchmarks.md",
        memory=f"The worker's median in each fifth of the run: {', '.join(f'{size:.0f}' for size in fifths)} MiB, "
        f"over {lists:,.0f} lists, {events:,.0f} events and {swaps} model swaps, on SQLite.",
    )


if __name__ == "__main__":
    harness.run_sections(sys.argv[2:], speed, pages, replay, failures, memory)
