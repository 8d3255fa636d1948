"""Interpreting an xAPI statement's verb, object and context, including Moodle's and Open edX's conventions."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from nextlesson.sources.formats.moodle_rows import FRONT_PAGE
from nextlesson.sources.formats.parsed_events import ParsedEvent
from nextlesson.sources.formats.xapi_statement import Activity, ContextActivities, Result
from nextlesson.sources.import_buffer import BROKEN, STAFF, UNCOMPLETE
from nextlesson.sources.platform_ids import edx_block, edx_course, edx_run, moodle_item

VOIDING = "voiding statement"
# By the last part of the verb's id, so that every vocabulary's form of a verb counts.
_VERBS = {
    "view": "view viewed download downloaded experience experienced play played navigated watch watched read access "
    "accessed open opened listen listened attend attended consume consumed",
    "start": "launch launched initialized attempted start started submit submitted evaluated scored",
    "complete": "completed complete finished satisfied waived",
    "pass": "passed mastered",
    "fail": "failed",
    "like": "like liked voted voted-up upvoted favorite",
    "dislike": "dislike disliked voted-down downvoted",
    "bookmark": "bookmarked",
    "comment": "commented replied posted",
    "rate": "rated",
    "enrol": "registered enrolled join joined",
    "assign": "assign assigned",
    "withdraw": "unregistered unenrolled leave",
    UNCOMPLETE: "uncompleted",
}
_WITH_RESULTS = (
    "completed",
    "complete",
    "finished",
    "scored",
    "evaluated",
    "terminated",
)  # `success` decides for these
_OF_MOODLE_ENROLMENTS = {"suspended": "suspend", "resumed": "enrol"}  # elsewhere they are about an attempt
_EDITS = ("create", "edited")
_BLANK = re.compile(r"\s*([a-z][a-z0-9+.-]*:)?/*\s*", re.IGNORECASE)  # such as "http://", an authoring tool's default
_H5P_PART = re.compile(r"[?&]subContentId=.*")
_TYPE_OF = {verb: kind for kind, verbs in _VERBS.items() for verb in verbs.split()}
_COURSE_TYPES = ("http://adlnet.gov/expapi/activities/course", "https://w3id.org/xapi/cmi5/activitytype/course")
_decode_activity = msgspec.json.Decoder(Activity).decode
_decode_context = msgspec.json.Decoder(ContextActivities).decode


class _Location(NamedTuple):
    """The course and resource that a statement's object belongs to."""

    course: Activity | None
    course_id: str | None
    resource: Activity | None
    platform: str | None
    is_part: bool  # the object is something inside the resource or course, such as a chapter or a question


@lru_cache(maxsize=50_000)
def parse_statement(key: tuple[str, Result | None, bytes, bytes, bytes]) -> tuple[Any, ...]:
    """From verb, result, object, parent and grouping to a `ParsedEvent`, then the object's id and the platform."""
    verb, result = re.split(r"[/#]", key[0])[-1].lower(), key[1] or Result()
    try:
        target, groups = _decode_activity(key[2]), [_decode_context(each) or [] for each in key[3:]]
    except (msgspec.MsgspecError, UnicodeDecodeError):
        return (*ParsedEvent(dropped=BROKEN), None, None)
    if target.kind == "StatementRef" and verb == "voided":
        return (*ParsedEvent(dropped=VOIDING), target.id, None)
    if target.kind not in ("Activity", "GroupActivity"):
        return (*ParsedEvent(), target.id, None)
    if _BLANK.fullmatch(target.id):
        return (*ParsedEvent(dropped="blank activity id"), target.id, None)

    related = [each for group in groups for each in (group if isinstance(group, list) else [group])]
    location = _locate(verb, target, [each for each in related if not _BLANK.fullmatch(each.id)])
    kind = _type_in_context(verb, result, target, location)
    parsed = ParsedEvent(kind, rating=result.score.raw if kind == "rate" and result.score else None)
    if (course := location.course) and location.course_id != f"course-{FRONT_PAGE}":
        url = course.id.replace("/course/", "/courses/") + "/about" if location.platform == "Open edX" else course.id
        parsed = parsed._replace(course=location.course_id, course_title=course.title, course_url=url)
        if location.platform == "Open edX" and kind in ("enrol", "assign", "withdraw"):
            parsed = parsed._replace(enrolment=edx_run(course.id), course_url=None if kind == "withdraw" else url)
    if location.platform == "Moodle" and verb in _EDITS and not location.is_part:
        parsed = parsed._replace(dropped=STAFF)
    if resource := location.resource:
        resource_id = moodle_item(resource.id) or edx_block(resource.id) or resource.id
        parsed = parsed._replace(resource=resource_id, resource_title=resource.title, resource_url=resource.id)
    return (*parsed, target.id, location.platform)


