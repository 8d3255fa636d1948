"""Dumps of Moodle's database tables, and the rules that all of Moodle's logs share."""

import polars as pl

from nextlesson.sources.columns.times import platform_times
from nextlesson.sources.formats.kinds import having, lookup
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
ENROLMENT_METHOD = "enrolment method "  # stands for a course until the `enrol` table says which
_MODULE_CONTEXT = "70"
_STAFF_ROLES = ("1", "2", "3", "4")  # as installed: manager, course creator, and the two kinds of teacher
_STATES = {"0": UNCOMPLETE, "1": "complete", "2": "pass", "3": "fail"}
_TYPES = {
    **dict.fromkeys(("course_viewed", "section_viewed", "course_module_viewed"), "view"),
    **dict.fromkeys(("chapter_viewed", "discussion_viewed", "content_page_viewed"), "view"),
    **dict.fromkeys(("attempt_started", "attempt_submitted", "assessable_submitted"), "start"),
    **dict.fromkeys(("lesson_started", "sco_launched"), "start"),
    **dict.fromkeys(("post_created", "discussion_created"), "comment"),
    **dict.fromkeys(("course_completed", "course_module_completion_updated"), "complete"),
    "user_enrolment_created": "enrol",
    "user_enrolment_deleted": "withdraw",
}
_RECORDS = ("enrol", "withdraw", "complete", "pass", "fail", UNCOMPLETE)  # valid whoever entered them
_STAFF_ACT = (
    r"event\W*course(_module)?_(created|updated|deleted)$"
    r"|report_(log|loglive|security|participation)\W*event\W*report_viewed$"
)
_OPTIONAL = {
    **dict.fromkeys(("actor", "course", "module", "module_type", "title", "origin", "dropped"), pl.String),
    **dict.fromkeys(("is_staff_act", "is_deletion", "is_impersonated"), pl.Boolean),
}


