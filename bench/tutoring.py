"""Measure rules, reasons, new items and variety, and write their tables in docs/benchmarks.md.

Usage: tutoring.py [SECTION...]
"""

import statistics
import sys
import time

import numpy as np
import polars as pl
from faithfulness import share_of_true_reasons
from harness import SHARED, publish, run_sections, short, table

import nextlesson as nl

SEEDS = (0, 1, 2)


def read(name: str) -> nl.Dataset:
    return nl.read(SHARED / "data" / name / "events.csv.gz", items=SHARED / "data" / name / "items.csv.gz")


def reasons() -> None:
    model = nl.train(data := read("mars-en"))
    share, cases = share_of_true_reasons(model, data, learners=600)
    kinds = model.recommend_all()["reason_kind"].value_counts(sort=True, normalize=True)
    shares = ", ".join(f"`{kind}` {part:.0%}" for kind, part in kinds.rows() if part >= 0.005)
    publish(
        "benchmarks.md", reasons=f"It does in **{share:.1%}** of {cases:,} cases. The kinds of reason are {shares}."
    )


def new_items() -> None:
    rows = []
    for label, protocol in (("Among the new items", "new-items"), ("In the full list", "new-items-full")):
        runs = [nl.evaluate(read("mars-en"), ["auto", "tfidf"], protocol=protocol, seed=seed) for seed in SEEDS]
        ours, theirs = ([run.results[at].metrics["ndcg"].value for run in runs] for at in (0, 1))
        gains = ", ".join(f"{one / other - 1:+.0%}" for one, other in zip(ours, theirs, strict=True))
        rows.append([label, short(statistics.fmean(ours)), short(statistics.fmean(theirs)), gains])
    publish("benchmarks.md", new=table(["NDCG@10 of the new items", "`auto`", "`tfidf`", "Gain, by seed"], rows))


def variety() -> None:
    data, rows = read("mars-en"), []
    for amount in (0, 0.3, 1):
        run = nl.evaluate(data, protocol="last", variety=amount)
        software = run.test_set.log.catalogue.column("software").fill_null("").to_numpy()[run.results[0].items]
        distinct = statistics.fmean(len(set(each)) for each in software)
        rows.append([amount, short(run.results[0].metrics["ndcg"].value), f"{distinct:.1f}"])
    publish("benchmarks.md", variety=table(["Variety", "NDCG@10", "Different programs taught, per list"], rows))


def speed() -> None:
    data, random = read("xuetangx"), np.random.default_rng(0)
    ids, learners = data.encoded().catalogue.ids, data.events["learner"].unique().sort()
    pairs = np.sort(random.integers(len(ids), size=(3000, 2)), axis=1)
    pairs = random.permutation(np.unique(pairs[pairs[:, 0] < pairs[:, 1]], axis=0))[:2000]
    needs = {"item": ids.gather(pairs[:, 1]), "requires": ids.gather(pairs[:, 0]), "any_of": ["a", None] * 1000}
    audiences = [f"company=c{number // 5 % 50}" if number % 5 == 0 else None for number in range(len(ids))]
    model = nl.train(data)
    ruled = model.with_tables(
        items=pl.DataFrame({"item": ids, "audience": audiences}),
        learners=pl.DataFrame(
            {"learner": learners, "company": [f"c{n}" for n in random.integers(50, size=len(learners))]}
        ),
        prerequisites=pl.DataFrame(needs),
    )
    seconds = {model.recommend_all: [], ruled.recommend_all: []}
    for _ in range(6):
        for work, times in seconds.items():
            started = time.perf_counter()
            work()
            times.append(time.perf_counter() - started)
    without, full = (statistics.median(times[1:]) for times in seconds.values())
    publish(
        "benchmarks.md",
        rules=f"It takes {full:.2f} s, against {without:.2f} s with neither: **{full / without - 1:+.0%}**.",
    )


if __name__ == "__main__":
    run_sections(sys.argv[1:], reasons, new_items, variety, speed)
