"""Giving each person and each course one id across all the files."""

import logging
from collections.abc import Mapping

import polars as pl

from nextlesson.errors import InputError
from nextlesson.sources.formats.canvas_courses import SIS
from nextlesson.sources.formats.xapi import HASHED
from nextlesson.sources.import_buffer import ImportBuffer

logger = logging.getLogger(__name__)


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
    """Map each alias of a course, such as a section or a SIS id, to its canonical id."""
    aliases = dict(buffer.course_aliases)
    if len(buffer.files) > 1 and not buffer.has_levels and "title" in labels.columns:
        # One table may name a course that another gives by its code and name.
        named = labels.select("title", "item").drop_nulls().unique()
        aliases |= dict(
            named.filter(pl.col("title").is_unique(), ~pl.col("title").is_in(named["item"].implode())).iter_rows()
        )
    return {other: aliases.get(course, course) for other, course in aliases.items()}


def sis_numbers(learner_ids: Mapping[str, str | None]) -> dict[str, str | None]:
    """Of the ids that `sis_aliases` gave, as an institution's own tables write them."""
    return {old.removesuffix(f"@{SIS}"): new for old, new in learner_ids.items() if old.endswith(f"@{SIS}")}


def sis_aliases(buffer: ImportBuffer, learners: pl.Series, home: str | None) -> dict[str, str]:
    """From the ids that these learners have in an export with SIS ids alone, to Canvas's numbers."""
    numbers = {theirs: ours for (realm, theirs), ours in buffer.learner_aliases.items() if realm == SIS}
    if not numbers:
        return {}
    present, suffix = set(learners.unique()), "" if home == SIS else f"@{SIS}"
    return {
        theirs + suffix: ours for theirs, ours in numbers.items() if ours in present and theirs + suffix not in present
    }
