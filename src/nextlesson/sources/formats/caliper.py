"""Caliper 1.1 and 1.2, in envelopes or bare, with Canvas's flavour."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from nextlesson.data.enrolments import BEGINNINGS, ENDINGS
from nextlesson.sources.formats import canvas_events
from nextlesson.sources.formats.parsed_events import Found, ParsedEvent, add_event_list, text_at, value_at
from nextlesson.sources.import_buffer import BROKEN, STAFF, ImportBuffer
from nextlesson.sources.io.records import Records
from nextlesson.sources.platform_ids import canvas_id, canvas_shard, canvas_user, edx_block, edx_course, edx_run

Entity = dict[str, Any]
_CANVAS = "com.instructure.canvas"
_TYPES = {
    **dict.fromkeys(("NavigatedTo", "Viewed", "Used", "Launched", "Downloaded", "Retrieved"), "view"),
    **dict.fromkeys(("Started", "Restarted"), "start"),
    **dict.fromkeys(("Ended", "Submitted", "Completed", "Graded"), "complete"),
    **dict.fromkeys(("Posted", "Commented"), "comment"),
    "Bookmarked": "like",
    "Liked": "like",
    "Disliked": "dislike",
    "Ranked": "rate",
}
_OF_MEMBERSHIPS = {
    **dict.fromkeys(("Created", "Added", "Activated", "Modified"), "enrol"),
    **dict.fromkeys(("Deleted", "Removed"), "withdraw"),
    "Deactivated": "suspend",
}
# Open edX sends Started when a video loads by itself, and Submitted from the browser beside the server's Graded.
_OF_OPEN_EDX = {
    "Activated": "enrol",
    "Deactivated": "withdraw",
    "Resumed": "view",
    "Graded": "start",
    "Started": None,
    "Submitted": None,
}
PASS_SHARE = 0.5  # of the highest score, since Caliper has no pass mark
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


def _events(record: Entity, buffer: ImportBuffer) -> Iterator[Found]:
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
            action, target = str(entry["action"]), _with_extensions(event["object"])
            if action == "Graded":  # the actor is the grader, and the object is the learner's attempt
                event |= {
                    "actor": entity(target.get("assignee")),
                    "object": {"isPartOf": target.get("isPartOf")} | entity(target.get("assignable")),
                    "membership": {},
                }
            elif target.get("type") == "Membership" and target.get("member"):
                event |= {name: entity(target.get(name)) for name in ("member", "organization")}
            yield _found(action, event, entry, buffer)


def _found(action: str, event: dict[str, Entity], entry: Entity, buffer: ImportBuffer) -> Found:
    target = _with_extensions(event["object"])
    if (text_at(event["group"], "id") or text_at(target, "id") or "").startswith("urn:instructure:"):
        learner, parsed = _canvas_event(action, event, buffer)
    elif "member" in event:
        learner, parsed = _membership_event(action, event, buffer)
    elif run := _open_edx_run(target):
        learner, parsed = _person(event["actor"]), _open_edx_event(action, target, run, buffer)
    else:
        learner, parsed = _standard_event(action, event, buffer)
    # The event's membership is its actor's, and an enrolment may be someone else's.
    if _is_staff(event["membership"]) and "member" not in event and parsed.type not in (*BEGINNINGS, *ENDINGS):
        parsed = parsed._replace(dropped=parsed.dropped or STAFF)
    return learner, text_at(entry, "eventTime"), text_at(entry, "id"), parsed


def _is_staff(membership: Entity) -> bool:
    roles = membership.get("roles")
    return isinstance(roles, list) and bool(roles) and not any(re.search(r"(^|#)Learner", str(each)) for each in roles)


def _with_extensions(target: Entity) -> Entity:
    """Open edX puts some of the standard properties there."""
    extensions = target.get("extensions")
    return extensions | target if isinstance(extensions, dict) else target


def _open_edx_run(target: Entity) -> str | None:
    course = text_at(target, "isPartOf", "id") or text_at(target, "id") or ""
    return edx_run(course) if "-v1:" in course else None


def _open_edx_event(action: str, target: Entity, run: str, buffer: ImportBuffer) -> ParsedEvent:
    buffer.platforms.add("Open edX")
    kind = _OF_OPEN_EDX.get(action, _TYPES.get(action))
    iri, name = text_at(target, "id") or "", text_at(target, "name")
    parsed = ParsedEvent(kind, edx_course(run), course_url=None if kind == "withdraw" else f"/courses/{run}/about")
    if not target.get("isPartOf"):
        return parsed._replace(course_title=name, enrolment=run if kind in (*BEGINNINGS, *ENDINGS) else None)
    if target.get("type") in ("VideoObject", "Assessment") and (block := edx_block(iri)):
        return parsed._replace(resource=block, resource_title=name, resource_url=iri)
    return parsed._replace(type=kind and "view")


def _membership_event(action: str, event: dict[str, Entity], buffer: ImportBuffer) -> tuple[str | None, ParsedEvent]:
    member, group, kind = _person(event["member"]), event["organization"], _OF_MEMBERSHIPS.get(action)
    if group.get("type", _GROUPS[0]) not in _GROUPS:
        return member, ParsedEvent()
    if kind == "enrol" and event["object"].get("status") == "Inactive":
        kind = "suspend"
    elif action in ("Created", "Added") and _person(event["actor"]) not in (None, member):
        kind = "assign"
    course, dropped = _course_of(group, buffer), STAFF if _is_staff(event["object"]) else None
    return member, ParsedEvent(
        kind, course, course_title=text_at(group, "name"), course_url=course, dropped=dropped, enrolment=course
    )


def _course_of(group: Entity, buffer: ImportBuffer) -> str | None:
    course = text_at(group, "id")
    offering = text_at(group, "subOrganizationOf", "id") or text_at(group, "subOrganizationOf")
    if course and offering and group.get("type") == "CourseSection":
        buffer.course_aliases[course] = offering
    return course


def _is_low(score: Entity, pass_mark: float | None) -> bool:
    """A pass mark above the highest score was meant for another scale."""
    given, highest = (_as_number(score.get(name)) for name in ("scoreGiven", "maxScore"))
    if given is not None and pass_mark is not None and (highest is None or pass_mark <= highest):
        return given < pass_mark
    return given is not None and (given == 0 if highest is None else given < PASS_SHARE * highest)


def _as_number(value: object) -> float | None:
    return float(text) if re.fullmatch(r"-?[0-9]{1,9}(\.[0-9]+)?", text := str(value)) else None


def _standard_event(action: str, event: dict[str, Entity], buffer: ImportBuffer) -> tuple[str | None, ParsedEvent]:
    target, kind = event["object"], _TYPES.get(action)
    while target.get("type") in _PARTS and target.get("isPartOf"):
        target = target["isPartOf"] if isinstance(target["isPartOf"], dict) else {"id": target["isPartOf"]}
        kind = "start" if kind == "complete" else kind
    if target.get("type") == "Person":
        return None, ParsedEvent()
    if action == "Graded" and kind == "complete" and _is_low(event["generated"], buffer.options.pass_mark):
        kind = "fail"
    group = target if target.get("type") in _GROUPS else event["group"]
    course = _course_of(group, buffer)
    resource = None if target is group or target.get("type") == "SoftwareApplication" else text_at(target, "id")
    selections = value_at(event["generated"], "selections")
    selected = str(selections[0]) if kind == "rate" and isinstance(selections, list) and selections else ""
    parsed = ParsedEvent(
        type=kind,
        course=course,
        resource=resource,
        rating=_as_number(selected),
        course_title=text_at(group, "name") or text_at(group, "courseNumber"),
        course_url=course,
        resource_title=text_at(target, "name"),
        resource_url=resource,
    )
    return _person(event["actor"]), parsed


def _canvas_event(action: str, event: dict[str, Entity], buffer: ImportBuffer) -> tuple[str | None, ParsedEvent]:
    buffer.platforms.add("Canvas")
    details, iri = value_at(event["object"], "extensions", _CANVAS), text_at(event["object"], "id") or ""
    course = _number("course", text_at(details, "course_id") or text_at(event["group"], "id"))
    shard = canvas_shard(course) or canvas_shard(iri.rpartition(":")[2])
    learner, course = canvas_user(_number("user", _person(event["actor"])), shard), canvas_id(course)
    if ":enrollment:" in iri:  # the actor made the enrolment, and may be a program that acts for the learner
        member, number = canvas_user(_number("user", text_at(details, "user_id")), shard), _number("enrollment", iri)
        role, state = text_at(details, "type"), text_at(details, "workflow_state")
        return member, canvas_events.enrolment(course, number, role, state, is_added=False)
    if action == "NavigatedTo":
        kind, name, subtype = (text_at(details, key) for key in ("asset_type", "asset_name", "asset_subtype"))
        return learner, canvas_events.asset_view(course, kind, canvas_id(iri.rpartition(":")[2]), name, subtype)
    # A submission or a post is work in the course, and does not complete it.
    return learner, canvas_events.in_course("view", course) if action in _TYPES else ParsedEvent()


def _person(actor: Entity) -> str | None:
    return text_at(actor, "id") if actor.get("type", "Person") == "Person" else None


def _number(kind: str, urn: str | None) -> str | None:
    found = re.search(rf":{kind}:(\d+)", urn or "")
    return found and found[1]
