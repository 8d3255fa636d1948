"""Caliper 1.1 and 1.2, in envelopes or bare, with Canvas's flavour."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from nextlesson.sources.formats import canvas_events
from nextlesson.sources.formats.parsed_events import ParsedEvent, add_event_list, text_at, value_at
from nextlesson.sources.import_buffer import BROKEN, STAFF, ImportBuffer
from nextlesson.sources.io.records import Records
from nextlesson.sources.platform_ids import canvas_id

Entity = dict[str, Any]
_CANVAS = "com.instructure.canvas"
_TYPES = {
    **dict.fromkeys(("NavigatedTo", "Viewed", "Used", "Launched", "Downloaded", "Retrieved"), "view"),
    **dict.fromkeys(("Started", "Restarted"), "start"),
    **dict.fromkeys(("Ended", "Submitted", "Completed", "Graded"), "complete"),
    **dict.fromkeys(("Posted", "Commented"), "comment"),
    "Bookmarked": "like",
    "Liked": "like",
    "Ranked": "rate",
}
_GROUPS = ("CourseSection", "CourseOffering")
_PARTS = ("AssessmentItem", "Message", "Thread", "Frame", "MediaLocation")  # these count towards what they are part of


def recognises(record: dict[str, Any]) -> bool:
    return (
        "caliper" in str(record.get("dataVersion") or record.get("@context"))
        or {"actor", "action", "eventTime"} <= record.keys()
    )


def read(records: Records, buffer: ImportBuffer) -> None:
    for batch in records.batches(dict[str, Any]):
        read_envelopes(batch, buffer)


def read_envelopes(batch: Sequence[Entity], buffer: ImportBuffer) -> None:
    add_event_list([event for record in batch for event in _events(record, buffer)], buffer)


def _events(record: Entity, buffer: ImportBuffer) -> Iterator[tuple[str | None, str | None, str | None, ParsedEvent]]:
    data = record.get("data", [record])
    entries = [entry for entry in data if isinstance(entry, dict)] if isinstance(data, list) else [{"action": None}]
    described = {iri: entry for entry in entries if "action" not in entry and (iri := text_at(entry, "id"))}

    def entity(value: object) -> Entity:
        """Any entity may be a bare IRI, which may be described elsewhere in the envelope."""
        found = value if isinstance(value, dict) else {"id": value}
        return described.get(text_at(found, "id") or "", {}) | found

    for entry in entries:
        if "action" not in entry:
            yield None, None, None, ParsedEvent(dropped="entity description")
        elif not (text_at(entry, "action") and entry.get("actor") and entry.get("object")):
            buffer.add_examples(["an event lacks its actor, action or object"])
            yield None, None, None, ParsedEvent(dropped=BROKEN)
        else:
            event = {name: entity(entry.get(name)) for name in ("actor", "object", "group", "membership", "generated")}
            if entry["action"] == "Graded":  # the actor is the grader, and the object is the learner's attempt
                event |= {
                    "actor": entity(event["object"].get("assignee")),
                    "object": entity(event["object"].get("assignable")),
                    "membership": {},
                }
            is_canvas = (text_at(event["group"], "id") or text_at(event["object"], "id") or "").startswith(
                "urn:instructure:"
            )
            learner, parsed = (_canvas_event if is_canvas else _standard_event)(str(entry["action"]), event, buffer)
            roles = value_at(event["membership"], "roles")
            if isinstance(roles, list) and roles and not any(re.search(r"(^|#)Learner", str(role)) for role in roles):
                parsed = parsed if parsed.type in ("enrol", "withdraw") else parsed._replace(dropped=STAFF)
            yield learner, text_at(entry, "eventTime"), text_at(entry, "id"), parsed


def _standard_event(action: str, event: dict[str, Entity], buffer: ImportBuffer) -> tuple[str | None, ParsedEvent]:
    target, kind = event["object"], _TYPES.get(action)
    while target.get("type") in _PARTS and target.get("isPartOf"):
        target = target["isPartOf"] if isinstance(target["isPartOf"], dict) else {"id": target["isPartOf"]}
        kind = "start" if kind == "complete" else kind
    if target.get("type") == "Person":
        return None, ParsedEvent()
    if action == "Graded" and value_at(event["generated"], "scoreGiven") == 0:
        kind = "fail"
    group = target if target.get("type") in _GROUPS else event["group"]
    course = text_at(group, "id")
    offering = text_at(group, "subOrganizationOf", "id") or text_at(group, "subOrganizationOf")
    if course and offering and group.get("type") == "CourseSection":
        buffer.course_aliases[course] = offering
    resource = None if target is group or target.get("type") == "SoftwareApplication" else text_at(target, "id")
    selections = value_at(event["generated"], "selections")
    selected = str(selections[0]) if kind == "rate" and isinstance(selections, list) and selections else ""
    parsed = ParsedEvent(
        type=kind,
        course=course,
        resource=resource,
        rating=float(selected) if re.fullmatch(r"-?[0-9]{1,6}(\.[0-9]+)?", selected) else None,
        course_title=text_at(group, "name") or text_at(group, "courseNumber"),
        course_url=course,
        resource_title=text_at(target, "name"),
        resource_url=resource,
    )
    return _person(event["actor"]), parsed


def _canvas_event(action: str, event: dict[str, Entity], buffer: ImportBuffer) -> tuple[str | None, ParsedEvent]:
    buffer.platforms.add("Canvas")
    details, iri = value_at(event["object"], "extensions", _CANVAS), text_at(event["object"], "id") or ""
    if ":enrollment:" in iri:  # the actor is whoever made the enrolment
        course, role, state = (text_at(details, key) for key in ("course_id", "type", "workflow_state"))
        course = _number("course", course)
        return _number("user", text_at(details, "user_id")), canvas_events.enrolment(course, role, state)
    learner, course = _number("user", _person(event["actor"])), _number("course", text_at(event["group"], "id"))
    if action == "NavigatedTo":
        kind, name, subtype = (text_at(details, key) for key in ("asset_type", "asset_name", "asset_subtype"))
        return learner, canvas_events.asset_view(course, kind, canvas_id(iri.rpartition(":")[2]), name, subtype)
    # A submission or a post is work in the course, and does not complete it.
    return learner, canvas_events.in_course("view", course) if action in _TYPES else ParsedEvent()


def _person(actor: Entity) -> str | None:
    return text_at(actor, "id") if actor.get("type", "Person") == "Person" else None


def _number(kind: str, urn: str | None) -> str | None:
    found = re.search(rf":{kind}:(\d+)", urn or "")
    return found and canvas_id(found[1])
