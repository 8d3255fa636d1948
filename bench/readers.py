"""Time the readers on generated exports, and write the table in docs/benchmarks.md.

Usage: readers.py [GIGABYTES]     the size of the large tracking log; 5 by default
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import NEXTLESSON, WORK, publish, run, table

import nextlesson as nl

SITE = "https://learn.example.org"
FOLDER = WORK / "readers"


def log_of(rows: int, first_second: int = 1_700_000_000) -> pl.DataFrame:
    random = np.random.default_rng(first_second)
    module = random.zipf(1.2, rows) % 5_000
    seconds = first_second + random.integers(1, 30, rows).cumsum()
    columns = {
        "learner": random.integers(3, 50_000, rows),
        "module": module,
        "course": 2 + module // 25,
        "second": seconds,
    }
    return pl.DataFrame(columns).with_columns(
        when=pl.from_epoch("second"), kind=pl.Series(random.integers(10, size=rows))
    )


def filled(log: pl.DataFrame, template: str, *values: pl.Expr | str) -> pl.Series:
    pieces = [
        part
        for pair in zip(template.split("@@"), [*values, pl.lit("")], strict=True)
        for part in (pl.lit(pair[0]), pair[1])
    ]
    return log.select(pl.concat_str(pieces)).to_series()


def write_lines(lines: pl.Series, path: Path, mode: str = "wb") -> None:
    with path.open(mode) as file:
        lines.to_frame().write_csv(file, include_header=False, quote_style="never")


def plain(log: pl.DataFrame, path: Path) -> None:
    kind = pl.col("kind").replace_strict({0: "complete", 1: "like"}, default="view")
    log.select(learner="user-" + pl.col("learner").cast(str), item="module", time="second", type=kind).write_csv(path)


def xapi(log: pl.DataFrame, path: Path) -> None:
    def activity(url: str, kind: str) -> dict:
        return {
            "id": f"{SITE}{url}",
            "objectType": "Activity",
            "definition": {"name": {"en": "A generated title"}, "type": kind},
        }

    course = activity("/course/view.php?id=@@", "https://w3id.org/xapi/cmi5/activitytype/course")
    info = {"event_name": "\\mod_page\\event\\course_module_viewed", "http://moodle.org": "4.5"}
    statement = {
        "id": "00000000-0000-4000-8000-00@@",
        "actor": {"name": "A Generated Name", "account": {"homePage": SITE, "name": "@@"}},
        "verb": {"id": "http://id.tincanapi.com/verb/viewed", "display": {"en": "Viewed"}},
        "object": activity("/mod/page/view.php?id=@@", "https://w3id.org/xapi/acrossx/activities/page"),
        "context": {
            "platform": "Moodle",
            "language": "en",
            "contextActivities": {
                "parent": [course],
                "category": [activity("", "http://id.tincanapi.com/activitytype/lms")],
            },
            "extensions": {"http://lrs.learninglocker.net/define/extensions/info": info},
        },
        "timestamp": "@@Z",
    }
    write_lines(
        filled(
            log, json.dumps(statement), "second", "learner", "module", "course", pl.col("when").dt.strftime("%FT%T")
        ),
        path,
    )


def edx(log: pl.DataFrame, path: Path, mode: str = "wb") -> None:
    """Three lines in ten are learning events, which is more than a real log has."""
    page = f"{SITE}/courses/course-v1:Org+Course+2026/courseware/{'d8a6' * 8}/{'19a3' * 8}/"
    line = {
        "event_type": "@@",
        "event": json.dumps(
            {"id": "0b9e39477cf34507a7a48f74be38@@", "currentTime": 12.5, "code": "html5", "duration": 195}
        ),
        "context": {"user_id": "@@", "org_id": "Org", "course_id": "course-v1:Org+C@@+2026", "path": "/event"},
        "time": "@@.605078+00:00",
        "username": "generated",
        "event_source": "browser",
        "ip": "192.0.2.7",
        "session": "44c2f6b5" * 4,
        "host": "learn.example.org",
        "page": page,
        "referer": page,
        "accept_language": "en-US,en;q=0.9",
        "agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari/537.36",
    }
    name = pl.when(pl.col("kind") < 3).then(pl.lit("play_video")).otherwise(pl.lit("seek_video"))
    template = json.dumps(line).replace('"user_id": "@@"', '"user_id": @@')
    write_lines(
        filled(log, template, name, "module", "learner", "course", pl.col("when").dt.strftime("%FT%T")), path, mode
    )


def moodle(log: pl.DataFrame, path: Path) -> None:
    page = pl.format("viewed the 'page' activity with course module id '{}'.", "module")
    parsed_event = (
        pl.when(pl.col("kind") < 3).then(pl.format("viewed the course with id '{}'.", "course")).otherwise(page)
    )
    columns = {
        "Course": pl.format("Generated course {}", "course"),
        "Time": pl.col("when").dt.strftime("%-d/%m/%y, %T"),
        "User full name": pl.format("Generated Name {}", "learner"),
        "Affected user": pl.lit("-"),
        "Event context": pl.format("Page: Generated title {}", "module"),
        "Component": pl.lit("Page"),
        "Event name": pl.lit("Course module viewed"),
        "Description": pl.format("The user with id '{}' {}", "learner", parsed_event),
        "Origin": pl.lit("web"),
        "IP address": pl.lit("192.0.2.7"),
    }
    log.reverse().select(**columns).write_csv(path, include_bom=True)


def bare_polars(path: Path) -> None:
    pl.read_csv(path).select(pl.col("learner", "item").cast(str).cast(pl.Categorical).to_physical())


def loads_loop(path: Path) -> None:
    with path.open("rb") as lines:
        for line in lines:
            json.loads(line)


def best_of_three(work, path: Path) -> float:
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        work(path)
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    path, rows = FOLDER / "export", []
    for name, write, large, against, baseline in (
        ("Plain CSV", plain, 5_000_000, "`polars.read_csv` and id encoding", bare_polars),
        ("xAPI lines", xapi, 500_000, "a `json.loads` loop", loads_loop),
        ("Open edX lines", edx, 500_000, "a `json.loads` loop", loads_loop),
        ("Moodle logs report", moodle, 1_000_000, "", None),
    ):
        for count in (large // 10, large):
            write(log_of(count), path)
            ours, theirs = best_of_three(nl.read, path), baseline and best_of_three(baseline, path)
            compared = [f"{theirs:.2f} s, {against}", f"{ours / theirs:.2f}"] if theirs else ["", ""]
            rows.append([name, f"{count:,}", f"{path.stat().st_size / 1e6:.0f} MB", f"{ours:.2f} s", *compared])
            print(rows[-1], flush=True)

    gigabytes, piece = float(sys.argv[1]) if sys.argv[1:] else 5, 0
    path.write_bytes(b"")
    while path.stat().st_size < gigabytes * 1e9:
        edx(log_of(100_000, 1_700_000_000 + (piece := piece + 1) * 1_500_000), path, "ab")
    large = run(NEXTLESSON, "inspect", path, "--json")
    size = f"{path.stat().st_size / 1e9:.1f} GB ({json.loads(large.output)['rows']:,} lines)"
    summary = f"`inspect` reads a tracking log of {size} in {large.seconds:.0f} s, peaking at {large.peak_mib:.0f} MiB."
    path.unlink()
    header = ["Format", "Rows", "Size", "`nl.read`", "Baseline", "Ratio to baseline"]
    publish("benchmarks.md", readers=f"{table(header, rows)}\n\n{summary}")


if __name__ == "__main__":
    main()
