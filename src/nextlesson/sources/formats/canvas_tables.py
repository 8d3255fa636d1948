"""Canvas's SIS CSV files and provisioning reports, and the tables of Canvas Data 2.

Neither says who chose an enrolment: one from the SIS may be the student's own choice in the registrar's system.
"""

import polars as pl

from nextlesson.errors import InputError
from nextlesson.sources import spellings
from nextlesson.sources.columns.times import platform_times
from nextlesson.sources.formats import canvas_courses
from nextlesson.sources.formats.canvas_courses import CROSS_LISTINGS, SECTIONS, SIS, SIS_SECTIONS, local, report_columns
from nextlesson.sources.formats.kinds import having, looked_up, lookup
from nextlesson.sources.import_buffer import BROKEN, DELETED, INVITED, STAFF, ImportBuffer, first_reason
from nextlesson.sources.io.tables import Table
from nextlesson.sources.platform_ids import CANVAS_SHARD

STUDENT = "StudentEnrollment"
NOT_YET_ENROLLED = ("invited", "creation_pending", "pending", "rejected")
TYPE_OF_STATE = {"deleted": "withdraw", "inactive": "suspend"}  # any other is "enrol": "completed" is not a pass
_SIS_STATUSES = ("active", "deleted", "completed", "concluded", "inactive", "deleted_last_completed", *NOT_YET_ENROLLED)
_NOT_STUDENTS = r"^(teacher|ta|observer|designer|studentview)(enrollment)?$|instructor|assistant|grader|librarian"


def _is_sis_enrolments(table: Table) -> bool:
    """A table of training records may have the same columns, with job titles for roles, or with dates."""
    is_shaped = table.has("user_id", "status") and table.matching(["course_id", "section_id"])
    if is_shaped and table.has("canvas_user_id", "role"):
        return True
    if not is_shaped or table.matching([*spellings.TIME, *spellings.COMPLETED]):
        return False
    rows = table.dump("status", "role", "base_role_type").with_columns(pl.col(pl.String).str.to_lowercase())
    has_role = rows.select(
        pl.coalesce("base_role_type", "role").str.contains(r"^(student|teacher)(enrollment)?$").any()
    ).item()
    is_sis_status = rows["status"].is_in(_SIS_STATUSES)
    return bool((has_role or table.has("role_id")) and is_sis_status.sum() >= 0.6 * is_sis_status.count())


def _sis_enrolments(table: Table, buffer: ImportBuffer) -> None:
    """Enrolments with no times."""
    numbers = "canvas_user_id", "canvas_course_id", "canvas_enrollment_id"
    rows = report_columns(
        table, buffer, *numbers, "user_id", "course_id", "section_id", "role", "base_role_type", "status"
    )
    if len(rows) and not table.matching(["role", "base_role_type"]):
        raise InputError(f"{table.name} has only role_id, which does not tell students from staff. Export `role` too.")
    buffer.postpone(lambda: _add_sis_enrolments(rows, buffer))


def _add_sis_enrolments(rows: pl.DataFrame, buffer: ImportBuffer) -> None:
    # A cross-listing moves a section to another course.
    sections = buffer.look_up(SIS_SECTIONS, "section", "course") | buffer.look_up(CROSS_LISTINGS, "section", "course")
    rows = rows.with_columns(course=pl.coalesce("canvas_course_id", "course_id"))
    status, number = pl.col("status").str.to_lowercase(), pl.col("canvas_user_id")
    rows = rows.select(
        learner=pl.coalesce(number, "user_id"),
        realm=pl.when(number.is_null()).then(pl.lit(SIS)),
        course=looked_up(rows, "section_id", sections, "Canvas's sections.csv"),
        type=status.replace_strict(TYPE_OF_STATE, default="enrol").fill_null("enrol"),
        enrolment="canvas_enrollment_id",
        dropped=first_reason(
            (pl.coalesce(number, "user_id").is_null() | pl.coalesce("course", "section_id").is_null(), BROKEN),
            (status.str.starts_with("deleted"), DELETED),
            (status.is_in(NOT_YET_ENROLLED), INVITED),
            (pl.coalesce("base_role_type", "role").str.to_lowercase().str.contains(_NOT_STUDENTS), STAFF),
        ),
    )
    key = pl.format("sis {} {} {} {}", "learner", "course", "type", pl.col("enrolment").fill_null("")).hash()
    # Row order is all the order there is, and a live row must outlast an inactive one in another section.
    buffer.add(rows.with_columns(key=key).sort(pl.col("type") != "suspend", maintain_order=True))


def _is_enrolments(table: Table) -> bool:
    return table.has("user_id", "type", "workflow_state") and bool(table.matching(["course_id", "course_section_id"]))


