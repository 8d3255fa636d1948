"""Generated logs of any size, with the skew of real ones. Usage: generated.py EVENTS LEARNERS ITEMS FOLDER

Items lie in courses of twenty, and courses in subjects. Their popularity and the learners' activity have long tails.
A learner mostly goes on to the next item, sometimes moves to another course of their subject, and seldom to any.
"""

import sys
from pathlib import Path

import numba
import numpy as np
import polars as pl

PER_COURSE, COURSES_PER_SUBJECT, YEAR = 20, 25, 365 * 86_400


@numba.njit
def _walks(lengths, item_count, seed):
    np.random.seed(seed)  # noqa: NPY002
    random, subjects = np.random.random, -(-item_count // (PER_COURSE * COURSES_PER_SUBJECT))
    items, times, at = np.empty(lengths.sum(), np.int32), np.empty(lengths.sum(), np.int64), 0
    for length in lengths:
        time, item, subject = 1_700_000_000 + YEAR * random(), 0, 0
        for step in range(length):
            draw = random() if step else 1.0
            if draw > 0.93:
                subject = int((subjects + 1) ** random()) - 1
            if draw > 0.7:
                course = subject * COURSES_PER_SUBJECT + int((COURSES_PER_SUBJECT + 1) ** random()) - 1
                item = course * PER_COURSE + int(PER_COURSE * random() ** 3)
            else:
                item += 1 if draw < 0.5 else 2 if draw < 0.6 else -1 - int(3 * random())
            time += 600 * random() if draw < 0.7 else YEAR / 4 / length * random()
            items[at], times[at], at = item % item_count, time, at + 1
    return items, times


def write(events, learners, items, folder, seed=0):
    """events.parquet and items.csv. Ids are shuffled, so that the catalogue's order gives nothing away."""
    random, folder = np.random.default_rng(seed), Path(folder)
    if (folder / "items.csv").exists():
        return folder
    activity = random.lognormal(0, 1.1, learners)
    lengths = 1 + random.multinomial(events - learners, activity / activity.sum())
    taken, times = _walks(lengths, items, seed)
    names, numbers = random.permutation(items), np.arange(items)
    log = {
        "learner": np.repeat(np.arange(learners), lengths),
        "item": names[taken],
        "time": times,
        "type": pl.Series(["view", "complete"]).gather((random.random(events) < 0.2).astype(int)),
    }
    folder.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(log).sort("time").write_parquet(folder / "events.parquet")
    words = {
        "subject": numbers // (PER_COURSE * COURSES_PER_SUBJECT),
        "course": numbers // PER_COURSE,
        "word": random.zipf(1.3, items) % 5_000,
    }
    titles = pl.DataFrame({"item": names, **words}).select("item", title=pl.format("s{} c{} w{}", *words))
    titles.sort("item").write_csv(folder / "items.csv")
    return folder


if __name__ == "__main__":
    write(*map(int, sys.argv[1:4]), sys.argv[4])
