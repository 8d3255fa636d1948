"""Any table of who took what. `sources/columns` works out what its columns hold, and this turns rows into events."""

import logging

import msgspec
import polars as pl

from nextlesson.data.event_types import EVENT_TYPES
from nextlesson.data.import_report import FileReport
from nextlesson.errors import Option
from nextlesson.sources.columns import item_columns
from nextlesson.sources.columns.column import Column
from nextlesson.sources.columns.headerless import with_first_row_restored
from nextlesson.sources.columns.layout import Layout, Unclear, Unused
from nextlesson.sources.columns.meanings import MARKERS, WORST_FIRST, is_event_log
from nextlesson.sources.columns.outcomes import OutcomeReader, Outcomes
from nextlesson.sources.columns.previews import preview_of
from nextlesson.sources.columns.purposes import is_staff
from nextlesson.sources.columns.roles import layout_of
from nextlesson.sources.columns.timing import Timing
from nextlesson.sources.import_buffer import BROKEN, DELETED, STAFF, ActivityType, ImportBuffer, first_reason
from nextlesson.sources.io.tables import Table, UnrecognisedError
from nextlesson.sources.mapping import MATRIX, OTHER_MEANINGS, ColumnMapping, headers_key, read_mapping
from nextlesson.sources.options import Level, Options

logger = logging.getLogger(__name__)
NOTHING_TAKEN = "no course taken"
_TYPES = [each if each in EVENT_TYPES else OTHER_MEANINGS[each] for each in WORST_FIRST]
_MAX_REPEATS = 2  # rows for one learner and course, on average, in a table of enrolments
_OF_ENROLMENTS = ("method", "progress", *MARKERS.keys() - {"started", "deleted"})


def read(table: Table, buffer: ImportBuffer) -> None:
    if table.has("learner", "item", "rank", "score", "reason"):
        raise UnrecognisedError(f"{table.name} holds recommendations, not what learners took.")
    table, options, report = with_first_row_restored(table), buffer.options, buffer.file
    layout = layout_of(table, _mapping_for(table, options, report), options.columns)
    timing = Timing(layout, options, report)
    try:
        layout.check()
        (_read_matrix if layout.first(MATRIX) else _read_rows)(layout, timing, buffer)
    finally:  # the console also shows a table that could not be read, so that it can be corrected
        _report_columns(layout, timing, report)
        if options.previews is not None:
            options.previews.append(preview_of(layout, report))
    if report.needs_pass_mark and options.previews is None:  # the console has a field for it
        message = "%s has marks, which decide nothing without a pass mark. Give one with %s."
        logger.warning(message, table.name, Option("pass_mark"))


def _mapping_for(table: Table, options: Options, report: FileReport) -> ColumnMapping:
    report.header, report.headers_key = table.names, headers_key(table.names)
    given = options.saved_mappings.get(report.headers_key, {}) if options.mapping is None else options.mapping
    mapping = read_mapping(given)
    if mapping and options.mapping is None and options.previews is None:
        logger.warning("%s is read with the mapping that was saved for its headers.", table.name)
    if options.pass_mark is not None:
        mapping = msgspec.structs.replace(mapping, pass_mark=options.pass_mark)
    report.mapping = msgspec.to_builtins(mapping)
    return mapping


def _read_rows(layout: Layout, timing: Timing, buffer: ImportBuffer) -> None:
    table, items, resource = layout.table, layout.having("item"), layout.first("resource")
    ids = [table.ids(column.name) for column in items]
    course = ids[0] if len(ids) == 1 else pl.select(pl.concat_str(ids, separator=" ")).to_series()
    rows = pl.DataFrame({"learner": _learners(layout), "course": course})
    if resource:
        rows, buffer.has_levels = rows.with_columns(resource=table.ids(resource.name)), True
    has_no_item = rows["course"].is_null() & rows[:, -1].is_null()

    outcomes = OutcomeReader(layout, timing, buffer.options, buffer.file).of_rows()
    ratings = _ratings(layout, buffer.file)
    types = _types(outcomes, ratings)
    times = timing.of_events(types, has_types=bool(layout.first("type")))
    if types.has_nulls():
        types = types.fill_null("enrol" if _holds_enrolments(layout, rows, buffer.file) else "view")
    rows = rows.with_columns(time=times, rating=ratings, type=types)
    if event_id := layout.first("id"):
        rows = rows.with_columns(id=table.text(event_id.name))
    rows = _with_reasons(rows, layout, outcomes, buffer, {resource or items[0]: has_no_item})
    _label(layout, rows, buffer)
    assigned_at = None if outcomes.is_assigned is None else timing.of_assignments(rows["time"].cast(pl.Float64))
    if timing.order or outcomes.is_assigned is not None:
        rows = _with_assignments(_numbered(rows, timing), outcomes, assigned_at).sort("row", maintain_order=True)
    if event_id:
        event = pl.struct(pl.exclude("row", "dropped"))
        rows = rows.with_columns(key=pl.when(pl.col("id").is_not_null()).then(event.hash()))
    _add(rows, len(table.frame), buffer)