def _locate(verb: str, target: Activity, related: list[Activity]) -> _Location:
    if verb == "satisfied" and target.definition.type in _COURSE_TYPES:  # cmi5 gives its publisher's id beside it
        return _Location(target, target.id, target if related else None, None, is_part=False)
    # A package inside a course may itself be typed as a course, so the ones around the object come first.
    course = next((each for each in [*related, target] if each.definition.type in _COURSE_TYPES), None)
    course_id, platform = _course_id(course.id) if course else (None, None)
    resource = None if course and target.id == course.id else target
    if resource and (platform == "Moodle" or moodle_item(target.id)):
        activities = (each for each in [target, *related] if re.search(r"/mod/\w+/view\.php\?id=\d+$", each.id))
        platform, resource = "Moodle", next(activities, None)
    elif resource and platform == "Open edX" and "/discussion/" in target.id:
        resource = None  # a forum post is activity in the course, not something to recommend
    elif resource and (whole := _H5P_PART.sub("", target.id)) != target.id:
        resource = next((each for each in related if each.id == whole), Activity(whole))
    elif resource and target.definition.type.endswith("cmi.interaction"):  # one question of a quiz
        resource = next((each for each in related if each is not course), target)
    return _Location(course, course_id, resource, platform, target.id != (resource or course or target).id)


def _type_in_context(verb: str, result: Result, target: Activity, location: _Location) -> str | None:
    if location.platform == "Moodle" and verb in _OF_MOODLE_ENROLMENTS:
        return None if location.resource or location.is_part else _OF_MOODLE_ENROLMENTS[verb]
    if verb == "answered" and location.is_part:
        return "view" if _H5P_PART.search(target.id) else None  # there is one for each question
    if location.platform == "Open edX" and verb == "evaluated":
        return "start"  # as a problem check is in the tracking log
    kind = _type_of(verb, result)
    if verb.startswith("join") and location.resource and not location.is_part:
        return "view"  # a meeting
    is_no_course = location.resource and (location.course or verb == "leave" or target.definition.type.endswith("/lms"))
    if kind in ("enrol", "withdraw") and (location.is_part or is_no_course):
        return None  # a new account, or a group or meeting
    if location.platform == "Open edX" and (verb == "initialized" or (kind == "fail" and not location.resource)):
        return None  # a video loads by itself, and a grade is recalculated in mid-course
    is_attempt = location.resource and ("attempt" in target.id or target.id.endswith("#submission"))
    if location.is_part and not is_attempt and kind in ("complete", "pass", "fail", "rate", UNCOMPLETE):
        return "view"  # finishing a part is not finishing the whole
    return None if location.is_part and kind in ("assign", "dislike") else kind


def _type_of(verb: str, result: Result) -> str | None:
    """H5P ends a whole task with `answered`, and SCORM reports its outcome with `terminated`."""
    outcome = None if result.success is None else "pass" if result.success else "fail"
    if verb == "answered":
        return (outcome or "complete") if result.completion else None
    if verb in _WITH_RESULTS and result.completion is False:
        return None if verb == "terminated" else "start"
    if verb in _WITH_RESULTS and outcome:
        return outcome
    if verb in ("progressed", "terminated"):
        return "complete" if result.completion else None
    return _TYPE_OF.get(verb)


def _course_id(iri: str) -> tuple[str, str | None]:
    if found := moodle_item(iri):
        return found, "Moodle"
    if re.search(r"(course|ccx)-v1(:|%3A)", iri) and (found := edx_course(iri)):
        return found, "Open edX"
    return iri, None
