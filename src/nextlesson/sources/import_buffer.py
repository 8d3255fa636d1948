"""The buffer in which format readers collect rows, before the files are merged."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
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
STILL_ENROLLED = "enrolled in another way"
NO_COURSE = "course unknown"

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
    "enrolment": pl.String,  # which of the learner's enrolments in the course it begins or ends
    "id": pl.String,  # the sender's id for the event; kept only with `keeps_event_ids`
    "key": pl.UInt64,  # rows with the same key are one event
    "revision": pl.Float64,  # and of those, the highest revision counts
    "changed": pl.Float64,  # for a row of a table of enrolments, when its state was last set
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
        self.staff: list[pl.DataFrame] = []
        self.lookups: dict[str, pl.DataFrame] = {}  # the tables that explain others, by name
        self.voided: list[pl.Series] = []  # ids, whose hashes are keys
        self.platforms: set[str] = set()
        self.has_levels = False  # whether any file tells courses from resources
        self._postponed: list[tuple[int, Callable[[], None]]] = []
        self._resumed = 0  # the number of the file whose postponed work is being done

    @property
    def file(self) -> FileReport:
        return self.files[self._resumed - 1]

    def add(self, rows: pl.DataFrame) -> None:
        """Add rows with any of `ACTIVITY`'s columns. Those with a reason in `dropped` are only counted."""
        self.file.rows += len(rows)
        if "dropped" in rows.columns and rows["dropped"].count():
            rows = self._with_staff_noted(rows)
            reasons = dict(rows["dropped"].drop_nulls().value_counts().iter_rows())
            self.dropped.update(reasons)
            self.file.broken += reasons.get(BROKEN, 0)
            rows = rows.filter(pl.col("dropped").is_null())
        names = [name for name in ACTIVITY if name in rows.columns and (name != "id" or self.options.keeps_event_ids)]
        kept = (pl.col(name).cast(ACTIVITY[name]) for name in names)
        self.activity.append(rows.select(*kept, file=pl.lit(self._resumed or len(self.files), pl.UInt16)))

    def add_staff(self, rows: pl.DataFrame) -> None:
        """Each `learner` is staff in the `course`, which may be `EVERYWHERE`, or in that of the `resource`."""
        names = [name for name in ("learner", "realm", "course", "resource") if name in rows.columns]
        if len(rows := rows.select(names).cast(pl.String).drop_nulls("learner").unique()):
            self.staff.append(rows)

    def _with_staff_noted(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Staff's rows stay for now, since an administrator may overrule their role.

        Someone whom the same table also lists as a learner in that course loses only their rows as staff.
        """
        is_staff = pl.col("dropped").cast(pl.String) == STAFF
        if "course" not in rows.columns or not rows.select(is_staff.any()).item():
            return rows
        is_only_staff = is_staff & pl.col("dropped").is_not_null().all().over("learner", "course")
        self.add_staff(rows.filter(is_only_staff))
        return rows.with_columns(dropped=pl.when(~is_only_staff).then("dropped"))

    def add_lookup(self, name: str, rows: pl.DataFrame) -> None:
        """A table may come in several files."""
        self.lookups[name] = pl.concat([self.lookups.get(name, rows.clear()), rows])

    def look_up(self, name: str, key: str, value: str) -> dict[str, str]:
        """Empty if no file has that table. The last row for a key wins."""
        table = self.lookups.get(name)
        return {} if table is None else dict(table.select(key, value).drop_nulls().iter_rows())

    def postpone(self, work: Callable[[], None]) -> None:
        """For the part of reading this file that needs other files' lookup tables."""
        self._postponed.append((self._resumed or len(self.files), work))

    def finish(self) -> None:
        for number, work in self._postponed:
            self._resumed = number
            work()
            self.close_file()
        self._postponed, self._resumed = [], 0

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

        A `url` may be a path from the site's root. `course` is a resource's course.
        """
        labels = rows.select(**columns).drop_nulls("item").unique(maintain_order=True, keep="last")
        self.labels.append(labels.cast(pl.String).with_columns(level=pl.lit(level)))

    def guess_courses(self, rows: pl.DataFrame, resource: pl.Expr, course: pl.Expr) -> None:
        """Any label or catalogue that gives a resource's course beats a guess."""
        self.label("resource", rows, item=resource, course=course)
        self.labels.insert(0, self.labels.pop())

    def close_file(self) -> None:
        file = self.file
        if limits.is_many_broken(file.broken, file.rows):
            shown = "; ".join(file.examples) or "they lack a learner, an item or a readable time"
            problem = f"{file.name}, {shown}. {file.broken:,} of its {file.rows:,} rows are broken"
            raise InputError(problem, ": mend them, or choose other columns with ", Option("column"), ".")
