"""Test the papers' figures and claims on public data, and write the tables of docs/papers.md.

Usage: papers.py [SECTION...]
"""

import statistics
import sys
import time
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from harness import SHARED, machine, publish, run_sections, short, table

import nextlesson as nl
from nextlesson.evaluation.metrics import mean_of

SEEDS = (0, 1, 2)
XUETANGX_LEARNERS = 15_000
SETS = ("mars-en", "mars-fr", "xuetangx")
METHODS = ("deep-sequence", "youtube", "din", "autorec", "ddpg")
PUBLISHED_PRECISION = {
    "deep-sequence": ".599 / .482 / .358",
    "youtube": ".593 / .461 / .294",
    "din": ".320 / .254 / .197",
    "autorec": ".309 / .213 / .175",
    "ddpg": "",
}
# MovieLens 20M; then cold learners: Ubob 25, Ubob 50, MovieLens 50.
PUBLISHED_MAE = {
    "deep-sequence": (".6328", ".637", ".685", ".6901"),
    "youtube": (".6471", ".651", ".721", ".6987"),
    "din": (".7086", ".749", ".787", ".7136"),
    "autorec": (".6854", ".753", ".802", ".7458"),
    "ddpg": (".7143", "", "", ".7044"),
}
PUBLISHED_HYBRID = {"New": [".42", ".116", ".495", ".856"], "Standard": [".519", ".20", ".54", ".857"]}


@cache
def read(name: str) -> nl.Dataset:
    folder = SHARED / "data" / name
    sides = {side: path for side in ("items", "learners") if (path := folder / f"{side}.csv.gz").exists()}
    data = nl.read(folder / "events.csv.gz", **sides)
    if name == "xuetangx":
        drawn = data.events["learner"].unique(maintain_order=True).sample(XUETANGX_LEARNERS, seed=0)
        data = replace(data, events=data.events.filter(pl.col("learner").is_in(drawn.implode())))
    return data


def evaluate_as_published(data: nl.Dataset, models: tuple[str, ...], protocol: str, seed: int = 0) -> nl.Evaluation:
    settings = {model: {"attributes": "as-published"} for model in models if model in ("deep-sequence", "youtube")}
    return nl.evaluate(data, models, protocol=protocol, seed=seed, settings=settings)


def by_model(evaluation: nl.Evaluation) -> dict:
    return {result.model: result for result in evaluation.results}


def mean(values) -> str:
    return short(statistics.fmean(values))


def claim(name: str, evaluations: list[nl.Evaluation], gains: list[np.ndarray]) -> list[str]:
    """It holds, or fails, only when the paired 95% interval says the same for every seed."""
    found = [mean_of(gain, each.test_set.learners, lowest=-1) for each, gain in zip(evaluations, gains, strict=True)]
    holds, fails = all(each.low > 0 for each in found), all(each.high < 0 for each in found)
    margin = statistics.fmean(each.high - each.value for each in found)
    shown = ", ".join(f"{each.value:+.3f}" for each in found)
    return [name, shown, short(margin), "**Holds**" if holds else "**Fails**" if fails else "**Not shown**"]


def hybrid_paper() -> None:
    variants = {
        "`hybrid`": ("hybrid", {}),
        "`hybrid` with the plain SVD": ("hybrid", {"damping": 0, "factors": 32}),
        "`hybrid` with `neural-mf`": ("hybrid", {"collaborative": "neural-mf"}),
        "`hybrid`, blended half and half": ("hybrid", {"popularity_weight": 0.5}),
        **{f"`{name}`": (name, {}) for name in ("auto", "popular", "svd", "tfidf", "tfidf-svd")},
    }
    rows = {group: [[group, "Published", *figures]] for group, figures in PUBLISHED_HYBRID.items()}
    for label, (name, settings) in variants.items():
        runs = [
            nl.evaluate(read("deskdrop"), name, protocol="sampled", seed=n, settings={name: settings}) for n in SEEDS
        ]
        for group in rows:
            figures = {metric: [] for metric in ("recall", "precision", "f1", "accuracy")}
            for run in runs:
                histories = run.test_set.batch.queries.histories
                has = (np.bincount(histories.first_touches()[0], minlength=len(histories)) < 5) == (group == "New")
                for metric, values in figures.items():
                    values.append(run.results[0].by_query[metric][has].mean())
            spread = (
                f"{mean(figures['recall'])} ({short(min(figures['recall']))} to {short(max(figures.pop('recall')))})"
            )
            rows[group].append([group, label, spread, *map(mean, figures.values())])
    header = ["Learners", "Model", "Recall@10", "Precision@10", "F1", "Accuracy"]
    publish("papers.md", hybrid=table(header, [row for group in rows.values() for row in group]))


