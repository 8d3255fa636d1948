"""Giving each person and each course one id across all the files."""

import logging
from collections.abc import Mapping

import polars as pl

from nextlesson.errors import InputError
from nextlesson.sources.formats.canvas_tables import SECTION, SIS
from nextlesson.sources.formats.moodle_tables import ENROLMENT_METHOD
from nextlesson.sources.formats.xapi import HASHED
from nextlesson.sources.import_buffer import ImportBuffer

logger = logging.getLogger(__name__)
_NEEDS = {ENROLMENT_METHOD: "Moodle's `enrol` table", SECTION: "Canvas's sections.csv"}


def one_id_per_learner(rows: pl.DataFrame, buffer: ImportBuffer) -> tuple[pl.DataFrame, str | None]:
    """Resolve aliases, and tell apart the ids of different sites. Also returns `Options.home`."""
    home = buffer.options.home
    if "realm" not in rows.columns or not rows["realm"].count():
        return rows, home
    learner, realm = pl.col("learner"), pl.col("realm")
    if {each for each, _ in buffer.learner_aliases} & set(rows["realm"].unique()):
        known = [(*key, ours) for key, ours in buffer.learner_aliases.items()]
        aliases = pl.DataFrame(known, schema=["realm", "learner", "ours"], orient="row")
        rows = rows.join(aliases, on=["realm", "learner"], how="left", maintain_order="left")
        rows = rows.with_columns(
            learner=pl.coalesce("ours", learner), realm=pl.when(pl.col("ours").is_null()).then(realm)
        ).drop("ours")
    realms = set(rows["realm"].unique()) - {HASHED}
    # The same name at two sites is two people, and so is a SIS id that looks like one of Canvas's own numbers.
    sites, earlier = realms - {None}, set(buffer.options.platforms)
    if home is None and sites and (not earlier or earlier & buffer.platforms):
        home = "" if len(sites) > 1 or (SIS in sites and "Canvas" in buffer.platforms) else min(sites)
    if others := sorted(sites - {home}):
        logger.warning("Learners of %s get ids such as 7@%s. An id map can join them to others.", others[0], others[0])
        suffix = pl.when(~realm.is_in([HASHED, home or ""])).then("@" + realm).otherwise(pl.lit(""))
        rows = rows.with_columns(learner + suffix)
        is_moodle = pl.col("course").str.contains(r"^course-\d+$")
        if len(both := rows.filter(is_moodle)["realm"].unique().drop_nulls().sort()) > 1:
            raise InputError(f"{both[0]} and {both[1]} are two Moodle sites, whose ids clash. Read one at a time.")
    return rows, home


def course_aliases(buffer: ImportBuffer, labels: pl.DataFrame) -> dict[str, str]:
    """Map each alias of a course, such as a section or an earlier run, to its canonical id."""
    aliases = dict(buffer.course_aliases)
    if len(buffer.files) > 1 and not buffer.has_levels and "title" in labels.columns:
        # One table may name a course that another gives by its code and name.
        named = labels.select("title", "item").drop_nulls().unique()
        aliases |= dict(
            named.filter(pl.col("title").is_unique(), ~pl.col("title").is_in(named["item"].implode())).iter_rows()
        )
    if "code" in labels.columns:
        runs = (
            labels.drop_nulls("code")
            .with_columns(pl.col("item").replace(aliases))
            .sort(pl.col("hidden") != "true", maintain_order=True)
        )
        aliases |= dict(runs.select("item", current=pl.col("item").last().over("code")).iter_rows())
    for _ in range(2):  # a section of a course with a SIS id, which has a later run
        aliases = {other: aliases.get(course, course) for other, course in aliases.items()}
    return aliases


def one_id_per_course(rows: pl.DataFrame, aliases: Mapping[str, str], buffer: ImportBuffer) -> pl.DataFrame:
    rows = rows.with_columns(pl.col("course").replace(aliases)) if aliases else rows
    if any(file.format in ("Moodle enrolments", "Canvas SIS enrollments") for file in buffer.files):
        for prefix, table in _NEEDS.items():
            is_unresolved = rows["course"].str.starts_with(prefix)
            if 2 * is_unresolved.sum() > len(rows) or (
                is_unresolved.any() and not any(each.startswith(prefix) for each in aliases)
            ):
                raise InputError(
                    f"Enrolments name {rows['course'].filter(is_unresolved)[0]}, not a course. Add {table} too."
                )
            rows = rows.with_columns(course=pl.when(~is_unresolved).then("course"))
    return rows