def _read_matrix(layout: Layout, timing: Timing, buffer: ImportBuffer) -> None:
    reader = OutcomeReader(layout, timing, buffer.options, buffer.file)
    of_rows, learners = reader.of_rows(), _learners(layout)
    times = timing.of_events(_types(of_rows, None), has_types=False)
    rows = pl.DataFrame({"learner": learners}).with_columns(time=pl.lit(times, pl.Float64))
    rows = _numbered(_with_reasons(rows, layout, of_rows, buffer, {}), timing)
    rows = rows if "dropped" in rows else rows.with_columns(dropped=pl.lit(None, pl.String))
    cells = []
    for column in layout.having(MATRIX):
        outcomes = reader.of_matrix(column)
        own = timing.seconds(column) if timing.has_dates(column) else None
        events = rows.with_columns(
            course=pl.lit(column.name), type=_types(outcomes, None), time=pl.coalesce(own, "time")
        )
        cells.append(_with_assignments(events, outcomes, None).filter(pl.col("type").is_not_null()))
    events = pl.concat(cells).filter(pl.col("dropped").is_null())
    idle = rows.join(events, on="row", how="anti").with_columns(pl.col("dropped").fill_null(NOTHING_TAKEN))
    _add(pl.concat([events, idle], how="diagonal").sort("row", maintain_order=True), len(rows), buffer)


def _learners(layout: Layout) -> pl.Series:
    """E-mail addresses that differ only in letter case are one person, spelt as they first appear."""
    learners = layout.table.ids(layout.having("learner")[0].name)
    if not learners.head(100).str.contains("@", literal=True).any():
        return learners
    return learners.to_frame("id").select(pl.col("id").first().over(pl.col("id").str.to_lowercase())).to_series()


def _holds_enrolments(layout: Layout, pairs: pl.DataFrame, report: FileReport) -> bool:
    """As opposed to a log, whose rows are views unless they say otherwise."""
    item = layout.having("item")[0]
    if any(is_event_log(column) and column.header.is_just("type", "event", "name") for column in layout.having("type")):
        return False
    if layout.having(*_OF_ENROLMENTS):
        return True
    names = [column.header for column in layout.columns if column is not layout.first("learner")]
    names += [layout.file_name] * (item.name != "item")
    has_grades = (layout.first("grade") or report.needs_pass_mark) and not layout.first("resource")
    if has_grades and item_columns.is_course(item):
        return True  # however many marks a learner has in a course, they took it
    hints = (
        layout.having("term", "role"),
        any(column.header.has("date") for column in layout.having("started")),
        has_grades,
        any(name.has("enrolled", "completed", "withdrawn", "term") and not name.has("plural") for name in names),
    )
    return any(hints) and len(pairs) <= _MAX_REPEATS * pairs.n_unique()


def _types(outcomes: Outcomes, ratings: pl.Series | None) -> pl.Series:
    types = pl.Series(_TYPES, dtype=ActivityType).gather(outcomes.meanings.to_physical())
    if outcomes.is_assigned is not None:
        types = types.set(types.eq_missing("assign") & ~outcomes.is_assigned, "enrol")
    return types if ratings is None else types.set(types.is_null() & ratings.is_not_null(), "rate")


