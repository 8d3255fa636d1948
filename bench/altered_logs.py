"""Clean logs, changed to look as platforms really run courses: with assignments, a launch, or a run for each term."""

import numpy as np
import polars as pl

DAY, YEAR = 86_400, 365 * 86_400
COURSE = "code-of-conduct"


def some_learners(events: pl.DataFrame, share: float) -> pl.Series:
    return events["learner"].unique(maintain_order=True).sample(fraction=share, seed=0)


def with_course(events: pl.DataFrame, learners: pl.Series, times, kind: str, item: str = COURSE) -> pl.DataFrame:
    added = pl.DataFrame({"learner": learners}).with_columns(item=pl.lit(item), type=pl.lit(kind))
    if events["time"].has_nulls():
        return pl.concat([events, added], how="diagonal_relaxed")
    added = added.with_columns(time=pl.Series(np.broadcast_to(times, len(learners)), dtype=pl.Float64))
    return pl.concat([events, added], how="diagonal_relaxed").sort("time", maintain_order=True)


def bulk(events: pl.DataFrame, share: float = 1) -> pl.DataFrame:
    """These learners are enrolled in one course at the end of the log, a few each second."""
    learners = some_learners(events, share)
    return with_course(events, learners, (events["time"].max() or 0) + 60 + np.arange(len(learners)) // 5, "enrol")


def in_the_same_weeks(events: pl.DataFrame, learners: pl.Series) -> pl.DataFrame:
    """Each of these learners completes one course at some time in the last four weeks."""
    times = events["time"].max() - np.random.default_rng(0).uniform(0, 28 * DAY, len(learners))
    return with_course(events, learners, times, "complete")


def yearly(events: pl.DataFrame, share: float = 1) -> pl.DataFrame:
    """These learners complete one course every year, each at a time of year of their own."""
    learners, random = some_learners(events, share), np.random.default_rng(0)
    latest = events["time"].max() - random.uniform(0, YEAR, len(learners))
    for years in range(max(2, int(events["time"].max() - events["time"].min()) // YEAR)):
        times = latest - years * YEAR - random.uniform(0, 30 * DAY, len(learners))
        events = with_course(events, learners, times, "complete")
    return events


def launch(events: pl.DataFrame, share: float = 0.4) -> pl.DataFrame:
    """These learners choose a course that came out a month before the end, most of them in its first days."""
    learners = some_learners(events, share)
    delays = np.random.default_rng(0).exponential(5 * DAY, len(learners))
    return with_course(events, learners, events["time"].max() - 30 * DAY + delays, "enrol")


def cut_into_runs(events: pl.DataFrame, items: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, str]]:
    """Events, items, and each run's course. A run has its course's title and an id that says nothing.

    A term is half a year. Every course has a run in the last term, and the earlier runs are hidden.
    """
    events = events.with_columns(term=(pl.col("time") // (YEAR / 2)).cast(pl.Int64))
    last = events["term"].max()
    runs = pl.concat([events.select("item", "term"), items.select("item", term=pl.lit(last, pl.Int64))]).unique()
    runs = items.join(runs, on="item", maintain_order="left").with_row_index("order")
    runs = runs.sort(pl.min("order").over("item"), "term").drop("order")
    runs = runs.with_columns(run=pl.format("{}", pl.struct("item", "term").hash()), hidden=pl.col("term") < last)
    events = events.join(runs.select("item", "term", "run"), on=["item", "term"], maintain_order="left")
    as_items = [each.with_columns(item="run").drop("run", "term") for each in (events, runs)]
    return *as_items, dict(runs.select("run", "item").rows())
