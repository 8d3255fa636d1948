"""Time and memory from a tiny log to twenty million events. Usage: scaling.py PEER_PYTHON [SECTION...]"""

import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

import generated
import polars as pl
from against_peers import SASREC, timed
from harness import NEXTLESSON, WORK, publish, run, run_sections, score, short, split, table, train
from ray_cluster import two_nodes
from servers import Service

import nextlesson as nl
from nextlesson import persistence
from nextlesson.store import versions
from nextlesson.store.database import Store, address_of
from nextlesson.store.state import state_in

LARGE = {  # events, learners and items
    "2M events, 100,000 items": (2_000_000, 50_000, 100_000),
    "2M events, 27,000 items": (2_000_000, 13_800, 27_000),
    "20M events, 27,000 items": (20_000_000, 138_000, 27_000),
}
TIMED = ("mars-en", "mars-fr", "deskdrop")


def folder_of(sizes):
    return generated.write(*sizes, WORK / "generated-{}-{}-{}".format(*sizes))


def trained(sizes):
    folder = folder_of(sizes)
    return run(NEXTLESSON, "train", folder / "events.parquet", "--items", folder / "items.csv", "-o", folder / "model")


def duration(seconds):
    return f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.0f} s"


def large():
    rows = []
    for name, sizes in LARGE.items():
        finished, model = trained(sizes), nl.load(folder_of(sizes) / "model")
        one = timed(lambda number, model=model: model.recommend(str(number)), 300)
        size, quality = (folder_of(sizes) / "model").stat().st_size / 2**20, model.quality
        costs = [f"{finished.seconds:.0f} s", f"{finished.peak_mib / 1024:.1f} GiB", f"{size:.0f} MiB", duration(one)]
        rows.append([name, f"{sizes[1]:,}", *costs, f"{short(quality.ndcg)} ({short(quality.popular_ndcg)})"])
        print(rows[-1], flush=True)
    header = ["Generated log", "Learners", "`train`", "Peak memory", "Model file", "One request", "NDCG@10 (popular)"]
    publish("scaling.md", large=table(header, rows))


def forced():
    """The path for large catalogues, and the plain one, on the sets that are small enough for both."""
    rows = []
    for name, protocol in [*((name, "last") for name in SASREC), *((name, "replay") for name in TIMED)]:
        folder = split(name, protocol)
        plain, fast = (
            (train(folder, "--set", f"sampled={each}", "--set", f"narrowed={each}"), score(folder))[1]["ndcg@10"]
            for each in ("false", "true")
        )
        rows.append([f"{name} `{protocol}`", short(plain), short(fast), f"{fast / plain - 1:+.1%}"])
    publish("scaling.md", forced=table(["Split", "Both off", "Sampled and narrowed", "Change"], rows))


def cluster():
    """Two nodes of one core each, beside one process on the same two cores. After `large`."""
    folder = folder_of(LARGE["2M events, 27,000 items"])
    events, rows = folder / "events.parquet", []
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:

        def measure(label, output, *where):
            model = Path(scratch, f"{output}.model")
            training = run(NEXTLESSON, "train", events, "--items", folder / "items.csv", *where, "-o", model)
            given = ("--events", events) if where else ()
            ranking = run(NEXTLESSON, "recommend", model, "--all", *given, *where, "-o", Path(scratch, output))
            rows.append(
                [label, duration(training.seconds), duration(ranking.seconds), short(nl.load(model).quality.ndcg)]
            )

        measure("One machine", "lists.parquet")
        with two_nodes() as nodes:
            measure("Two nodes", "lists", "--cluster", nodes.address)
    publish("scaling.md", cluster=table(["", "`train`", "`recommend --all`", "NDCG@10"], rows))