def _ratings(layout: Layout, report: FileReport) -> pl.Series | None:
    if (column := layout.first("rating")) is None:
        return None
    ratings = column.numbers.cast(pl.Float32)
    is_bad = column.text.is_not_null() & ~ratings.is_finite().fill_null(False)
    report.count_bad_cells(column.name, int(is_bad.sum()), layout.table.where(is_bad, column.name))
    return ratings.set(is_bad, None)


def _with_reasons(
    rows: pl.DataFrame, layout: Layout, outcomes: Outcomes, buffer: ImportBuffer, blanks: dict[Column, pl.Series]
) -> pl.DataFrame:
    """Say why a row is dropped. `blanks` are the rows that lack an item."""
    blanks = {layout.having("learner")[0]: rows["learner"].is_null(), **blanks}
    checks = [(is_blank, BROKEN) for is_blank in blanks.values()]
    for column, is_blank in blanks.items():
        buffer.add_examples(layout.table.where(is_blank, column.name) if is_blank.any() else ())
    if role := layout.first("role"):
        checks.append((role.text.is_in([cell for cell in role.distinct if is_staff(cell)]), STAFF))
    checks.append((outcomes.meanings == "deleted", DELETED))
    found = [(pl.lit(is_dropped), reason) for is_dropped, reason in checks if is_dropped.any()]
    return rows.with_columns(dropped=first_reason(*found)) if found else rows


def _numbered(rows: pl.DataFrame, timing: Timing) -> pl.DataFrame:
    """`row` is each row's place once terms and the like have put them in order."""
    if not timing.order:
        return rows.with_row_index("row")
    keys = [key.alias(str(at)) for at, key in enumerate(timing.order)]
    return rows.with_columns(row=pl.arg_sort_by(keys, nulls_last=True, maintain_order=True).arg_sort())


def _with_assignments(rows: pl.DataFrame, outcomes: Outcomes, times: pl.Series | None) -> pl.DataFrame:
    """An assigned row gives `assign`, and after it any later status that it has."""
    if outcomes.is_assigned is None:
        return rows
    is_assigned = outcomes.is_assigned & (rows["dropped"].is_null() if "dropped" in rows else True)
    assignments = rows.with_columns(type=pl.lit("assign", ActivityType), time=pl.coalesce(times, "time"))
    says_no_more = outcomes.meanings.is_in(["assign", "not started", "chosen", "nothing"]).fill_null(True)
    if "rating" in rows:
        says_no_more &= rows["rating"].is_null()
        assignments = assignments.with_columns(rating=None)
        rows = rows.with_columns(type=rows["type"].set(rows["type"].eq_missing("assign") & ~says_no_more, "rate"))
    both = [assignments.filter(is_assigned), rows.filter(~(is_assigned & says_no_more))]
    return pl.concat(both, how="vertical_relaxed")


def _add(events: pl.DataFrame, rows: int, buffer: ImportBuffer) -> None:
    buffer.add(events)
    buffer.file.extra_events = len(events) - rows
    buffer.file.rows -= buffer.file.extra_events


def _label(layout: Layout, rows: pl.DataFrame, buffer: ImportBuffer) -> None:
    roles: dict[Level, dict[str, str]] = {"course": {"title": "title"}, "resource": {"title": "resource_title"}}
    roles["resource" if layout.first("resource") else "course"]["url"] = "url"
    for level, wanted in roles.items():
        columns = {label: column for label, role in wanted.items() if (column := layout.first(role))}
        if columns and level in rows:
            labels = {label: pl.lit(layout.table.text(column.name)) for label, column in columns.items()}
            buffer.label(level, rows, item=pl.col(level), **labels)


def _report_columns(layout: Layout, timing: Timing, report: FileReport) -> None:
    for column in layout.columns:
        purpose = layout.purposes[column]
        if isinstance(purpose, Unused | Unclear):
            report.unused_columns[column.name] = purpose.why
            report.statuses.pop(column.name, None)
    names = {"item": "course"} if layout.first("resource") else {}
    for role in dict.fromkeys(purpose for purpose in layout.purposes.values() if isinstance(purpose, str)):
        if role != "recorded":
            report.columns[names.get(role, role)] = ", ".join(column.name for column in layout.having(role))
    if times := dict.fromkeys([*timing.sources, *layout.having("time", "recorded")]):
        report.columns["time"] = ", ".join(column.name for column in times)
