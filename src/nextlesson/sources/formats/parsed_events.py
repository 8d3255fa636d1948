"""What one JSON event means, in the same terms for every format that sends them."""

from typing import Any, NamedTuple

import polars as pl

from nextlesson.sources.columns.times import platform_times
from nextlesson.sources.import_buffer import BROKEN, NO_LEARNER, NOISE, STAFF, ImportBuffer, first_reason


class ParsedEvent(NamedTuple):
    """An event without its learner and time, so that many events can share one parse."""

    type: str | None = None  # None for noise
    course: str | None = None
    resource: str | None = None
    rating: float | None = None
    course_title: str | None = None
    course_url: str | None = None
    resource_title: str | None = None
    resource_url: str | None = None
    dropped: str | None = None  # `STAFF` shows its actor to be staff in its course, also with no type
    enrolment: str | None = None


Found = tuple[str | None, str | None, str | None, ParsedEvent]  # with its learner, time and id

PARSED_EVENT_SCHEMA: dict[str, Any] = dict.fromkeys(ParsedEvent._fields, pl.String) | {"rating": pl.Float32}


def add_events(
    parsed_events: pl.DataFrame, row_numbers: pl.Series | None, events: pl.DataFrame, buffer: ImportBuffer
) -> None:
    """`events` has `learner`, `time` as text, and maybe `realm` and `key`. `row_numbers` index `parsed_events`."""
    buffer.has_levels = True
    has_no_item = pl.col("course").is_null() & pl.col("resource").is_null()
    is_staff = pl.col("dropped").eq_missing(STAFF)
    parsed_events = parsed_events.with_columns(
        dropped=pl.when(~is_staff)
        .then("dropped")
        .fill_null(first_reason((pl.col("type").is_null() | has_no_item, NOISE))),
        is_staff=is_staff & ~has_no_item,
    )
    kept = parsed_events.filter(pl.col("dropped").is_null())
    buffer.label("course", kept, item="course", title="course_title", url="course_url")
    buffer.label("resource", kept, item="resource", title="resource_title", url="resource_url", course="course")

    rare = ["enrolment"] * bool(parsed_events["enrolment"].count()) + ["is_staff"] * parsed_events["is_staff"].any()
    parsed_events = parsed_events.select("type", "course", "resource", "rating", "dropped", *rare)
    rows = events.hstack(parsed_events if row_numbers is None else parsed_events[row_numbers])
    if "is_staff" in rare:
        buffer.add_staff(rows.filter("is_staff"))
    text = rows.select(pl.when(pl.col("dropped").is_null()).then("time")).to_series()
    times = platform_times(text, buffer.file.name, buffer.options.timezone if buffer.file.format == "xAPI" else "UTC")
    is_unread = text.is_not_null() & times.is_null()
    buffer.add_examples(f"the time {value[:60]!r} cannot be read" for value in text.filter(is_unread).head(3))
    faults = first_reason((pl.col("learner").is_null(), NO_LEARNER), (pl.lit(is_unread), BROKEN))
    buffer.add(rows.with_columns(pl.col("dropped").fill_null(faults), time=times))


def add_event_list(found: list[Found], buffer: ImportBuffer) -> None:
    events = pl.DataFrame(
        [each[:3] for each in found], schema=dict.fromkeys(("learner", "time", "id"), pl.String), orient="row"
    )
    keyed = events.with_columns(key=pl.when(pl.col("id").is_not_null()).then(pl.col("id").hash()))
    add_events(pl.DataFrame([each[3] for each in found], schema=PARSED_EVENT_SCHEMA, orient="row"), None, keyed, buffer)


def value_at(value: object, *path: str) -> Any:
    """The value at a path through nested objects, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *path: str) -> str | None:
    found = value_at(value, *path)
    return str(found) if isinstance(found, str | int) and found != "" else None
