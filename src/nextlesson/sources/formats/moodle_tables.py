"""Dumps of Moodle's database tables, other than its log."""

import polars as pl

from nextlesson.sources.formats.kinds import having, looked_up, lookup
from nextlesson.sources.formats.moodle_roles import CONTEXTS, ENROLMENTS, ROLES, add_role_assignments
from nextlesson.sources.formats.moodle_rows import (
    COURSE_CONTEXT,
    FRONT_PAGE,
    STATES,
    add_moodle_rows,
    course_id,
    place_of_role,
    times_in,
)
from nextlesson.sources.import_buffer import ImportBuffer, first_reason
from nextlesson.sources.io.tables import Table

_METHODS = "Moodle enrolment methods"  # a lookup table
_IN_SEVERAL_LANGUAGES = r"<span [^>]*multilang[^>]*>([^<]*)</span>(?:\s*<span [^>]*multilang[^>]*>[^<]*</span>)*"


def _course_completions(table: Table, buffer: ImportBuffer) -> None:
    """A row is not a completion: only a time in `timecompleted` is."""
    rows = table.dump("userid", "course", "timecompleted", "timestarted", "timeenrolled")
    completed, started, enrolled = (
        pl.lit(times_in(table, rows[f"time{name}"])) for name in ("completed", "started", "enrolled")
    )
    kind = first_reason((completed.is_not_null(), "complete"), (started.is_not_null(), "start")).fill_null("enrol")
    add_moodle_rows(
        rows.select("course", learner="userid", type=kind, time=pl.coalesce(completed, started, enrolled)), buffer
    )


def _module_completions(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("userid", "coursemoduleid", "completionstate", "timemodified")
    kind = pl.col("completionstate").replace_strict(STATES, default=None)
    add_moodle_rows(
        rows.select(learner="userid", module="coursemoduleid", type=kind, time=times_in(table, rows["timemodified"])),
        buffer,
    )


def _enrolments(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("id", "userid", "enrolid", "courseid", "enrol", "status", "modifierid", "timecreated",
                      "timemodified").rename({"courseid": "course"})  # fmt: skip
    rows = rows.with_columns(
        created=times_in(table, rows["timecreated"]), changed=times_in(table, rows["timemodified"])
    )
    buffer.postpone(lambda: _add_enrolments(rows, buffer))


def _add_enrolments(rows: pl.DataFrame, buffer: ImportBuffer) -> None:
    """A live enrolment is dated by its creation, and a suspended one by its last change."""
    methods, is_live = buffer.look_up(_METHODS, "id", "enrol"), pl.col("status").fill_null("0") == "0"
    method = pl.coalesce("enrol", pl.col("enrolid").replace_strict(methods, default=None, return_dtype=pl.String))
    name = pl.format("moodle enrolment {} {} {}", "id", "userid", "enrolid")
    rows = rows.select(
        learner="userid",
        course=looked_up(rows, "enrolid", buffer.look_up(_METHODS, "id", "courseid"), "Moodle's `enrol` table"),
        method=method,
        actor=pl.when(method != "self").then("modifierid"),  # which is only who changed it last
        type=pl.when(is_live).then(pl.lit("enrol")).otherwise(pl.lit("suspend")),
        time=pl.coalesce(pl.when(~is_live).then("changed"), "created"),
        id=name,
        key=pl.when(name.is_not_null()).then(name.hash()),
        changed="changed",
        revision="changed",
    )
    add_moodle_rows(rows, buffer)
    buffer.add_lookup(ENROLMENTS, rows.select("learner", course=course_id(pl.col("course"))))


def _enrolment_methods(table: Table, buffer: ImportBuffer) -> None:
    buffer.add_lookup(_METHODS, table.dump("id", "enrol", "courseid"))


def _courses(table: Table, buffer: ImportBuffer) -> None:
    """`originalcourseid` does not mean a rerun: any copy has it, also that of a template."""
    rows, number = table.dump("id", "fullname", "visible"), pl.col("id")
    hidden = (pl.col("visible") == "0") | (number == FRONT_PAGE)
    title = pl.col("fullname").str.replace(_IN_SEVERAL_LANGUAGES, "$1")
    buffer.label(
        "course", rows, item="course-" + number, title=title, hidden=hidden, url="/course/view.php?id=" + number
    )


def _modules(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("id", "course", "visible", "availability")
    ids = {"item": "module-" + pl.col("id"), "course": "course-" + pl.col("course")}
    buffer.label("resource", rows, **ids, hidden=pl.col("visible") == "0", availability="availability")


def _contexts(table: Table, buffer: ImportBuffer) -> None:
    rows, instance = table.dump("id", "contextlevel", "instanceid", "path"), pl.col("instanceid")
    of_courses = dict(rows.filter(contextlevel=COURSE_CONTEXT).select("id", instance).iter_rows())
    around = pl.col("path").str.extract(r"(\d+)/\d+$").replace_strict(of_courses, default=None, return_dtype=pl.String)
    course = pl.when(pl.col("contextlevel") == COURSE_CONTEXT).then(instance).otherwise(around)
    buffer.add_lookup(CONTEXTS, rows.select(context="id", course=place_of_role(course)))


def _roles(table: Table, buffer: ImportBuffer) -> None:
    buffer.add_lookup(ROLES, table.dump("id", "archetype").with_columns(pl.col("archetype").fill_null("")))


def _role_assignments(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("userid", "roleid", "contextid").select(learner="userid", role="roleid", context="contextid")
    # Twice, since it needs the enrolments, which are postponed themselves.
    buffer.postpone(lambda: buffer.postpone(lambda: add_role_assignments(rows, buffer)))


FORMATS = (
    ("Moodle course completions", having("userid", "course", "timeenrolled", "timecompleted"), _course_completions),
    ("Moodle activity completions", having("userid", "coursemoduleid", "completionstate"), _module_completions),
    ("Moodle enrolments", having("userid", "enrolid"), _enrolments),
    ("Moodle enrolment methods", having("id", "enrol", "courseid"), lookup(_enrolment_methods)),
    ("Moodle courses", having("id", "fullname", "shortname", "category"), lookup(_courses)),
    ("Moodle activities", having("id", "course", "module", "instance"), lookup(_modules)),
    ("Moodle role assignments", having("roleid", "contextid", "userid"), lookup(_role_assignments)),
    ("Moodle roles", having("id", "shortname", "archetype"), lookup(_roles)),
    ("Moodle contexts", having("id", "contextlevel", "instanceid"), lookup(_contexts)),
)
