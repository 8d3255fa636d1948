"""Merging the rows of all the files into one clean, ordered table of events."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from nextlesson.data import enrolments
from nextlesson.data.dataset import EVENT_SCHEMA
from nextlesson.data.event_types import OUTCOMES, EventType
from nextlesson.data.import_report import ImportReport
from nextlesson.data.staff import Staff, StaffRule
from nextlesson.plurals import counted
from nextlesson.sources.id_map import IdMap
from nextlesson.sources.identities import course_aliases, one_id_per_learner, sis_aliases
from nextlesson.sources.import_buffer import (
    ACTIVITY,
    NO_COURSE,
    STAFF,
    STILL_ENROLLED,
    UNCOMPLETE,
    ActivityType,
    ImportBuffer,
)
from nextlesson.sources.options import Level, Options
from nextlesson.sources.ordering import in_time_order, oldest_file_first, with_dates_after_times, without_future_times
from nextlesson.sources.staff import is_by_staff, overrules, shown_by, spelt_as_in, with_ids

logger = logging.getLogger(__name__)
MIN_COURSES = 5
# Beside `EVENT_SCHEMA`.
FOR_A_STORE = {
    **dict.fromkeys(("id", "given_item", "enrolment", "parent"), pl.String()),
    "is_by_staff": pl.Boolean(),
    **dict.fromkeys(("given_time", "changed"), pl.Float64()),
}
_NO_COURSE_ADVICE = (
    "The log does not show the course of the activities in %s. To place them, connect to the site with "
    "`nextlesson pull moodle`, and give its catalogue as --items."
)


@dataclass(frozen=True)
class Assembled:
    events: pl.DataFrame
    labels: pl.DataFrame  # what the files say about the items, a row each
    report: ImportReport
    staff_events: pl.DataFrame | None


class _Rows:
    """A frame that counts the rows that are dropped from it, by reason."""

    def __init__(self, frame: pl.DataFrame, dropped: Counter[str]) -> None:
        self.frame, self.dropped = frame, dropped

    def drop(self, is_dropped: pl.Expr, reason: str) -> pl.DataFrame:
        """Returns the rows that it drops."""
        flags, frame = self.frame.select(is_dropped.fill_null(False)).to_series(), self.frame
        if not (count := int(flags.sum())):
            return frame.clear()
        self.frame, self.dropped[reason] = frame.filter(~flags), self.dropped[reason] + count
        return frame.filter(flags)

    def map_ids(self, column: str, ids: Mapping[str, str | None]) -> None:
        if ids:
            self.frame = self.frame.with_columns(pl.col(column).replace(ids))
            self.drop(pl.col(column).is_null(), "left out by the id map")

    def change(self, **columns: pl.Expr) -> None:
        self.frame = self.frame.with_columns(**columns)


def assemble(buffer: ImportBuffer, id_map: IdMap, parents: dict[str, str]) -> Assembled:
    """`parents` gives resources' courses, from a catalogue."""
    buffer.finish()
    no_labels = pl.DataFrame(schema=dict.fromkeys(("item", "level", "course"), pl.String))
    labels, given = pl.concat([no_labels, *buffer.labels], how="diagonal"), buffer.options
    activity, home = one_id_per_learner(_take_activity(buffer), buffer)
    rows, aliases = _Rows(activity, buffer.dropped.copy()), course_aliases(buffer, labels)
    if buffer.has_levels:
        _fill_courses(
            rows, dict(labels.filter(level="resource").select("item", "course").drop_nulls().rows()) | parents
        )
    if aliases:
        rows.change(course=pl.col("course").replace(aliases))
    merged = {other: id_map.items.get(course, course) for other, course in aliases.items() if other != course}
    said, staff = _staff(rows, buffer, id_map, merged | id_map.items)
    numbers = sis_aliases(buffer, rows.frame["learner"], home)
    rows.map_ids("learner", learner_ids := _learner_ids(id_map, said))
    by_staff = rows.drop(pl.lit(is_by_staff(rows.frame, staff, id_map.items) if staff.people else False), STAFF)
    _drop_repeats(rows, buffer)

    level = (given.level or _choose_level(rows.frame)) if buffer.has_levels else None
    _to_items(rows, level, id_map, given)
    if rows.dropped[NO_COURSE] and "Moodle" in buffer.platforms:
        logger.warning(_NO_COURSE_ADVICE, counted(rows.dropped[NO_COURSE], "row"))
    if given.keeps_event_ids:
        events, live = _for_a_store(rows.frame), list[list[str]]()
        voided = [each for ids in buffer.voided for each in ids.drop_nulls()]
    else:
        (events, live), voided = _for_training(rows, given), []

    item_ids = (merged if level != "resource" else {}) | id_map.items
    options = {
        "level": level,
        "timezone": given.timezone,
        "dates": given.dates,
        "earlier_ids": {"learners": numbers | learner_ids, "items": item_ids},
        "earlier_staff": list(map(list, staff.in_force())),
        "earlier_enrolments": live,
        "platforms": sorted(buffer.platforms),
        "home": home,
    }
    report = ImportReport(
        buffer.files, dict(rows.dropped.most_common()), level, options=options, voided=voided, staff=said
    )
    kept = _staff_events(by_staff, level, id_map, buffer) if given.keeps_event_ids and len(by_staff) else None
    return Assembled(events, _one_row_per_item(labels.filter(level=level or "course"), item_ids), report, kept)


