"""Canvas's SIS CSV files, and the tables of Canvas Data 2."""

import polars as pl

from nextlesson.errors import InputError
from nextlesson.sources import spellings
from nextlesson.sources.columns.times import platform_times
from nextlesson.sources.formats.kinds import having, lookup
from nextlesson.sources.import_buffer import BROKEN, DELETED, INVITED, STAFF, ImportBuffer, first_reason
from nextlesson.sources.io.tables import Table
from nextlesson.sources.platform_ids import CANVAS_SHARD

SIS = "sis"  # the realm of the institution's own ids, which are unrelated to Canvas's numbers
SECTION = "SIS section "  # stands for a course until sections.csv says which
STUDENT = "StudentEnrollment"
NOT_YET_ENROLLED = ("invited", "creation_pending", "rejected")
_SIS_STATUSES = ("active", "deleted", "completed", "inactive", "invited", "deleted_last_completed")
_NOT_STUDENTS = r"^(teacher|ta|observer|designer|studentview)(enrollment)?$|instructor|assistant|grader|librarian"


def _is_sis_enrolments(table: Table) -> bool:
    """A table of training records may have the same columns, with job titles for roles, or with dates."""
    is_shaped = table.has("user_id", "status") and table.matching(["course_id", "section_id"])
    if not is_shaped or table.matching([*spellings.TIME, *spellings.COMPLETED]):
        return False
    rows = table.dump("status", "role", "base_role_type").with_columns(pl.col(pl.String).str.to_lowercase())
    has_role = rows.select(
        pl.coalesce("base_role_type", "role").str.contains(r"^(student|teacher)(enrollment)?$").any()
    ).item()
    is_sis_status = rows["status"].is_in(_SIS_STATUSES)
    return bool((has_role or table.has("role_id")) and is_sis_status.sum() >= 0.6 * is_sis_status.count())


def _sis_enrolments(table: Table, buffer: ImportBuffer) -> None:
    """Enrolments with no times. "completed" means that access has ended, not that the learner passed."""
    rows = table.dump("user_id", "course_id", "section_id", "role", "base_role_type", "status")
    if len(rows) and not table.matching(["role", "base_role_type"]):
        raise InputError(f"{table.name} has only role_id, which does not tell students from staff. Export `role` too.")
    status, course = pl.col("status").str.to_lowercase(), pl.coalesce("course_id", SECTION + pl.col("section_id"))
    role = pl.coalesce("base_role_type", "role").str.to_lowercase()
    dropped = first_reason(
        (pl.col("user_id").is_null() | course.is_null(), BROKEN),
        (role.str.contains(_NOT_STUDENTS), STAFF),
        (status.str.starts_with("deleted"), DELETED),
        (status == "invited", INVITED),
    )
    key = pl.format("sis {} {}", "user_id", course).hash()
    buffer.add(
        rows.select(learner="user_id", realm=pl.lit(SIS), course=course, type=pl.lit("enrol"), key=key, dropped=dropped)
    )


def _sis_courses(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("course_id", "short_name", "long_name", "status")
    hidden = pl.col("status").str.to_lowercase().is_in(["deleted", "completed", "unpublished"])
    code = pl.format("{} {}", "short_name", "long_name")
    url = "/courses/sis_course_id:" + pl.col("course_id")
    buffer.label("course", rows, item="course_id", title="long_name", hidden=hidden, code=code, url=url)


def _sis_sections(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("section_id", "course_id").drop_nulls()
    buffer.course_aliases = (
        dict(zip(SECTION + rows["section_id"], rows["course_id"], strict=True)) | buffer.course_aliases
    )


def _sis_cross_listings(table: Table, buffer: ImportBuffer) -> None:
    """These move a section to another course, so they win over sections.csv whichever comes first."""
    rows = table.dump("section_id", "xlist_course_id", "status").filter(pl.col("status") == "active").drop_nulls()
    buffer.course_aliases.update(zip(SECTION + rows["section_id"], rows["xlist_course_id"], strict=True))


def _enrolments(table: Table, buffer: ImportBuffer) -> None:
    buffer.platforms.add("Canvas")
    rows = table.dump("id", "user_id", "course_id", "type", "workflow_state", "created_at", "meta.action", "meta.ts")
    state, is_removal = pl.col("workflow_state"), pl.col("meta.action") == "D"
    name = "canvas enrolment " + pl.col("id")
    rows = rows.with_columns(id=name, key=name.hash() if table.has("id") else pl.lit(None, pl.UInt64))
    is_deleted = is_removal.fill_null(False) | state.is_in(["deleted", "rejected"])
    buffer.voided.append(rows.filter(is_removal)["id"])
    rows = rows.with_columns(
        learner=_local("user_id"),
        course=_local("course_id"),
        time=platform_times(rows["created_at"], table.name),
        revision=platform_times(rows["meta.ts"], table.name),
    )
    dropped = first_reason(
        (is_removal, DELETED),
        (pl.col("learner").is_null() | pl.col("course").is_null(), BROKEN),
        (pl.col("type") != STUDENT, STAFF),
        (state.is_in(NOT_YET_ENROLLED), INVITED),
    )
    buffer.add(
        rows.with_columns(dropped=dropped, type=pl.when(is_deleted).then(pl.lit("withdraw")).otherwise(pl.lit("enrol")))
    )


def _courses(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("id", "name", "course_code", "sis_source_id", "workflow_state", "meta.action").with_columns(
        id=_local("id")
    )
    hidden = (pl.col("workflow_state") != "available") | (pl.col("meta.action") == "D")
    title = pl.col("name").str.replace_many(["\\t", "\\n", "\\r", "\\\\"], [" ", " ", "", "\\"])
    code = pl.format("{} {}", "course_code", "name")
    url = "/courses/" + pl.col("id")
    buffer.label("course", rows, item="id", title=title, hidden=hidden.fill_null(False), code=code, url=url)
    buffer.course_aliases.update(rows.select("sis_source_id", "id").drop_nulls().iter_rows())


def _pseudonyms(table: Table, buffer: ImportBuffer) -> None:
    pairs = table.dump("sis_user_id", "user_id").select("sis_user_id", _local("user_id")).drop_nulls()
    buffer.learner_aliases.update(((SIS, theirs), ours) for theirs, ours in pairs.iter_rows())


def _local(column: str) -> pl.Expr:
    return (pl.col(column).cast(pl.UInt64, strict=False) % CANVAS_SHARD).cast(pl.String)


FORMATS = (
    ("Canvas Data 2 enrollments", having("user_id", "course_id", "type", "workflow_state"), _enrolments),
    ("Canvas Data 2 courses", having("id", "name", "course_code", "workflow_state"), lookup(_courses)),
    ("Canvas Data 2 pseudonyms", having("user_id", "sis_user_id", "workflow_state"), lookup(_pseudonyms)),
    ("Canvas SIS enrollments", _is_sis_enrolments, _sis_enrolments),
    ("Canvas SIS courses", having("course_id", "short_name", "long_name"), lookup(_sis_courses)),
    ("Canvas SIS sections", having("section_id", "course_id", "name", "status"), lookup(_sis_sections)),
    ("Canvas SIS cross-listings", having("xlist_course_id", "section_id"), lookup(_sis_cross_listings)),
    ("Canvas SIS users", having("user_id", "login_id", "status"), lookup(lambda table, buffer: None)),
)
