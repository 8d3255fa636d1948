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
from servers import Service

import nextlesson as nl
from nextlesson.api import model_file
from nextlesson.store import versions
from nextlesson.store.database import Store, address_of
from nextlesson.store.state import state_in

LARGE = {  # events, learners and items
    "2M events, 100,000 items": (2_000_000, 50_000, 100_000),
    "2M events, 27,000 items": (2_000_000, 13_800, 27_000),
    "20M events, 27,000 items": (20_000_000, 138_000, 27_000),
}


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


def sampled():
    rows = []
    for name in SASREC:
        folder = split(name, "last")
        whole, drawn = (
            (train(folder, "--set", f"sampled={each}"), score(folder))[1]["ndcg@10"] for each in ("false", "true")
        )
        rows.append([name, short(whole), short(drawn), f"{drawn / whole - 1:+.1%}"])
    publish("scaling.md", sampled=table(["Set", "Full softmax", "Sampled", "Change"], rows))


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
    header = ["Set", "Afresh", "Going on", "Share", "As a command", "NDCG@10 afresh", "Going on"]
    publish("scaling.md", retraining=table(header, rows))


def against_als():
    train(folder := split("xuetangx", "last"))
    model = nl.load(folder / "model")
    model.recommend_all()
    peer = Path(__file__).with_name("als.py")
    pairs = [
        (timed(lambda _: model.recommend_all(), 3), float(run(sys.argv[1], peer, folder / "train.csv").output))
        for _ in "ab"
    ]
    ours, theirs = map(statistics.fmean, zip(*pairs, strict=True))
    lists = dict(model.recommend_all().group_by("learner").agg("item").sample(2_000, seed=0).iter_rows())
    same = sum([each.item for each in model.recommend(learner)] == items for learner, items in lists.items())
    commands = (("--help",), ("recommend", folder / "model", "--learner", "5"))
    starts = [statistics.median(run(NEXTLESSON, *line).seconds for _ in range(7)) for line in commands]
    publish(
        "benchmarks.md",
        als=f"`recommend_all` on xuetangx takes {ours:.2f} s with reasons, and implicit's ALS {theirs:.2f} s: "
        f"**{theirs / ours:.1f}x**. {same:,} of {len(lists):,} sampled lists equal those asked one at a time.\n\n"
        f"From a cold start, `nextlesson --help` takes {starts[0]:.2f} s and `recommend --learner` {starts[1]:.2f} s.",
    )


def interfaces_on(events, items, model_path, has_service):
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
        "suggest-prerequisites": ["suggest-prerequisites", events] if has_service else None,
    }
    figures |= {f"Command: {name}": run(NEXTLESSON, *line).seconds for name, line in commands.items() if line}
    return figures | (service_on(events, items, model_path, learners, taken[0]) if has_service else {})


def put_live(service, model_path):
    """The model that is trained already, to save training it again."""
    store, trained = Store(address_of(service.data, None)), model_file.load(model_path)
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
        name: (folder / "events.parquet", folder / "items.csv", folder / "model", sizes != huge)
        for name, sizes in {"2,000 events": tiny, "2M": medium, "20M": huge}.items()
        for folder in [folder_of(sizes)]
    }
    logs["xuetangx"] = xuetangx / "train.csv", xuetangx / "items.csv", xuetangx / "model", True
    columns = {name: interfaces_on(*logs[name]) for name in ("2,000 events", "xuetangx", "2M", "20M")}
    rows = [
        [task, *(duration(each[task]) if task in each else "" for each in columns.values())]
        for task in sorted(columns["xuetangx"])
    ]
    publish("benchmarks.md", interfaces=table(["", *columns], rows))


if __name__ == "__main__":
    run_sections(sys.argv[2:], against_als, sampled, retraining, large, interfaces)