def add_moodle_rows(rows: pl.DataFrame, buffer: ImportBuffer) -> None:
    """Add rows with `learner`, `time`, `type` and any of `_OPTIONAL`. Ids are Moodle's own numbers."""
    buffer.platforms.add("Moodle")
    buffer.has_levels = True
    rows = rows.with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in _OPTIONAL.items() if name not in rows.columns
    )
    course, module, is_record = pl.col("course"), pl.col("module"), pl.col("type").is_in(_RECORDS)
    buffer.staff.update(rows.filter("is_staff_act")["actor"].unique().drop_nulls())
    rows = rows.with_columns(
        course=pl.when(course.str.starts_with(ENROLMENT_METHOD))
        .then(course)
        .when(~course.is_in([FRONT_PAGE, "0"]))
        .then("course-" + course),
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
    buffer.add(rows)
    hidden = pl.when("is_deletion").then(True)
    known = rows.filter(pl.col("dropped").is_null() | pl.col("is_deletion"))
    known = known.with_columns(title=pl.when(hidden.is_null()).then("title"))  # a deletion's context is the parent
    of_course = pl.when(module.is_null())
    buffer.label("course", known, item=course, url="path", title=of_course.then("title"), hidden=of_course.then(hidden))
    path = pl.format("/mod/{}/view.php?id={}", "module_type", module)
    buffer.label("resource", known, item="resource", url=path, title="title", course=course, hidden=hidden)


def _log(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("id", "eventname", "component", "contextlevel", "contextinstanceid", "userid", "courseid",
                      "relateduserid", "anonymous", "other", "timecreated", "origin", "realuserid")  # fmt: skip
    name = pl.col("eventname").str.extract(r"event\W*(\w+)$")
    state = pl.col("other").str.extract(r"completionstate\W+(?:i:|s:1:\W+)?(\d)").replace_strict(_STATES, default=None)
    kind = (
        pl.when(name == "course_module_completion_updated")
        .then(state)
        .fill_null(name.replace_strict(_TYPES, default=None))
    )
    times = _times(table, rows["timecreated"])
    buffer.add_examples(table.where(times.is_null(), table.columns["timecreated"]))
    add_moodle_rows(
        rows.select(
            "origin",
            actor="userid",
            learner=pl.when(kind.is_in(_RECORDS)).then(pl.coalesce("relateduserid", "userid")).otherwise("userid"),
            type=kind,
            time=times,
            course="courseid",
            module=pl.when(pl.col("contextlevel") == _MODULE_CONTEXT).then("contextinstanceid"),
            module_type=pl.col("component").str.extract(r"^mod_(\w+)"),
            key=pl.format("moodle log {} {}", "id", "timecreated").hash() if table.has("id") else None,
            is_staff_act=pl.col("eventname").str.contains(_STAFF_ACT),
            is_deletion=name.is_in(["course_deleted", "course_module_deleted"]),
            is_impersonated=pl.col("realuserid").fill_null("0") != "0",
            dropped=first_reason((pl.lit(times).is_null(), BROKEN), (pl.col("anonymous") == "1", "anonymous")),
        ),
        buffer,
    )


def _course_completions(table: Table, buffer: ImportBuffer) -> None:
    """A row is not a completion: only a time in `timecompleted` is."""
    rows = table.dump("userid", "course", "timecompleted", "timestarted", "timeenrolled")
    completed, started, enrolled = (
        pl.lit(_times(table, rows[f"time{name}"])) for name in ("completed", "started", "enrolled")
    )
    kind = first_reason((completed.is_not_null(), "complete"), (started.is_not_null(), "start")).fill_null("enrol")
    add_moodle_rows(
        rows.select("course", learner="userid", type=kind, time=pl.coalesce(completed, started, enrolled)), buffer
    )


def _module_completions(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("userid", "coursemoduleid", "completionstate", "timemodified")
    kind = pl.col("completionstate").replace_strict(_STATES, default=None)
    add_moodle_rows(
        rows.select(learner="userid", module="coursemoduleid", type=kind, time=_times(table, rows["timemodified"])),
        buffer,
    )


def _enrolments(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("userid", "enrolid", "courseid", "status", "timecreated")
    course = pl.coalesce("courseid", ENROLMENT_METHOD + pl.col("enrolid"))
    kind = pl.when(pl.col("status").fill_null("0") == "0").then(pl.lit("enrol")).otherwise(pl.lit("withdraw"))
    add_moodle_rows(
        rows.select(learner="userid", course=course, type=kind, time=_times(table, rows["timecreated"])), buffer
    )


def _enrolment_methods(table: Table, buffer: ImportBuffer) -> None:
    pairs = table.dump("id", "courseid").select(ENROLMENT_METHOD + pl.col("id"), course="course-" + pl.col("courseid"))
    buffer.course_aliases.update(pairs.drop_nulls().iter_rows())


def _courses(table: Table, buffer: ImportBuffer) -> None:
    rows, number = table.dump("id", "fullname", "visible"), pl.col("id")
    hidden = (pl.col("visible") == "0") | (number == FRONT_PAGE)
    buffer.label(
        "course", rows, item="course-" + number, title="fullname", hidden=hidden, url="/course/view.php?id=" + number
    )


def _modules(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("id", "course", "visible", "availability")
    ids = {"item": "module-" + pl.col("id"), "course": "course-" + pl.col("course")}
    buffer.label("resource", rows, **ids, hidden=pl.col("visible") == "0", availability="availability")


def _roles(table: Table, buffer: ImportBuffer) -> None:
    buffer.staff.update(
        table.dump("userid", "roleid").filter(pl.col("roleid").is_in(_STAFF_ROLES))["userid"].drop_nulls()
    )


def _times(table: Table, text: pl.Series) -> pl.Series:
    return platform_times(text.replace("0", None), table.name)  # Moodle writes 0 for an unknown time


FORMATS = (
    ("Moodle log table", having("eventname", "contextlevel", "contextinstanceid", "userid", "timecreated"), _log),
    ("Moodle course completions", having("userid", "course", "timeenrolled", "timecompleted"), _course_completions),
    ("Moodle activity completions", having("userid", "coursemoduleid", "completionstate"), _module_completions),
    ("Moodle enrolments", having("userid", "enrolid"), _enrolments),
    ("Moodle enrolment methods", having("id", "enrol", "courseid"), lookup(_enrolment_methods)),
    ("Moodle courses", having("id", "fullname", "shortname", "category"), lookup(_courses)),
    ("Moodle activities", having("id", "course", "module", "instance"), lookup(_modules)),
    ("Moodle roles", having("roleid", "contextid", "userid"), lookup(_roles)),
)
