"""The rules that all of Moodle's logs and tables share."""

import polars as pl

from nextlesson.data.staff import EVERYWHERE, UNKNOWN_COURSE
from nextlesson.sources.columns.times import platform_times
from nextlesson.sources.formats.moodle_enrolments import enrolment_key, is_assigned
from nextlesson.sources.import_buffer import (
    BROKEN,
    IMPERSONATED,
    NO_LEARNER,
    NOISE,
    UNCOMPLETE,
    ImportBuffer,
    first_reason,
)
from nextlesson.sources.io.tables import Table

FRONT_PAGE = "1"
NOBODY = ("0", "1", "-1")  # not logged in, the guest, and the system
_SITE_CONTEXTS, COURSE_CONTEXT, MODULE_CONTEXT = ("10", "40"), "50", "70"  # the site's are the system and a category
STATES = {"0": UNCOMPLETE, "1": "complete", "2": "pass", "3": "fail"}
RECORDS = ("enrol", "suspend", "withdraw", "complete", "pass", "fail", UNCOMPLETE)  # valid whoever entered them
_OPTIONAL = {
    **dict.fromkeys(("actor", "course", "module", "module_type", "title", "origin", "method", "dropped"), pl.String),
    **dict.fromkeys(("is_staff_act", "is_site_act", "is_deletion", "is_impersonated"), pl.Boolean),
}


def course_id(number: pl.Expr) -> pl.Expr:
    """Null for the site and its front page."""
    return pl.when(~number.is_in([FRONT_PAGE, "0"])).then("course-" + number)


def place_of_role(course: pl.Expr) -> pl.Expr:
    """Where a role holds that was given in a context with this `contextlevel`."""
    level = pl.col("contextlevel")
    in_course = pl.when(level.is_in([COURSE_CONTEXT, MODULE_CONTEXT])).then(course_id(course))
    return pl.when(level.is_in(_SITE_CONTEXTS)).then(pl.lit(EVERYWHERE)).otherwise(in_course).fill_null(UNKNOWN_COURSE)


def times_in(table: Table, text: pl.Series) -> pl.Series:
    return platform_times(text.replace("0", None), table.name)  # Moodle writes 0 for an unknown time


def add_moodle_rows(rows: pl.DataFrame, buffer: ImportBuffer) -> None:
    """Add rows with `learner`, `time`, `type` and any of `_OPTIONAL`. Ids are Moodle's own numbers."""
    buffer.platforms.add("Moodle")
    buffer.has_levels = True
    rows = rows.with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in _OPTIONAL.items() if name not in rows.columns
    )
    course, module, is_record = pl.col("course"), pl.col("module"), pl.col("type").is_in(RECORDS)
    _add_staff(rows, buffer)
    rows = rows.with_columns(
        course=course_id(course),
        resource="module-" + module,
        path=pl.format("/course/view.php?id={}", course),
        dropped=pl.col("dropped").fill_null(
            first_reason(
                (pl.col("learner").is_in(NOBODY), NO_LEARNER),
                (
                    pl.col("type").is_null() | (module.is_null() & course.is_in([FRONT_PAGE, "0"]).fill_null(True)),
                    NOISE,
                ),
                (pl.col("learner").is_null(), BROKEN),
                (pl.col("origin").is_in(["cli", "restore"]) & ~is_record, NO_LEARNER),
                (pl.col("is_impersonated"), IMPERSONATED),
            )
        ),
    )
    buffer.add(_with_enrolments(rows))
    hidden = pl.when("is_deletion").then(True)
    known = rows.filter(pl.col("dropped").is_null() | pl.col("is_deletion"))
    known = known.with_columns(title=pl.when(hidden.is_null()).then("title"))  # a deletion's context is the parent
    of_course = pl.when(module.is_null())
    buffer.label("course", known, item=course, url="path", title=of_course.then("title"), hidden=of_course.then(hidden))
    path = pl.format("/mod/{}/view.php?id={}", "module_type", module)
    buffer.label("resource", known, item="resource", url=path, title="title", course=course, hidden=hidden)


def _is_by_another() -> pl.Expr:
    return (pl.col("actor") != pl.col("learner")) & ~pl.col("actor").is_in(NOBODY)


def _with_enrolments(rows: pl.DataFrame) -> pl.DataFrame:
    method, kind = pl.col("method"), pl.col("type")
    is_given = (kind == "enrol") & is_assigned(method, _is_by_another())
    rows = rows.with_columns(type=pl.when(is_given).then(pl.lit("assign")).otherwise(kind))
    if not len(at := rows["method"].is_not_null().arg_true()):
        return rows
    named = rows[at].with_columns(at=at).sort(kind == "suspend", "time", maintain_order=True)
    keys = named.select(enrolment_key(method, kind)).to_series()
    return rows.with_columns(enrolment=rows["method"].clone().scatter(named["at"], keys))


def _add_staff(rows: pl.DataFrame, buffer: ImportBuffer) -> None:
    """Those who did what only staff may. An act on the site itself, or on its front page, counts everywhere."""
    enrols_by_hand = (pl.col("method") == "manual") & _is_by_another()
    acts = rows.filter(pl.col("is_staff_act") | pl.col("is_site_act") | enrols_by_hand, ~pl.col("actor").is_in(NOBODY))
    is_of_site = pl.col("is_site_act") | (pl.col("course").is_in([FRONT_PAGE, "0"]) & pl.col("module").is_null())
    course = pl.when(is_of_site).then(pl.lit(EVERYWHERE)).otherwise(course_id(pl.col("course")))
    buffer.add_staff(acts.select(learner="actor", course=course, resource="module-" + pl.col("module")))
