"""Any table of who took what."""

import logging

import polars as pl

from nextlesson.data.event_types import event_type
from nextlesson.sources import spellings
from nextlesson.sources.columns.roles import Columns
from nextlesson.sources.columns.times import read_times
from nextlesson.sources.import_buffer import BROKEN, STAFF, ActivityType, ImportBuffer, first_reason
from nextlesson.sources.io.tables import Table, UnrecognisedError, on_all_cores

logger = logging.getLogger(__name__)
Faults = dict[str, pl.Series]  # by column, the rows in which it cannot be read
_LEARNER_ROLES = ("student", "learner")
_STAFF_ROLES = (
    "teacher", "editingteacher", "instructor", "ta", "admin", "administrator", "staff", "observer", "designer",
)  # fmt: skip
_OUTCOMES = ("withdraw", "fail", "pass", "complete")  # where columns disagree, the first of these wins
_EARLIEST, _LATEST = 2 * 86_400, 7e9  # 1970-01-01 and before, and 2191 on, are placeholders for "no date"


def read(table: Table, buffer: ImportBuffer) -> None:
    if table.has("learner", "item", "rank", "score", "reason"):
        raise UnrecognisedError(f"{table.name} holds recommendations, not what learners took.")
    columns = Columns(table, buffer)
    learner, items, type_columns = columns.learner(), columns.items(), columns.types()
    buffer.has_levels |= len(items) > 1
    ids = [table.ids(name).alias(level) for level, name in items.items()]
    rows = pl.DataFrame([_one_spelling(table.ids(learner)).alias("learner"), *ids])
    faults = {learner: rows["learner"].is_null(), [*items.values()][-1]: ids[0].is_null() & ids[-1].is_null()}

    times = _times(columns, bool(type_columns), buffer, faults)
    ratings = _ratings(columns, faults)
    rows = rows.with_columns(
        time=pl.coalesce(times.values()) if times else None,
        rating=ratings,
        type=_type(columns, type_columns, times, ratings),
    )
    if event_id := columns.optional("id", spellings.EVENT_ID):
        given = pl.lit(table.text(event_id))
        rows = rows.with_columns(id=given, key=pl.when(given.is_not_null()).then(pl.struct(pl.all(), id=given).hash()))

    checks = [(pl.lit(is_bad), BROKEN) for is_bad in faults.values() if is_bad.any()] + _staff_checks(table)
    buffer.add_examples(place for name, is_bad in faults.items() if is_bad.any() for place in table.where(is_bad, name))
    buffer.add(rows.with_columns(dropped=first_reason(*checks)) if checks else rows)
    for level in items:
        if labels := {role: pl.lit(table.text(name)) for role, name in columns.labels(level, items).items()}:
            buffer.label(level, rows, item=pl.col(level), **labels)


def _one_spelling(learners: pl.Series) -> pl.Series:
    """E-mail addresses that differ only in letter case are one person, spelt as they first appear."""
    if not learners.head(100).str.contains("@", literal=True).any():
        return learners
    return learners.to_frame("id").select(pl.col("id").first().over(pl.col("id").str.to_lowercase())).to_series()


def _times(columns: Columns, has_types: bool, buffer: ImportBuffer, faults: Faults) -> dict[str, pl.Series]:
    times = {}
    for name, cells in columns.times(has_types).items():
        seconds = read_times(cells, columns.table.name, buffer.options)
        faults[name] = cells.is_not_null() & seconds.is_null()
        is_placeholder = ((seconds < _EARLIEST) | (seconds > _LATEST)).fill_null(False)
        times[name] = seconds.set(is_placeholder, None) if is_placeholder.any() and columns.is_date(name) else seconds
    return times


def _ratings(columns: Columns, faults: Faults) -> pl.Series | None:
    name = columns.optional("rating", spellings.RATING)
    if name is None:
        return None
    text = columns.table.measure(name).cast(pl.String).replace("NaN", None)
    ratings = text.str.replace(r"^(\d+),(\d{1,2})$", "$1.$2").cast(pl.Float32, strict=False)
    faults[name] = text.is_not_null() & ~ratings.is_finite().fill_null(False)
    return ratings


def _type(columns: Columns, names: list[str], times: dict[str, pl.Series], ratings: pl.Series | None) -> pl.Expr:
    """Each row's event type, from type and status columns, a completion date or tick, and a rating."""
    table = columns.table
    hints = [pl.lit(_stated_types(table, name)) for name in names]
    completions = [times[name].is_not_null() for name in table.matching(spellings.COMPLETED) if name in times]
    completions += [flags for name in table.matching(["completed"]) if (flags := table.flags(name)) is not None]
    hints += [pl.when(is_done).then(_named("complete")) for is_done in completions]
    outcomes = (
        [pl.when(hint == outcome).then(hint) for outcome in _OUTCOMES for hint in hints] if len(hints) > 1 else []
    )
    rated = [] if ratings is None else [pl.when(ratings.is_not_null()).then(_named("rate"))]
    return pl.coalesce(*outcomes, *hints, *rated, _named("enrol" if completions else "view"))


def _named(kind: str) -> pl.Expr:
    return pl.lit(kind, ActivityType)


def _stated_types(table: Table, column: str) -> pl.Series:
    """Null for a blank or unknown one."""
    text = table.frame[column].cast(pl.String)
    types = {
        cell: event_type(cell) for cell in on_all_cores(text, pl.first().unique()).drop_nulls().sort() if cell.strip()
    }
    if unknown := [spelling for spelling, name in types.items() if name is None]:
        shown = ", ".join(repr(spelling.strip()[:40]) for spelling in unknown[:8]) + ", ..." * (len(unknown) > 8)
        count = f"{text.is_in(unknown).sum():,}"
        logger.warning(
            "%s: %s events of an unknown type count as views, or by their dates: %s.", table.name, count, shown
        )
    return on_all_cores(text, pl.first().replace_strict(types, default=None, return_dtype=ActivityType))


def _staff_checks(table: Table) -> list[tuple[pl.Expr, str]]:
    """Only where `role` is a role on the platform: as a job title, "teacher" is a learner like any other."""
    for name in table.matching(["role"]):
        roles = table.text(name).str.to_lowercase().str.replace_all(" ", "")
        if roles.is_in(_LEARNER_ROLES).any():
            return [(pl.lit(roles).is_in(_STAFF_ROLES), STAFF)]
    return []
