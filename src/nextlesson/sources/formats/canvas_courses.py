"""What Canvas's exports say of courses, sections and terms."""

from functools import partial

import polars as pl

from nextlesson.sources.columns.times import platform_times
from nextlesson.sources.import_buffer import ImportBuffer
from nextlesson.sources.io.tables import Table
from nextlesson.sources.platform_ids import CANVAS_SHARD

SIS = "sis"  # the realm of the institution's own ids, which are unrelated to Canvas's numbers
SECTIONS, SIS_SECTIONS, CROSS_LISTINGS = "Canvas sections", "Canvas SIS sections", "Canvas cross-listings"
_TERMS, _SIS_TERMS = "Canvas terms", "Canvas SIS terms"
_NOT_OPEN = ("deleted", "completed", "concluded", "unpublished")


def local(column: str) -> pl.Expr:
    return (number(column) % CANVAS_SHARD).cast(pl.String)


def number(column: str) -> pl.Expr:
    """A column with blanks comes back from pandas as 7.0."""
    return pl.col(column).str.strip_suffix(".0").cast(pl.UInt64, strict=False)


def report_columns(table: Table, buffer: ImportBuffer, *names: str) -> pl.DataFrame:
    """These columns of a SIS file. A provisioning report gives Canvas's number beside each SIS id, which is noted."""
    rows = table.dump(*names).with_columns(pl.col("^canvas_.*$").str.strip_suffix(".0"))
    if "canvas_user_id" in names:
        pairs = rows.select("user_id", "canvas_user_id").drop_nulls().unique()
        buffer.learner_aliases.update(((SIS, theirs), ours) for theirs, ours in pairs.iter_rows())
    if "canvas_course_id" in names:
        buffer.course_aliases.update(rows.select("course_id", "canvas_course_id").drop_nulls().unique().iter_rows())
    if any(column.count() for column in rows.select("^canvas_(user|course)_id$")):
        buffer.platforms.add("Canvas")
    return rows


def sis_courses(table: Table, buffer: ImportBuffer) -> None:
    ids = "course_id", "canvas_course_id", "term_id", "canvas_term_id"
    rows = report_columns(table, buffer, *ids, "short_name", "long_name", "status", "end_date")
    courses = rows.select(
        item=pl.coalesce("canvas_course_id", "course_id"),
        title="long_name",
        code="short_name",
        hidden=pl.col("status").str.to_lowercase().is_in(_NOT_OPEN),
        url="/courses/" + pl.coalesce("canvas_course_id", "sis_course_id:" + pl.col("course_id")),
        end=platform_times(rows["end_date"], table.name, buffer.options.timezone),
        term=pl.coalesce("canvas_term_id", "term_id"),
    )
    buffer.postpone(partial(_label, courses, _SIS_TERMS, buffer))


def sis_terms(table: Table, buffer: ImportBuffer) -> None:
    """A row with an enrolment type only changes the dates for that type."""
    rows = report_columns(table, buffer, "term_id", "canvas_term_id", "end_date", "date_override_enrollment_type")
    rows = rows.filter(pl.col("date_override_enrollment_type").fill_null("StudentEnrollment") == "StudentEnrollment")
    ends = platform_times(rows["end_date"], table.name, buffer.options.timezone).cast(pl.String)
    buffer.add_lookup(_SIS_TERMS, rows.select(term=pl.coalesce("canvas_term_id", "term_id"), end=ends))


def sis_sections(table: Table, buffer: ImportBuffer) -> None:
    rows = report_columns(table, buffer, "section_id", "course_id", "canvas_course_id")
    buffer.add_lookup(
        SIS_SECTIONS, rows.select(section="section_id", course=pl.coalesce("canvas_course_id", "course_id"))
    )


def sis_cross_listings(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("section_id", "xlist_course_id", "status").filter(pl.col("status") == "active")
    buffer.add_lookup(CROSS_LISTINGS, rows.select(section="section_id", course="xlist_course_id"))


def courses(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("id", "name", "course_code", "sis_source_id", "workflow_state", "conclude_at",
                      "enrollment_term_id", "meta.action").with_columns(id=local("id"))  # fmt: skip
    buffer.course_aliases.update(rows.select("sis_source_id", "id").drop_nulls().iter_rows())
    found = rows.select(
        item="id",
        title=pl.col("name").str.replace_many(["\\t", "\\n", "\\r", "\\\\"], [" ", " ", "", "\\"]),
        code="course_code",
        hidden=((pl.col("workflow_state") != "available") | (pl.col("meta.action") == "D")).fill_null(False),
        url="/courses/" + pl.col("id"),
        end=platform_times(rows["conclude_at"], table.name),
        term=local("enrollment_term_id"),
    )
    buffer.postpone(partial(_label, found, _TERMS, buffer))


def terms(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("id", "end_at")
    buffer.add_lookup(
        _TERMS, rows.select(term=local("id"), end=platform_times(rows["end_at"], table.name).cast(pl.String))
    )


def sections(table: Table, buffer: ImportBuffer) -> None:
    buffer.add_lookup(SECTIONS, table.dump("id", "course_id").select(section=local("id"), course=local("course_id")))


def _label(courses: pl.DataFrame, terms: str, buffer: ImportBuffer) -> None:
    """A course closes at its own end, or else at its term's. Those with the same code and name are runs of one."""
    term_end = pl.col("term").replace_strict(buffer.look_up(terms, "term", "end"), default=None, return_dtype=pl.String)
    buffer.label(
        "course",
        courses,
        **{name: name for name in ("item", "title", "hidden", "url")},
        closes=pl.col("end").cast(pl.String).fill_null(term_end),
        run_of=pl.format("{} {}", "code", "title"),
    )
