"""The course of each activity in a Logs download. Moodle's descriptions name the one or the other, but not both."""

import polars as pl

VISIT_SECONDS = 1_800
MIN_SHARE = 0.75


def courses_by_name(rows: pl.DataFrame, column: str) -> pl.Expr:
    """The course whose name a row has in this column, as shown by the rows that have both its name and its id."""
    of_courses = rows.filter(pl.col("module").is_null(), pl.col("type").is_not_null())
    pairs = of_courses.select(column, "course").drop_nulls().unique().filter(pl.col(column).is_unique())
    return pl.col(column).replace_strict(pairs[column], pairs["course"], default=None, return_dtype=pl.String)


def visited_course(rows: pl.DataFrame) -> pl.Expr:
    """For rows in time order, the course whose page the actor has just viewed. One course's log has no other."""
    if len(courses := rows["course"].drop_nulls().unique()) == 1:
        return pl.lit(courses[0])
    is_course_view = (pl.col("type") == "view") & pl.col("module").is_null() & pl.col("course").is_not_null()
    course, time = (pl.when(is_course_view).then(name).forward_fill().over("actor") for name in ("course", "time"))
    return pl.when((pl.col("time") - time).fill_null(0) <= VISIT_SECONDS).then(course)


def courses_by_visits(rows: pl.DataFrame) -> pl.DataFrame:
    """`module` and `course`, from each row's `visited` course. People reach an activity from its course's page.

    Most of those who came from a course's page must agree. One is enough only if they were in no other course.
    """
    courses = pl.col("course").drop_nulls().n_unique().over("actor")
    visits = rows.select("actor", "module", course="visited", courses=courses).drop_nulls().unique()
    votes = visits.group_by("module", "course").agg(pl.col("courses").min(), people=pl.len())
    people = pl.col("people")
    is_agreed = (people >= MIN_SHARE * people.sum().over("module")) & ((people > 1) | (pl.col("courses") <= 1))
    return votes.filter(is_agreed).select("module", "course").sort("module")
