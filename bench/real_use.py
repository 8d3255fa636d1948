"""Measure assignments, runs and `learners-for`, and write their tables in docs/benchmarks.md.

Usage: real_use.py [SECTION...]
"""

import json
import statistics
import sys
from pathlib import Path

import altered_logs
import polars as pl
from harness import SHARED, publish, run_sections, short, split, table, yardstick

import nextlesson as nl

SEEDS = (0, 1, 2)
INVITED, MIN_TAKERS, MIN_COURSES, MAX_COURSES = 50, 2, 10, 60


def read(folder: Path) -> nl.Dataset:
    sides = {side: path for side in ("items", "learners") if (path := folder / f"{side}.csv").exists()}
    return nl.read(folder / "train.csv", **sides)


def ndcg(folder: Path, data: nl.Dataset, seed: int = 0, courses: dict[str, str] | None = None) -> tuple[float, float]:
    """By the yardstick, and by `train`'s own check."""
    model, asked = nl.train(data, seed=seed), pl.read_csv(folder / "ask.csv", infer_schema=False)["learner"]
    lists = model.recommend_all(learners=asked).with_columns(pl.col("item").replace(courses or {}))
    lists.write_csv(folder / "recs.csv")
    figures = json.loads(yardstick("score", folder, folder / "recs.csv"))
    if figures["already_seen"] or lists.select("learner", "item").is_duplicated().any():
        sys.exit(f"{folder.name}: a list repeats a course, or offers one that was taken: {figures}")
    return figures["ndcg@10"], model.quality.ndcg


def altered(clean: nl.Dataset) -> dict[str, pl.DataFrame]:
    events = clean.events.cast({"type": pl.String})
    logs = {"As it is": events, "Everyone is enrolled in one course at the end": altered_logs.bulk(events)}
    if not events["time"].has_nulls():
        logs["A third are enrolled in it"] = altered_logs.bulk(events, 1 / 3)
        logs["Everyone retakes one course each year"] = altered_logs.yearly(events)
        logs["A third retake it"] = altered_logs.yearly(events, 1 / 3)
    if clean.learners is not None:
        job = clean.learners["job"].drop_nulls().mode().min()
        department = clean.learners.filter(job=job)["learner"]
        logs["All with the commonest job take it in four weeks"] = altered_logs.in_the_same_weeks(events, department)
    return logs


def assignments() -> None:
    names, cells = ("mars-en", "mars-fr", "deskdrop", "xuetangx"), {}
    for name in names:
        clean = read(folder := split(name, "last"))
        course = pl.DataFrame({"item": [altered_logs.COURSE], "title": ["Code of Conduct"]})
        items = None if clean.items is None else pl.concat([clean.items, course], how="diagonal")
        for label, events in altered(clean).items():
            data = nl.read(events, items=items, learners=clean.learners)
            cells.setdefault(label, {})[name] = "{} ({})".format(*map(short, ndcg(folder, data)))
            print(name, label, cells[label][name], flush=True)
    rows = [[label, *(own.get(name, "") for name in names)] for label, own in cells.items()]
    publish("benchmarks.md", assignments=table(["NDCG@10 (and `train`'s own check)", *names], rows))


def runs() -> None:
    rows = []
    for name in ("mars-en", "mars-fr"):
        clean = read(folder := split(name, "last"))
        untitled = clean.events.select("item").unique().sort(pl.col("item").cast(pl.Int64))
        items = untitled.with_columns(title="Lesson " + pl.col("item")) if clean.items is None else clean.items
        events, run_items, courses = altered_logs.cut_into_runs(clean.events, items)
        uncut = nl.read(clean.events, items=items, learners=clean.learners)
        cut = nl.read(events, items=run_items, learners=clean.learners)
        before, after = (
            statistics.fmean(ndcg(folder, data, seed, courses)[0] for seed in SEEDS) for data in (uncut, cut)
        )
        rows.append([name, f"{len(items):,}", f"{len(run_items):,}", short(before), short(after)])
    publish("benchmarks.md", runs=table(["", "Courses", "Runs", "NDCG@10, uncut", "NDCG@10, cut into runs"], rows))


def taken_later(name: str, training: nl.Dataset) -> pl.DataFrame:
    """The pairs of the whole log that the training data lacks."""
    pairs = nl.read(SHARED / "data" / name / "events.csv.gz").events.select("learner", "item").unique()
    return pairs.join(training.events, on=["learner", "item"], how="anti")


def invitations() -> None:
    rows = []
    for name, protocol in (*((each, "future") for each in ("mars-en", "mars-fr", "deskdrop")), ("xuetangx", "last")):
        data = read(split(name, protocol))
        truth = taken_later(name, data)
        model, by_activity = (
            nl.train(data),
            data.events["learner"].value_counts().sort("count", "learner", descending=True),
        )
        known = set(data.training_log.recorded.catalogue.ids)
        takers = truth.filter(pl.col("learner").is_in(by_activity["learner"].implode())).group_by("item").agg("learner")
        asked = takers.filter(pl.col("learner").list.len() >= MIN_TAKERS, pl.col("item").is_in(known)).sort("item")
        hits = {True: [], False: []}
        for item, later in asked.sample(min(len(asked), MAX_COURSES), seed=0).rows():
            earlier = data.events.filter(item=item)["learner"]
            active = by_activity.filter(~pl.col("learner").is_in(earlier.implode()))["learner"].head(INVITED)
            invited = model.learners_for(item, INVITED)["learner"]
            hits[earlier.is_empty()].append([each.is_in(later).sum() / INVITED for each in (invited, active)])
        for is_new, own in hits.items():
            if len(own) >= MIN_COURSES:
                ours, theirs = map(statistics.fmean, zip(*own, strict=True))
                label = f"{name} `{protocol}`{', courses with no events' * is_new}"
                rows.append([label, len(own), short(ours), short(theirs), f"{ours / theirs:.1f}x" if theirs else ""])
    header = ["Precision at 50", "Courses", "`learners-for`", "The most active learners", "Ratio"]
    publish("benchmarks.md", invitations=table(header, rows))


if __name__ == "__main__":
    run_sections(sys.argv[1:], assignments, runs, invitations)
