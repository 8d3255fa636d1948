"""Splitting, running and scoring, for the scripts beside this one."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("SHARED", ROOT.parent / "shared")).resolve()
WORK = ROOT / "build" / "bench"
NEXTLESSON = Path(sys.executable).with_name("nextlesson")


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    peak_mib: float


def run(*command: object) -> Finished:
    started = time.perf_counter()
    WORK.mkdir(parents=True, exist_ok=True)
    with open(WORK / "last.log", "w") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=log, text=True)
        output, _ = process.stdout.read(), process.stdout.close()
        _, status, statistics = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed:\n{(WORK / 'last.log').read_text()}")
    return Finished(output, time.perf_counter() - started, statistics.ru_maxrss / 1024)


def yardstick(*arguments: object) -> str:
    return run(sys.executable, SHARED / "bench" / "yardstick.py", *arguments).output


def split(name: str, protocol: str) -> Path:
    folder = WORK / f"{name}-{protocol}"
    if not (folder / "truth.csv").exists():
        yardstick("split", SHARED / "data" / name, protocol, folder)
    return folder


def train(folder: Path, *options: object) -> Finished:
    sides = [(f"--{side}", folder / f"{side}.csv") for side in ("items", "learners")]
    present = [part for option, path in sides if path.exists() for part in (option, path)]
    return run(NEXTLESSON, "train", folder / "train.csv", *present, *options, "-o", folder / "model")


def score(folder: Path) -> dict[str, float]:
    recent = ["--events", folder / "recent.csv"] if (folder / "recent.csv").exists() else []
    run(NEXTLESSON, "recommend", folder / "model", "--ask", folder / "ask.csv", *recent, "-o", folder / "recs.csv")
    figures = json.loads(yardstick("score", folder, folder / "recs.csv"))
    if figures["short_lists"] or figures["already_seen"]:
        sys.exit(f"{folder.name}: lists are short or hold taken items: {figures}")
    return figures


def table(header: list[str], rows: list[list[object]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def short(value: float) -> str:
    return f"{value:.3f}".removeprefix("0")


def machine() -> str:
    import torch

    found = torch.cpu.get_capabilities()
    bfloat16 = "with" if found.get("avx512_bf16") or found.get("amx_bf16") else "without"
    name, cores = found.get("cpu_name", platform.processor()), len(os.sched_getaffinity(0))
    return f"{name}, {cores} cores, {bfloat16} bfloat16; Python {platform.python_version()}"


def publish(page: str, **sections: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- /name -->` in a page of the docs."""
    path = ROOT / "docs" / page
    text = path.read_text()
    for name, body in sections.items():
        before, _, after = re.split(rf"(?s)(?<=<!-- {name} -->\n)(.*)(?=<!-- /{name} -->)", text)
        text = f"{before}{body}\n{after}"
        print(body, end="\n\n")
    path.write_text(text)


def run_sections(asked: list[str], *sections) -> None:
    """Those named on the command line, or all."""
    by_name = {section.__name__: section for section in sections}
    for name in asked or by_name:
        by_name[name]()
