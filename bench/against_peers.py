"""Measure `auto` and the peers in one run, and write the tables of docs/benchmarks.md.

Usage: against_peers.py PYTHON_OF_THE_PEERS
"""

import json
import statistics
import sys
import time

from harness import SHARED, machine, publish, run, score, short, split, table, train

SEEDS = (0, 1, 2)
SPLITS = (
    ("mars-en", "last"),
    ("mars-fr", "last"),
    ("deskdrop", "last"),
    ("xuetangx", "last"),
    ("mars-en", "replay"),
    ("mars-fr", "replay"),
    ("deskdrop", "replay"),
    ("mars-en", "future"),
    ("mars-fr", "future"),
    ("deskdrop", "future"),
    ("mars-en", "cold"),
    ("mars-fr", "cold"),
)
# Epochs, longest history, and how often to score.
SASREC = {"mars-en": (70, 30, 10), "mars-fr": (40, 30, 5), "deskdrop": (80, 30, 10), "xuetangx": (32, 12, 4)}


def best_peer(*arguments: object) -> dict:
    lines = run(sys.argv[1], "-B", SHARED / "bench" / "peers.py", *arguments).output.splitlines()
    return max((json.loads(line) for line in lines if line.startswith("{")), key=lambda each: each["ndcg@10"])


def timed(call, repeats: int) -> float:
    seconds = []
    for number in range(repeats):
        started = time.perf_counter()
        call(number)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def accuracy_and_training() -> None:
    train(split("mars-en", "last"))  # fills the cache of compiled loops
    accuracy, training, ratios = [], [], []
    for name, protocol in SPLITS:
        folder = split(name, protocol)
        runs = [(train(folder, "--seed", seed), score(folder)) for seed in SEEDS]
        ndcgs, classic = [figures["ndcg@10"] for _, figures in runs], best_peer("classic", folder)
        sasrec = best_peer("sasrec", folder, *SASREC[name]) if protocol == "last" else None
        mean = round(statistics.fmean(ndcgs), 3)
        accuracy.append(
            [
                *(f"{name} `{protocol}`", f"**{short(mean)}**", " ".join(map(short, ndcgs))),
                *(short(runs[0][1]["ndcg_95"]), short(sasrec["ndcg@10"]) if sasrec else ""),
                f"{short(classic['ndcg@10'])} {classic['model']}",
            ]
        )
        print(accuracy[-1], flush=True)
        if sasrec:
            seconds = statistics.median(finished.seconds for finished, _ in runs)
            peak = max(finished.peak_mib for finished, _ in runs)
            ratios.append(sasrec["fit_s"] / seconds)
            peer = f"{sasrec['fit_s']:.0f} s ({sasrec['model'].removeprefix('sasrec ')})"
            training.append([name, f"{seconds:.1f} s", peer, f"{ratios[-1]:.1f}x", f"{peak:.0f} MiB"])
            print(training[-1], flush=True)
    training.append(["Geometric mean", "", "", f"**{statistics.geometric_mean(ratios):.1f}x**", ""])
    publish(
        "benchmarks.md",
        machine=f"Measured on {machine()}.",
        accuracy=table(["Split", "`auto`", "By seed", "±", "SASRec", "Best other peer"], accuracy),
        training=table(["Set", "`nextlesson train`", "SASRec", "Ratio", "Peak memory"], training),
    )


if __name__ == "__main__":
    accuracy_and_training()