def _enrolments(table: Table, buffer: ImportBuffer) -> None:
    buffer.platforms.add("Canvas")
    rows = table.dump("id", "user_id", "course_id", "course_section_id", "type", "workflow_state", "created_at",
                      "updated_at", "meta.action", "meta.ts")  # fmt: skip
    name = "canvas enrolment " + pl.col("id")
    rows = rows.with_columns(
        id=name,
        key=name.hash() if table.has("id") else pl.lit(None, pl.UInt64),
        enrolment=local("id"),
        course=local("course_id"),
        section=local("course_section_id"),
        created=platform_times(rows["created_at"], table.name),
        changed=platform_times(rows["updated_at"], table.name),
        revision=platform_times(rows["meta.ts"], table.name),
    )
    buffer.postpone(lambda: _add_enrolments(rows, buffer))


def _add_enrolments(rows: pl.DataFrame, buffer: ImportBuffer) -> None:
    """A live enrolment is dated by its creation, and one that has ended by its last change."""
    state, is_removal = pl.col("workflow_state"), pl.col("meta.action") == "D"
    buffer.voided.append(rows.filter(is_removal)["id"])
    sections = buffer.look_up(SECTIONS, "section", "course")
    dropped = first_reason(
        (is_removal, DELETED),
        (local("user_id").is_null() | pl.coalesce("course", "section").is_null(), BROKEN),
        (state.is_in(NOT_YET_ENROLLED), INVITED),
        (pl.col("type") != STUDENT, STAFF),
    )
    rows = rows.with_columns(
        learner=_user(rows),
        course=looked_up(rows, "section", sections, "Canvas's `course_sections` table"),
        type=state.replace_strict(TYPE_OF_STATE, default="enrol").fill_null("enrol"),
        time=pl.coalesce(pl.when(state.is_in([*TYPE_OF_STATE])).then("changed"), "created"),
        dropped=dropped,
    )
    buffer.add(rows)


def _pseudonyms(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("sis_user_id", "user_id")
    pairs = rows.select("sis_user_id", _user(rows)).drop_nulls()
    buffer.learner_aliases.update(((SIS, theirs), ours) for theirs, ours in pairs.iter_rows())


def _user(rows: pl.DataFrame) -> pl.Expr:
    """As `platform_ids.canvas_user`. The account's own shard is the one that most users are on."""
    shard = canvas_courses.number("user_id") // CANVAS_SHARD
    home = rows.select(shard.drop_nulls().mode().min()).item() or 0
    return pl.when(shard.is_in([0, home])).then(local("user_id")).otherwise(pl.format("{}~{}", shard, local("user_id")))


def _sis_users(table: Table, buffer: ImportBuffer) -> None:
    report_columns(table, buffer, "user_id", "canvas_user_id")


def _is_sis_terms(table: Table) -> bool:
    return table.has("term_id", "name", "status", "end_date") and not table.matching(["course_id", "user_id"])


def _is_sections(table: Table) -> bool:
    """Other tables have a course, a name and a state too."""
    usual = {"id", "courseid", "name", "workflowstate", "metats", "metaaction", "createdat", "updatedat", "sissourceid"}
    has_own_column = table.matching(["default_section", "nonxlist_course_id", "accepting_enrollments"])
    return table.has("id", "course_id", "workflow_state") and bool(has_own_column or table.columns.keys() <= usual)


def _is_terms(table: Table) -> bool:
    has_own_column = table.matching(["term_code", "grading_period_group_id"]) or "enrollment_terms" in table.name
    return table.has("id", "end_at", "workflow_state") and bool(has_own_column)


FORMATS = (
    ("Canvas Data 2 enrollments", _is_enrolments, _enrolments),
    ("Canvas Data 2 courses", having("id", "name", "course_code", "workflow_state"), lookup(canvas_courses.courses)),
    ("Canvas Data 2 sections", _is_sections, lookup(canvas_courses.sections)),
    ("Canvas Data 2 terms", _is_terms, lookup(canvas_courses.terms)),
    ("Canvas Data 2 pseudonyms", having("user_id", "sis_user_id", "workflow_state"), lookup(_pseudonyms)),
    ("Canvas SIS enrollments", _is_sis_enrolments, _sis_enrolments),
    ("Canvas SIS courses", having("course_id", "short_name", "long_name"), lookup(canvas_courses.sis_courses)),
    ("Canvas SIS sections", having("section_id", "course_id", "name", "status"), lookup(canvas_courses.sis_sections)),
    ("Canvas SIS cross-listings", having("xlist_course_id", "section_id"), lookup(canvas_courses.sis_cross_listings)),
    ("Canvas SIS terms", _is_sis_terms, lookup(canvas_courses.sis_terms)),
    ("Canvas SIS users", having("user_id", "login_id", "status"), lookup(_sis_users)),
)
