"""Merging the rows of all the files into one clean, ordered table of events."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from nextlesson.data.dataset import EVENT_SCHEMA
from nextlesson.data.event_types import OUTCOMES, EventType
from nextlesson.data.import_report import ImportReport
from nextlesson.sources.id_map import IdMap
from nextlesson.sources.identities import course_aliases, one_id_per_course, one_id_per_learner
from nextlesson.sources.import_buffer import ACTIVITY, STAFF, UNCOMPLETE, ActivityType, ImportBuffer
from nextlesson.sources.options import Level
from nextlesson.sources.ordering import in_time_order, oldest_file_first, with_dates_after_times, without_future_times

MIN_COURSES = 5


@dataclass(frozen=True)
class Assembled:
    events: pl.DataFrame
    labels: pl.DataFrame  # what the files say about the items, a row each
    report: ImportReport


class _Rows:
    """A frame that counts the rows that are dropped from it, by reason."""

    def __init__(self, frame: pl.DataFrame, dropped: Counter[str]) -> None:
        self.frame, self.dropped = frame, dropped

    def drop(self, is_dropped: pl.Expr, reason: str) -> None:
        flags = self.frame.select(is_dropped.fill_null(False)).to_series()
        if count := int(flags.sum()):
            self.frame, self.dropped[reason] = self.frame.filter(~flags), self.dropped[reason] + count

    def map_ids(self, column: str, ids: Mapping[str, str | None]) -> None:
        if ids:
            self.frame = self.frame.with_columns(pl.col(column).replace(ids))
            self.drop(pl.col(column).is_null(), "left out by the id map")

    def change(self, **columns: pl.Expr) -> None:
        self.frame = self.frame.with_columns(**columns)


def assemble(buffer: ImportBuffer, id_map: IdMap, parents: dict[str, str]) -> Assembled:
    """`parents` gives resources' courses, from a catalogue."""
    no_labels = pl.DataFrame(schema=dict.fromkeys(("item", "level", "course"), pl.String))
    labels = pl.concat([no_labels, *buffer.labels], how="diagonal")
    activity, home = one_id_per_learner(_take_activity(buffer), buffer)
    rows, keeps_event_ids = _Rows(activity, buffer.dropped.copy()), buffer.options.keeps_event_ids
    if buffer.has_levels:
        _fill_courses(
            rows, dict(labels.filter(level="resource").select("item", "course").drop_nulls().rows()) | parents
        )
    aliases = course_aliases(buffer, labels)
    rows.frame = one_id_per_course(rows.frame, aliases, buffer)
    rows.map_ids("learner", id_map.learners)
    if buffer.staff:
        rows.drop(pl.col("learner").is_in([id_map.learners.get(each, each) for each in buffer.staff]), STAFF)
    _drop_repeats(rows, buffer)

    level = (buffer.options.level or _choose_level(rows.frame)) if buffer.has_levels else None
    if not keeps_event_ids:
        rows.frame = undo_completions(rows.frame, pl.coalesce("resource", "course"))
    _to_level(rows, level)
    rows.change(given_item=pl.col("item"))
    rows.map_ids("item", id_map.items)

    merged = {other: id_map.items.get(course, course) for other, course in aliases.items() if other != course}
    item_ids = (merged if level != "resource" else {}) | id_map.items
    options = {
        "level": level,
        "timezone": buffer.options.timezone,
        "dates": buffer.options.dates,
        "earlier_ids": {"learners": dict.fromkeys(sorted(buffer.staff)) | id_map.learners, "items": item_ids},
        "platforms": sorted(buffer.platforms),
        "home": home,
    }
    events = rows.frame.select(*EVENT_SCHEMA, *["id", "given_item"] * keeps_event_ids)
    voided = [each for ids in buffer.voided for each in ids.drop_nulls()] if keeps_event_ids else []
    return Assembled(
        events=_for_a_store(events) if keeps_event_ids else _for_training(events, buffer.options.timezone),
        labels=_one_row_per_item(labels.filter(level=level or "course"), item_ids),
        report=ImportReport(buffer.files, dict(rows.dropped.most_common()), level, options=options, voided=voided),
    )


def _for_training(events: pl.DataFrame, timezone: str) -> pl.DataFrame:
    return with_dates_after_times(in_time_order(without_future_times(events)), timezone)


def _for_a_store(events: pl.DataFrame) -> pl.DataFrame:
    """The store recognises an event by the time that it was given, so that is kept beside the one from row order."""
    undated = events["time"].is_not_null().arg_max() or 0  # its own export begins with these, which must stay undated
    events = events.with_columns(given_time="time")
    return pl.concat([events[:undated], in_time_order(events[undated:])])


def _take_activity(buffer: ImportBuffer) -> pl.DataFrame:
    """Move the rows out of the buffer, so that memory holds them only once."""
    frame = pl.concat([pl.DataFrame(schema={"file": pl.UInt16}), *buffer.activity], how="diagonal")
    buffer.activity.clear()
    needed = ["learner", "course", "time", "type", "rating"]
    needed += ["resource"] * buffer.has_levels + ["id"] * buffer.options.keeps_event_ids
    return frame.with_columns(pl.lit(None, ACTIVITY[name]).alias(name) for name in needed if name not in frame.columns)


def _fill_courses(rows: _Rows, parents: dict[str, str]) -> None:
    if rows.frame["course"].has_nulls():
        parent = pl.col("resource").replace_strict(parents, default=None, return_dtype=pl.String)
        rows.change(course=pl.col("course").fill_null(parent))


def _one_row_per_item(labels: pl.DataFrame, item_ids: Mapping[str, str | None]) -> pl.DataFrame:
    """The last value wins, and an item's own labels win over those of the ids that were merged into it."""
    item = pl.col("item")
    labels = labels.drop("level", "code", strict=False).sort(item.replace(item_ids) == item, maintain_order=True)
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
        rows.drop(pl.col("course").is_null(), "course unknown")
    if level == "course":  # finishing one page is not finishing the course
        is_inside, is_kept = pl.col("resource").is_not_null(), pl.col("type").is_in(["like", "bookmark", "comment"])
        rows.change(
            type=pl.when(is_inside & ~is_kept).then(pl.lit("view", rows.frame["type"].dtype)).otherwise("type"),
            rating=pl.when(~is_inside).then("rating"),
        )
    rows.change(item=pl.col(level or "course"))
