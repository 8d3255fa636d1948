"""Canvas Live Events."""

from typing import Any

from nextlesson.sources.formats.canvas_tables import NOT_YET_ENROLLED, SIS, STUDENT
from nextlesson.sources.formats.parsed_events import ParsedEvent, add_event_list, text_at, value_at
from nextlesson.sources.import_buffer import IMPERSONATED, INVITED, STAFF, ImportBuffer
from nextlesson.sources.io.records import Records
from nextlesson.sources.platform_ids import canvas_id

_PATHS = {
    "assignment": "assignments",
    "quizzes:quiz": "quizzes",
    "discussion_topic": "discussion_topics",
    "attachment": "files",
}


def recognises(record: dict[str, Any]) -> bool:
    return value_at(record, "metadata", "event_name") is not None and "body" in record


def read(records: Records, buffer: ImportBuffer) -> None:
    buffer.platforms.add("Canvas")
    for batch in records.batches(dict[str, Any]):
        add_event_list([_event(record.get("metadata"), record.get("body"), buffer) for record in batch], buffer)


def enrolment(course: str | None, role: str | None, state: str | None) -> ParsedEvent:
    dropped = STAFF if role != STUDENT else INVITED if state in NOT_YET_ENROLLED else None
    return in_course("withdraw" if state == "deleted" else "enrol", course)._replace(dropped=dropped)


def asset_view(
    course: str | None, kind: str | None, asset: str | None, name: str | None, subtype: str | None
) -> ParsedEvent:
    """With a subtype it is a list page of the course, and no item of its own."""
    if kind == "course":
        return in_course("view", asset)._replace(course_title=name)
    if subtype or not (course and kind and asset):
        return in_course("view", course)
    url = f"/courses/{course}/{_PATHS[kind]}/{asset}" if kind in _PATHS else None
    return in_course("view", course)._replace(resource=f"{kind}-{asset}", resource_title=name, resource_url=url)


def in_course(kind: str, course: str | None) -> ParsedEvent:
    return ParsedEvent(kind, course, course_url=f"/courses/{course}")


def _event(
    metadata: object, body: object, buffer: ImportBuffer
) -> tuple[str | None, str | None, str | None, ParsedEvent]:
    name, time, actor = (text_at(metadata, key) for key in ("event_name", "event_time", "user_id"))
    learner, key = canvas_id(actor), None
    course = canvas_id(value_at(metadata, "context_id")) if value_at(metadata, "context_type") == "Course" else None
    if learner and (theirs := text_at(metadata, "user_sis_id")):
        buffer.learner_aliases[SIS, theirs] = learner
    if course and (theirs := text_at(metadata, "context_sis_source_id")):
        buffer.course_aliases[theirs] = course

    parsed = ParsedEvent()
    if name == "asset_accessed":
        kind, title, subtype = (text_at(body, key) for key in ("asset_type", "asset_name", "asset_subtype"))
        parsed = asset_view(course, kind, canvas_id(value_at(body, "asset_id")), title, subtype)
        is_staff = (text_at(body, "role") or text_at(metadata, "context_role") or STUDENT) != STUDENT
        parsed = parsed._replace(
            dropped=STAFF if is_staff else IMPERSONATED if value_at(metadata, "real_user_id") else None
        )
    elif name in ("enrollment_created", "enrollment_updated"):
        learner = canvas_id(value_at(body, "user_id"))
        parsed = enrolment(
            canvas_id(value_at(body, "course_id")), text_at(body, "type"), text_at(body, "workflow_state")
        )
        key = f"{parsed.type} {learner} {parsed.course} {canvas_id(value_at(body, 'enrollment_id'))}"
    elif name == "course_completed":
        learner, time = canvas_id(value_at(body, "user", "id")), text_at(body, "progress", "completed_at") or time
        parsed = in_course("complete", canvas_id(value_at(body, "course", "id")))._replace(
            course_title=text_at(body, "course", "name")
        )
        key = f"complete {learner} {parsed.course}"  # it can fire again
    return learner, time, key, parsed
