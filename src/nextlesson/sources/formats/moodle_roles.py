"""Who is staff in which course, from Moodle's roles."""

import polars as pl

from nextlesson.data.staff import EVERYWHERE
from nextlesson.sources.import_buffer import ImportBuffer

ROLES, CONTEXTS, ENROLMENTS = "Moodle roles", "Moodle contexts", "Moodle enrolments"  # lookup tables
SYSTEM_CONTEXT = "1"
_AS_INSTALLED = {"1": "manager", "2": "coursecreator", "3": "editingteacher", "4": "teacher"}
_OF_THE_SITE = ("manager", "coursecreator")
_SAMPLE = 30  # of a context's role holders, to find its course by


def add_role_holders(rows: pl.DataFrame, buffer: ImportBuffer) -> None:
    """Each `learner` was given a `role` in a `course`. A manager's role in no known course counts everywhere."""
    archetype = _archetype(buffer)
    course = pl.col("course").fill_null(pl.when(archetype.is_in(_OF_THE_SITE)).then(pl.lit(EVERYWHERE)))
    buffer.add_staff(rows.filter(archetype.is_not_null()).select("learner", course))


def add_role_assignments(rows: pl.DataFrame, buffer: ImportBuffer) -> None:
    """Each `learner` has a `role` in a `context`, which only other tables tie to a course."""
    courses = buffer.look_up(CONTEXTS, "context", "course") | {SYSTEM_CONTEXT: EVERYWHERE}
    rows = rows.with_columns(
        course=pl.col("context").replace_strict(courses, default=None, return_dtype=pl.String),
        is_staff=_archetype(buffer).is_not_null(),
    )
    found = _courses_by_members(rows.filter(pl.col("course").is_null()), buffer)
    rows = rows.join(found, on="context", how="left")
    # Where the course cannot be found, someone who is a student nowhere is staff everywhere.
    elsewhere = pl.when(pl.col("is_staff").all().over("learner")).then(pl.lit(EVERYWHERE))
    add_role_holders(rows.with_columns(course=pl.coalesce("course", "found", elsewhere)), buffer)


def _archetype(buffer: ImportBuffer) -> pl.Expr:
    """Null unless the `role` is one of staff."""
    archetypes = _AS_INSTALLED | buffer.look_up(ROLES, "id", "archetype")
    of_staff = {role: name for role, name in archetypes.items() if name in _AS_INSTALLED.values()}
    return pl.col("role").replace_strict(of_staff, default=None, return_dtype=pl.String)


def _courses_by_members(roles: pl.DataFrame, buffer: ImportBuffer) -> pl.DataFrame:
    """Those who hold a role in a course's context are those who are enrolled in it. Courses that tie are all given."""
    enrolled = buffer.lookups.get(ENROLMENTS)
    if enrolled is None:
        return pl.DataFrame(schema={"context": pl.String, "found": pl.String})
    enrolled = enrolled.drop_nulls().unique().with_columns(size=pl.len().over("course").cast(pl.Int64))
    holders = roles.filter(pl.col("is_staff").any().over("context")).sort("is_staff", "learner", descending=True)
    holders = holders.unique(["context", "learner"], maintain_order=True)
    holders = holders.with_columns(holders=pl.len().over("context").cast(pl.Int64))
    sample = holders.group_by("context").head(_SAMPLE).select("context", "learner", "holders")
    shared = sample.join(enrolled, on="learner").group_by("context", "course", "holders", "size").len("shared")
    shared = shared.filter(pl.col("shared") >= 0.8 * pl.min_horizontal("holders", _SAMPLE))
    best = shared.filter(pl.col("shared") == pl.col("shared").max().over("context"))
    gap = (pl.col("size") - pl.col("holders")).abs()
    return best.filter(gap == gap.min().over("context")).select("context", found="course")