def sequence_paper() -> None:
    runs = {name: [evaluate_as_published(read(name), METHODS, "prefixes", seed) for seed in SEEDS] for name in SETS}

    def found_within(name: str, model: str, k: int) -> str:
        return mean((by_model(run)[model].by_query["mrr"] >= 1 / k).mean() for run in runs[name])

    def ndcg(name: str, model: str) -> float:
        return statistics.fmean(by_model(run)[model].metrics["ndcg"].value for run in runs[name])

    def gains(name: str) -> list[np.ndarray]:
        pairs = [by_model(run) for run in runs[name]]
        return [each["deep-sequence"].by_query["ndcg"] - each["youtube"].by_query["ndcg"] for each in pairs]

    precision = [
        [f"`{model}`", PUBLISHED_PRECISION.get(model, "")]
        + [" / ".join(found_within(name, model, k) for k in (1, 5, 10)) for name in SETS]
        for model in (*METHODS, "popular")
    ]
    job = [["Published, by precision", "deep-sequence, youtube, din, autorec", ""]]
    for name in SETS:
        order = sorted(METHODS, key=lambda model: -ndcg(name, model))
        is_same = [model for model in order if model != "ddpg"] == list(METHODS[:4])
        listed = ", ".join(f"{model} {short(ndcg(name, model))}" for model in order)
        job.append([name, listed, "**Holds**" if is_same else "**Fails**"])

    cold = [[evaluate_as_published(read("mars-fr"), METHODS, protocol)] for protocol in ("cold-25", "cold-50")]
    errors = []
    for model in (*METHODS, "global mean", "item mean", "median"):
        cells = []
        for evaluations in (runs["mars-fr"], *cold):
            found = [(run.rating_baselines.get(model) or by_model(run)[model].metrics)["mae"] for run in evaluations]
            cells.append(f"{mean(each.value for each in found)} ± {mean(each.high - each.value for each in found)}")
        errors.append(
            [f"`{model}`" if model in METHODS else f"The {model}", *PUBLISHED_MAE.get(model, [""] * 4), *cells]
        )
    published = ["MovieLens", "Ubob, 25 cold", "Ubob, 50 cold", "MovieLens, 50 cold"]
    publish(
        "papers.md",
        precision=table(["Model", "Published, Ubob", *SETS], precision),
        order=table(
            ["Set", "Gain in NDCG@10, by seed", "±", "Claim"], [claim(name, runs[name], gains(name)) for name in SETS]
        ),
        ranking=table(["Set", "Best first, with NDCG@10", "Claim"], job),
        mae=table(["Model", *published, "mars-fr", "mars-fr, 25 cold", "mars-fr, 50 cold"], errors),
    )


def attributes() -> None:
    rows = []
    for name in ("mars-en", "mars-fr"):
        given, withheld = (
            [evaluate_as_published(data, ("deep-sequence",), "cold", seed) for seed in SEEDS]
            for data in (read(name), replace(read(name), learners=None))
        )
        ndcgs = [[run.results[0].by_query["ndcg"] for run in runs] for runs in (given, withheld)]
        rows.append(claim(name, given, [one - other for one, other in zip(*ndcgs, strict=True)]))
    publish("papers.md", attributes=table(["Set", "Gain in NDCG@10, by seed", "±", "Claim"], rows))


def ablation() -> None:
    splits = [
        ("mars-en", "last"),
        ("mars-fr", "cold"),
        ("mars-fr", "replay"),
        ("deskdrop", "last"),
        ("deskdrop", "replay"),
        ("xuetangx", "last"),
    ]
    parts = ("transitions", "trending", "starters", "content", "series", "ranker")
    variants = {
        "All of `auto`": ("auto", {}),
        **{f"Without `{part}`": ("auto", {"without": [part]}) for part in parts},
        "The network alone": ("wide-sequence", {}),
    }
    nl.evaluate(read("mars-en"))  # so that no variant pays for loading PyTorch
    rows, whole = [], {}
    for label, (model, settings) in variants.items():
        started, cells = time.process_time(), []
        for name, protocol in splits:
            run = nl.evaluate(read(name), model, protocol=protocol, settings={model: settings})
            ndcgs = run.results[0].by_query["ndcg"]
            change = mean_of(ndcgs - whole.setdefault((name, protocol), ndcgs), run.test_set.learners, lowest=-1)
            is_clear = change.high < 0 or change.low > 0
            cells.append((f"**{change.value:+.3f}**" if is_clear else f"{change.value:+.3f}") if rows else mean(ndcgs))
        rows.append([label, *cells, f"{time.process_time() - started:.0f} s"])
    header = ["", *(f"{name} `{protocol}`" for name, protocol in splits), "Processor time"]
    publish("papers.md", ablation=table(header, rows))


if __name__ == "__main__":
    run_sections(sys.argv[1:], hybrid_paper, sequence_paper, attributes, ablation)
    publish("papers.md", machine=f"Measured on {machine()}.")
