"""The buffer in which format readers collect rows, before the files are merged."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from nextlesson.data.event_types import EVENT_TYPES
from nextlesson.data.import_report import FileReport
from nextlesson.errors import InputError, Option
from nextlesson.sources import limits
from nextlesson.sources.options import Level, Options

# Why a row is dropped.
BROKEN = "broken row"
NOISE = "not a learning event"
STAFF = "staff"
NO_LEARNER = "guest or system"
IMPERSONATED = "logged in as someone else"
LOOKUP = "lookup table"
DELETED = "deleted"
INVITED = "invited, not yet enrolled"

UNCOMPLETE = "uncomplete"  # undoes an earlier completion
_AT = EVENT_TYPES.index("assign")  # databases store a type as its position here, and the later types are newer
ActivityType = pl.Enum([*EVENT_TYPES[:_AT], UNCOMPLETE, *EVENT_TYPES[_AT:]])
ACTIVITY: Mapping[str, Any] = {
    "learner": pl.String,
    "realm": pl.String,  # where ids from different places could clash: the site or system that issued this one
    "course": pl.String,
    "resource": pl.String,  # null for an event on the course itself
    "time": pl.Float64,
    "type": ActivityType,
    "rating": pl.Float32,
    "id": pl.String,  # the sender's id for the event; kept only with `keeps_event_ids`
    "key": pl.UInt64,  # rows with the same key are one event
    "revision": pl.Float64,  # and of those, the highest revision counts
}


def first_reason(*checks: tuple[pl.Expr, str]) -> pl.Expr:
    """For each row, the reason of the first check that is true."""
    return pl.coalesce(pl.when(check).then(pl.lit(reason)) for check, reason in checks)


class ImportBuffer:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.files: list[FileReport] = []
        self.dropped: Counter[str] = Counter()
        self.activity: list[pl.DataFrame] = []
        self.labels: list[pl.DataFrame] = []
        self.learner_aliases: dict[tuple[str, str], str] = {}  # by realm and id
        self.course_aliases: dict[str, str] = {}
        self.staff: set[str] = set()
        self.voided: list[pl.Series] = []  # ids, whose hashes are keys
        self.platforms: set[str] = set()
        self.has_levels = False  # whether any file tells courses from resources

    @property
    def file(self) -> FileReport:
        return self.files[-1]

    def add(self, rows: pl.DataFrame) -> None:
        """Add rows with any of `ACTIVITY`'s columns. Those with a reason in `dropped` are only counted."""
        self.file.rows += len(rows)
        if "dropped" in rows.columns and rows["dropped"].count():
            reasons = dict(rows["dropped"].drop_nulls().value_counts().iter_rows())
            self.dropped.update(reasons)
            self.file.broken += reasons.get(BROKEN, 0)
            rows = rows.filter(pl.col("dropped").is_null())
        names = [name for name in ACTIVITY if name in rows.columns and (name != "id" or self.options.keeps_event_ids)]
        kept = (pl.col(name).cast(ACTIVITY[name]) for name in names)
        self.activity.append(rows.select(*kept, file=pl.lit(len(self.files), pl.UInt16)))

    def drop(self, count: int, reason: str, examples: Iterable[str] = ()) -> None:
        """Count rows that a reader dropped without passing them to `add`."""
        self.file.rows += count
        self.file.broken += count * (reason == BROKEN)
        self.dropped += Counter({reason: count})
        self.add_examples(examples)

    def add_examples(self, examples: Iterable[str]) -> None:
        self.file.examples = [*self.file.examples, *filter(None, examples)][:3]

    def label(self, level: Level, rows: pl.DataFrame, **columns: Any) -> None:
        """What a file says about items: `item`, and any of the catalogue's columns.

        A `url` may be a path from the site's root. `course` is a resource's course, and courses that share a `code`
        are runs of one course.
        """
        labels = rows.select(**columns).drop_nulls("item").unique(maintain_order=True, keep="last")
        self.labels.append(labels.cast(pl.String).with_columns(level=pl.lit(level)))

    def close_file(self) -> None:
        file = self.file
        is_many = (
            file.broken > max(limits.FEW_BROKEN_ROWS, limits.FEW_BROKEN_SHARE * file.rows)
            or 3 * file.broken > file.rows
        )
        if is_many:
            shown = "; ".join(file.examples) or "they lack a learner, an item or a readable time"
            problem = f"{file.name}, {shown}. {file.broken:,} of its {file.rows:,} rows are broken"
            raise InputError(problem, ": mend them, or choose other columns with ", Option("column"), ".")