def retraining():
    """On the `last` split, whose final twentieth of rows stands for the new events."""
    rows = []
    for name in SASREC:
        folder = split(name, "last")
        sides = {side: path for side in ("items", "learners") if (path := folder / f"{side}.csv").exists()}
        events, data = pl.read_csv(folder / "train.csv", infer_schema=False), nl.read(folder / "train.csv", **sides)
        earlier, cells = nl.train(nl.read(events[: len(events) * 20 // 21], **sides)), []
        for start in (None, earlier):
            started, model = time.perf_counter(), nl.train(data, start_from=start)
            cells.append(time.perf_counter() - started)
            model.save(folder / "model")
            cells.append(score(folder)["ndcg@10"])
        earlier.save(folder / "earlier.model")
        command = train(folder, "--start-from", folder / "earlier.model").seconds
        rows.append(
            [
                name,
                *map(duration, cells[::2]),
                f"**{cells[2] / cells[0]:.2f}**",
                duration(command),
                *map(short, cells[1::2]),
            ]
        )
    header = [
        "Set",
        "From scratch",
        "Warm start",
        "Ratio",
        "Warm start as a command",
        "NDCG@10 from scratch",
        "NDCG@10 after warm start",
    ]
    publish("scaling.md", retraining=table(header, rows))


def beside_als(model, events, learners):
    """A row of the table, for the first learners of the log."""
    asked = nl.read(events).events["learner"].unique(maintain_order=True)[:learners]
    model.recommend_all(learners=asked)
    peer = sys.argv[1], Path(__file__).with_name("als.py"), events, learners
    pairs = [(timed(lambda _: model.recommend_all(learners=asked), 3), float(run(*peer).output)) for _ in "ab"]
    ours, theirs = map(statistics.fmean, zip(*pairs, strict=True))
    lists = dict(model.recommend_all(learners=asked).group_by("learner").agg("item").sample(2_000, seed=0).iter_rows())
    same = sum([each.item for each in model.recommend(learner)] == items for learner, items in lists.items())
    return [
        f"{len(asked):,}",
        duration(ours),
        duration(theirs),
        f"**{theirs / ours:.1f}x**",
        f"{same:,} of {len(lists):,}",
    ]


def against_als():
    """After `large`, whose models it uses."""
    train(folder := split("xuetangx", "last"))
    rows = [["xuetangx", *beside_als(nl.load(folder / "model"), folder / "train.csv", 10**6)]]
    for name in ("2M events, 27,000 items", "2M events, 100,000 items"):
        large = folder_of(LARGE[name])
        pl.read_parquet(large / "events.parquet").write_csv(large / "events.csv")
        rows.append([f"Generated, {name}", *beside_als(nl.load(large / "model"), large / "events.csv", 10_000)])
    commands = (("--help",), ("recommend", folder / "model", "--learner", "5"))
    starts = [statistics.median(run(NEXTLESSON, *line).seconds for _ in range(7)) for line in commands]
    header = ["Log", "Learners", "`recommend_all`", "implicit's ALS", "Ratio", "Same list as a single request"]
    publish(
        "benchmarks.md",
        als=f"{table(header, rows)}\n\nFrom a cold start, `nextlesson --help` takes {starts[0]:.2f} s, "
        f"and `recommend --learner` on xuetangx {starts[1]:.2f} s.",
    )


def interfaces_on(events, items, model_path):
    model, learners = (
        nl.load(model_path),
        nl.read(events).events["learner"].unique(maintain_order=True)[:2_000].to_list(),
    )
    taken = model.history(learners[0])
    calls = {
        "recommend": lambda at: model.recommend(learners[at]),
        "similar": lambda at: model.similar(taken[at % len(taken)]),
        "continue": lambda at: model.unfinished(learners[at]),
        "path": lambda at: model.path(learners[at]),
        "interests": lambda at: model.recommend(learners[at], interests="s1, 数据"),
        "variety": lambda at: model.recommend(learners[at], variety=0.5),
    }
    figures = {f"Python: {name}": timed(call, 15) for name, call in calls.items()}
    figures["Python: recommend_all, per 1,000"] = (
        timed(lambda _: model.recommend_all(learners=learners), 2) * 1000 / len(learners)
    )
    commands = {
        "inspect": ["inspect", events],
        "recommend --learner": ["recommend", model_path, "--learner", learners[0]],
        "similar": ["similar", model_path, taken[0]],
        "path": ["path", model_path, "--learner", learners[0]],
        "recommend --all": ["recommend", model_path, "--all", "-o", WORK / "lists.csv"],
        "suggest-prerequisites": ["suggest-prerequisites", events],
        "evaluate --models transitions --report": [
            "evaluate",
            events,
            "--models",
            "transitions",
            "--report",
            WORK / "report.html",
        ],
    }
    figures |= {f"Command: {name}": run(NEXTLESSON, *line).seconds for name, line in commands.items()}
    return figures | service_on(events, items, model_path, learners, taken[0])


def put_live(service, model_path):
    """The model that is trained already, to save training it again."""
    store, trained = Store(address_of(service.data, None)), persistence.load(model_path)
    with store.writing() as connection:
        number = versions.begin(connection, "first", state_in(connection))
    versions.save(store, number, trained)
    events = trained.log.events
    figures = {"events": len(events.items), "steps": int(events.is_first.sum()), "until": None}
    with store.writing() as connection:
        versions.finish(connection, number, versions.KEPT, "", figures)


def service_on(events, items, model_path, learners, item):
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        service, started = Service(folder, "--retrain-events", 0), time.perf_counter()
        service.command("import", events, "--items", items)
        figures, ids = {"Command: import": time.perf_counter() - started}, itertools.count()
        put_live(service, model_path)
        with service:
            calls = {
                "recommendations": lambda at: service.items(learners[at]),
                "similar": lambda _: service.call("GET", "/v1/similar", item=item),
                "path": lambda at: service.call("GET", "/v1/path", learner=learners[at]),
                "one event": lambda at: service.send({"learner": learners[at], "item": item, "id": next(ids)}),
                "a change to an item, and the next list": lambda at: (
                    service.call("PUT", "/v1/items", [{"item": item, "hidden": at % 2 == 0}]),
                    service.items(learners[at]),
                ),
                "erasure": lambda at: service.call("DELETE", "/v1/learners", learner=learners[at]),
            }
            figures |= {f"HTTP: {name}": timed(call, 9) for name, call in calls.items()}
            for line in (("export", "-o", "events.parquet"), ("backup", "-o", "backup")):
                figures[f"Command: {line[0]}"] = timed(lambda _, line=line: service.command(*line), 1)
    return figures


def interfaces():
    """After `large`, whose models it uses."""
    tiny, xuetangx, (_, medium, huge) = (2_000, 200, 60), split("xuetangx", "last"), LARGE.values()
    trained(tiny)
    if not (xuetangx / "model").exists():
        train(xuetangx)
    logs = {
        name: (folder / "events.parquet", folder / "items.csv", folder / "model")
        for name, sizes in {"2,000 events": tiny, "2M": medium, "20M": huge}.items()
        for folder in [folder_of(sizes)]
    }
    logs["xuetangx"] = xuetangx / "train.csv", xuetangx / "items.csv", xuetangx / "model"
    columns = {name: interfaces_on(*logs[name]) for name in ("2,000 events", "xuetangx", "2M", "20M")}
    rows = [[task, *(duration(each[task]) for each in columns.values())] for task in sorted(columns["xuetangx"])]
    publish("benchmarks.md", interfaces=table(["", *columns], rows))


if __name__ == "__main__":
    run_sections(sys.argv[2:], forced, retraining, large, against_als, cluster, interfaces)
