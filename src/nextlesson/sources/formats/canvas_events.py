"""Canvas Live Events."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

from nextlesson.sources.formats.canvas_courses import SIS
from nextlesson.sources.formats.canvas_tables import NOT_YET_ENROLLED, STUDENT, TYPE_OF_STATE
from nextlesson.sources.formats.parsed_events import Found, ParsedEvent, add_event_list, text_at, value_at
from nextlesson.sources.import_buffer import IMPERSONATED, INVITED, LOOKUP, STAFF, ImportBuffer
from nextlesson.sources.io.records import Records
from nextlesson.sources.platform_ids import canvas_id, canvas_shard, canvas_user

# The assets that are content, and their paths. Any other, such as the roster or a tool, is a view of the course.
_PATHS = {
    "assignment": "assignments/",
    "quizzes:quiz": "quizzes/",
    "discussion_topic": "discussion_topics/",
    "attachment": "files/",
    "wiki_page": "pages/page_id:",
    "content_tag": "modules/items/",
}
_ENROLMENTS = ("enrollment_created", "enrollment_updated")


def recognises(record: dict[str, Any]) -> bool:
    return value_at(record, "metadata", "event_name") is not None and "body" in record


def read(records: Records, buffer: ImportBuffer) -> None:
    buffer.platforms.add("Canvas")
    enrolments: list[Found] = []
    shard, courses = 0, list[tuple[str | None, str | None, bool]]()
    for batch in records.batches(dict[str, Any]):
        shard = shard or _usual_shard(batch)
        found = [_event(record.get("metadata"), record.get("body"), shard, buffer) for record in batch]
        enrolments += (each for each in found if each[3].enrolment)
        add_event_list([each for each in found if not each[3].enrolment], buffer)
        courses += (_course(each["body"]) for each in batch if _is_about_a_course(each))
    add_event_list(_without_repeats(enrolments), buffer)
    table = pl.DataFrame(courses, {"item": pl.String, "title": pl.String, "hidden": pl.Boolean}, orient="row")
    buffer.label("course", table, item="item", title="title", hidden="hidden", url="/courses/" + pl.col("item"))


def enrolment(course: str | None, key: str | None, role: str | None, state: str | None, is_added: bool) -> ParsedEvent:
    """`is_added` is whether another person made it by hand. Someone who accepts an invitation has chosen."""
    dropped = INVITED if state in NOT_YET_ENROLLED else STAFF if role not in (STUDENT, None) else None
    kind = TYPE_OF_STATE.get(state or "", "assign" if is_added else "enrol")
    return in_course(kind, course)._replace(dropped=dropped, enrolment=canvas_id(key))


def asset_view(
    course: str | None, kind: str | None, asset: str | None, name: str | None, subtype: str | None
) -> ParsedEvent:
    """With a subtype it is a list page of the course, and no item of its own."""
    if kind == "course":
        return in_course("view", asset)._replace(course_title=name)
    if subtype or not (course and kind in _PATHS and asset):
        return in_course("view", course)
    url = f"/courses/{course}/{_PATHS[kind or '']}{asset}"
    return in_course("view", course)._replace(resource=f"{kind}-{asset}", resource_title=name, resource_url=url)


def in_course(kind: str, course: str | None) -> ParsedEvent:
    return ParsedEvent(kind, course, course_url=f"/courses/{course}")


def _usual_shard(batch: Sequence[dict[str, Any]]) -> int:
    """For the events that name neither their account nor their course by a global id."""
    shards = Counter(canvas_shard(value_at(each, part, "user_id")) for each in batch for part in ("metadata", "body"))
    return next((shard for shard, _ in shards.most_common() if shard), 0)


def _is_about_a_course(record: dict[str, Any]) -> bool:
    is_named = value_at(record, "metadata", "event_name") in ("course_created", "course_updated")
    return is_named and text_at(record, "body", "workflow_state") is not None


def _course(body: object) -> tuple[str | None, str | None, bool]:
    return canvas_id(value_at(body, "course_id")), text_at(body, "name"), text_at(body, "workflow_state") != "available"


def _without_repeats(enrolments: list[Found]) -> list[Found]:
    """Canvas reports every change to an enrolment, and most leave its state as it was."""
    states: dict[tuple[str | None, str | None], str | None] = {}
    found = []
    for learner, time, key, parsed in sorted(enrolments, key=lambda each: each[1] or ""):
        state = "enrol" if parsed.type == "assign" else parsed.type
        is_repeat = not parsed.dropped and states.get((learner, parsed.enrolment)) == state
        states[learner, parsed.enrolment] = None if parsed.dropped else state
        found.append((learner, time, key, parsed._replace(dropped="duplicate") if is_repeat else parsed))
    return found


def _event(metadata: object, body: object, usual_shard: int, buffer: ImportBuffer) -> Found:
    name, time = (text_at(metadata, key) for key in ("event_name", "event_time"))
    own_ids = value_at(metadata, "root_account_id"), value_at(body, "course_id"), value_at(metadata, "context_id")
    shard = next(filter(None, map(canvas_shard, own_ids)), usual_shard)
    learner = actor = canvas_user(value_at(metadata, "user_id"), shard)
    course = canvas_id(value_at(metadata, "context_id")) if value_at(metadata, "context_type") == "Course" else None
    if learner and (theirs := text_at(metadata, "user_sis_id")):
        buffer.learner_aliases[SIS, theirs] = learner
    if course and (theirs := text_at(metadata, "context_sis_source_id")):
        buffer.course_aliases[theirs] = course

    parsed, key = ParsedEvent(), None
    if name == "asset_accessed":
        kind, title, subtype = (text_at(body, key) for key in ("asset_type", "asset_name", "asset_subtype"))
        parsed = asset_view(course, kind, canvas_id(value_at(body, "asset_id")), title, subtype)
        is_staff = (text_at(body, "role") or text_at(metadata, "context_role") or STUDENT) != STUDENT
        parsed = parsed._replace(
            dropped=IMPERSONATED if value_at(metadata, "real_user_id") else STAFF if is_staff else None
        )
    elif name in _ENROLMENTS:
        learner, is_new = canvas_user(value_at(body, "user_id"), shard), name == "enrollment_created"
        # A program that enrols through the API, such as a shop, acts for the learner.
        is_added = is_new and actor not in (None, learner) and not value_at(metadata, "developer_key_id")
        number, role, state = (text_at(body, key) for key in ("enrollment_id", "type", "workflow_state"))
        parsed = enrolment(canvas_id(value_at(body, "course_id")), number, role, state, is_added)
        key = f"{parsed.type} {learner} {parsed.course} {parsed.enrolment}" + f" {time}" * (not is_new)
    elif name == "course_completed":
        learner = canvas_user(value_at(body, "user", "id"), shard)
        time = text_at(body, "progress", "completed_at") or time
        parsed = in_course("complete", canvas_id(value_at(body, "course", "id")))._replace(
            course_title=text_at(body, "course", "name")
        )
        key = f"complete {learner} {parsed.course}"  # it can fire again
    elif name in ("course_created", "course_updated"):
        parsed = ParsedEvent(dropped=LOOKUP)
    return learner, time, key, parsed