def _staff(
    rows: _Rows, buffer: ImportBuffer, id_map: IdMap, item_ids: Mapping[str, str | None]
) -> tuple[list[StaffRule], Staff]:
    """What this input says of staff, and all that is known of them. Takes the rows of `buffer.staff` out again."""
    options, said = buffer.options, list[StaffRule]()
    if buffer.staff:
        roles, rows.frame = rows.frame.filter(pl.col("file").is_null()), rows.frame.drop_nulls("file")
        said = shown_by(roles, rows.frame)
    overruled = overrules(options, {*options.platforms, *buffer.platforms})
    said += spelt_as_in(rows.frame, overruled, warns=not options.keeps_event_ids and not id_map.learners)
    said = with_ids(said, id_map.learners, item_ids)
    return said, Staff([*with_ids(map(StaffRule._make, options.earlier_staff), id_map.learners, item_ids), *said])


def _learner_ids(id_map: IdMap, said: Sequence[StaffRule]) -> dict[str, str | None]:
    """A model of 0.1.0 remembers its staff as ids that are left out, which an overrule lifts."""
    learners = {rule.person for rule in said if not rule.is_staff}
    return {old: new for old, new in id_map.learners.items() if new or old not in learners}


def _staff_events(frame: pl.DataFrame, level: Level | None, id_map: IdMap, buffer: ImportBuffer) -> pl.DataFrame:
    rows = _Rows(frame.with_columns(is_by_staff=True), Counter())
    _drop_repeats(rows, buffer)
    _to_items(rows, level, id_map, buffer.options)
    return _for_a_store(rows.frame)


def _to_items(rows: _Rows, level: Level | None, id_map: IdMap, options: Options) -> None:
    if not options.keeps_event_ids:
        rows.frame = undo_completions(rows.frame, pl.coalesce("resource", "course"))
    _to_level(rows, level)
    rows.change(given_item=pl.col("item"))
    if level == "resource":
        rows.change(parent=pl.col("course"))
    rows.map_ids("item", id_map.items)


def _for_training(rows: _Rows, options: Options) -> tuple[pl.DataFrame, list[list[str]]]:
    """Also returns `Options.earlier_enrolments`."""
    events = rows.frame.select(*EVENT_SCHEMA, pl.col("^enrolment$"))
    events = with_dates_after_times(in_time_order(without_future_times(events)), options.timezone)
    events, live = enrolments.settled(events, options.earlier_enrolments)
    rows.dropped += Counter({STILL_ENROLLED: len(rows.frame) - len(events)})
    return events.select(*EVENT_SCHEMA), live


def _for_a_store(rows: pl.DataFrame) -> pl.DataFrame:
    """The store recognises an event by the time that it was given, so that is kept beside the one from row order."""
    undated = rows["time"].is_not_null().arg_max() or 0  # its own export begins with these, which must stay undated
    absent = (pl.lit(None, dtype).alias(name) for name, dtype in FOR_A_STORE.items() if name not in rows.columns)
    events = rows.with_columns(absent).with_columns(given_time="time").select(*EVENT_SCHEMA, *FOR_A_STORE)
    return pl.concat([events[:undated], in_time_order(events[undated:])])


def _take_activity(buffer: ImportBuffer) -> pl.DataFrame:
    """Move the rows out of the buffer, so that memory holds them only once.

    Who is staff comes along, in rows with no file, so that those people and courses get the same ids.
    """
    frame = pl.concat([pl.DataFrame(schema={"file": pl.UInt16}), *buffer.activity, *buffer.staff], how="diagonal")
    buffer.activity.clear()
    needed = ["learner", "course", "time", "type", "rating", *["resource"] * buffer.has_levels]
    return frame.with_columns(pl.lit(None, ACTIVITY[name]).alias(name) for name in needed if name not in frame.columns)


