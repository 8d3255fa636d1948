"""Summary statistics of what was read."""

from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from nextlesson.data.dataset import Dataset
from nextlesson.data.staff import summary
from nextlesson.forking import require_polars_threads
from nextlesson.sources.course_findings import course_findings

MIN_LEARNERS, MIN_ITEMS = 20, 5
_LAST_ORDINAL = 365 * 86_400  # times that all lie in 1970 are numbers that give an order, and not dates


def inspect(data: Dataset) -> dict[str, Any]:
    """`rows` counts what the files hold. With `extra_events`, it equals `events` plus everything in `dropped`."""
    require_polars_threads()
    events, report = data.events, data.report
    items_each = events.group_by("learner").agg(pl.col("item").n_unique())["item"]
    items, with_several = events["item"].n_unique(), int((items_each > 1).sum())
    times = events["time"] if (events["time"] > _LAST_ORDINAL).any() else events["time"].clear()
    first, last = (_iso(time) for time in (times.min(), times.max()))
    return {
        "format": ", ".join(dict.fromkeys(file.format for file in report.files)),
        "rows": sum(file.rows for file in report.files),
        "extra_events": sum(file.extra_events for file in report.files),
        "events": len(events),
        "learners": len(items_each),
        "items": items,
        "first": first,
        "last": last,
        "dropped": dict(report.dropped),
        "level": report.level,
        "types": dict(events.group_by("type").len().sort("len", "type", descending=[True, False]).iter_rows()),
        "learners_with_several_items": with_several,
        "enough_to_personalise": with_several >= MIN_LEARNERS and items >= MIN_ITEMS,
        **course_findings(data),
        "matched": {name: {"found": found, "of": total} for name, (found, total) in report.matched.items()},
        "staff": summary(report.staff),
        "files": [asdict(file) for file in report.files],
    }


def _iso(seconds: object) -> str | None:
    if not isinstance(seconds, float):
        return None
    return (datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)).isoformat()