def _fill_courses(rows: _Rows, parents: dict[str, str]) -> None:
    if rows.frame["course"].has_nulls():
        parent = pl.col("resource").replace_strict(parents, default=None, return_dtype=pl.String)
        rows.change(course=pl.col("course").fill_null(parent))


def _one_row_per_item(labels: pl.DataFrame, item_ids: Mapping[str, str | None]) -> pl.DataFrame:
    """The last value wins, and an item's own labels win over those of the ids that were merged into it."""
    item = pl.col("item")
    labels = labels.drop("level").sort(item.replace(item_ids) == item, maintain_order=True)
    labels = labels.with_columns(item.replace(item_ids)).drop_nulls("item")
    return labels.group_by("item", maintain_order=True).agg(pl.all().drop_nulls().last())


def _drop_repeats(rows: _Rows, buffer: ImportBuffer) -> None:
    if has_several_files := len(buffer.files) > 1 and rows.frame["file"].n_unique() > 1:
        rows.frame = oldest_file_first(rows.frame, buffer.files)
    if "key" in rows.frame.columns and rows.frame["key"].count():
        key = pl.col("key")
        if buffer.voided:
            rows.drop(key.is_in(pl.concat(buffer.voided).hash().implode()), "voided or deleted")
        if "revision" in rows.frame.columns:
            rows.drop(
                key.is_not_null() & (pl.col("revision") < pl.col("revision").max().over(key)), "replaced by a later row"
            )
        rows.drop(key.is_not_null() & ~key.is_first_distinct(), "duplicate")
    if has_several_files:
        # Exports overlap. Identical rows in one file are real repeats; in different files they are duplicates.
        alike = pl.struct(pl.col("^(learner|course|resource|time|type)$")).hash()
        rows.change(alike=alike)
        if "enrolment" in rows.frame.columns:  # two may begin in the same second, while a source may name neither
            rows.change(enrolment=pl.col("enrolment").fill_null(pl.col("enrolment").max().over("alike")))
            rows.change(alike=pl.struct("alike", "enrolment").hash())
        rows.change(copy=pl.int_range(pl.len(), dtype=pl.UInt32).over("alike", "file"))
        rows.drop(pl.col("time").is_not_null() & ~pl.struct("alike", "copy").is_last_distinct(), "duplicate")


def _choose_level(rows: pl.DataFrame) -> Level:
    """Course level, unless there are too few courses or too few learners take more than one."""
    with_resource, with_course = rows["resource"].count(), rows["course"].count()
    if not with_resource or not with_course:
        return "resource" if with_resource else "course"
    taken = rows.select("learner", "course").drop_nulls().select(pl.all().hash()).unique()
    takes_several = (taken["learner"].value_counts()["count"] > 1).sum() >= 0.1 * taken["learner"].n_unique()
    is_rich = taken["course"].n_unique() >= min(MIN_COURSES, rows["resource"].drop_nulls().n_unique()) and takes_several
    return "course" if is_rich or with_resource < 0.1 * len(rows) else "resource"


def undo_completions(rows: pl.DataFrame, item: pl.Expr) -> pl.DataFrame:
    """An `UNCOMPLETE`, and the outcomes before it, become views."""
    kind = pl.col("type")
    if not (rows["type"] == UNCOMPLETE).any():
        return rows.with_columns(kind.cast(EventType))
    undone_at = pl.when(kind == UNCOMPLETE).then("time").max().over("learner", item)
    is_undone = (kind == UNCOMPLETE) | (kind.is_in(OUTCOMES) & (pl.col("time") < undone_at))
    return rows.with_columns(type=pl.when(is_undone).then(pl.lit("view", ActivityType)).otherwise(kind).cast(EventType))


def _to_level(rows: _Rows, level: Level | None) -> None:
    if level == "resource":
        rows.drop(pl.col("resource").is_null(), "about a whole course")
    else:
        rows.drop(pl.col("course").is_null(), NO_COURSE)
    if level == "course":  # finishing one page is not finishing the course
        is_inside = pl.col("resource").is_not_null() & (pl.col("resource") != pl.col("course"))
        is_kept = pl.col("type").is_in(["like", "bookmark", "comment"])
        rows.drop(is_inside & pl.col("type").is_in(["assign", "dislike", "suspend"]), "about one resource")
        rows.change(
            type=pl.when(is_inside & ~is_kept).then(pl.lit("view", rows.frame["type"].dtype)).otherwise("type"),
            rating=pl.when(~is_inside).then("rating"),
        )
    rows.change(item=pl.col(level or "course"))
