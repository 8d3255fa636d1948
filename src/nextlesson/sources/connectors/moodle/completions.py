"""Completions and required courses. Moodle gives them for one student in one course at a time."""

import re
import time
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from nextlesson.sources.connectors.moodle.api import Api, Call, Failure
from nextlesson.sources.connectors.moodle.courses import item_of

HOUR = 3_600
NO_CRITERIA = "nocriteriaset"
_UNTRACKED = ("usernotenroled", "notenroled", "suspended", "usernotconfirmed", "userdeleted")
_ANY, _OTHER_COURSE = 2, 8  # a way to combine criteria, and a type of criterion


class _Details(msgspec.Struct):
    criteria: str = ""


class _Criterion(msgspec.Struct):
    type: int
    details: _Details
    timecompleted: int | None = None


class _Status(msgspec.Struct):
    completed: bool
    aggregation: int
    completions: list[_Criterion]


class _Reply(msgspec.Struct):
    completionstatus: _Status


class Status(NamedTuple):
    is_completed: bool
    time: int | None
    requires: list[str]


def read_statuses(api: Api, pairs: Sequence[tuple[str, int]], batch_size: int = 100) -> Iterator[Status | str]:
    """For each student and course, the status, or else the code of why there is none."""
    function = "core_completion_get_course_completion_status"
    calls = [Call(function, {"courseid": course, "userid": int(user)}) for user, course in pairs]
    for reply in api.attempts(calls, _Reply, batch_size, [NO_CRITERIA, *_UNTRACKED]):
        yield reply.errorcode if isinstance(reply, Failure) else _status(reply.completionstatus)


def has_its_turn(user: str, course: int, since: float) -> bool:
    """A teacher can complete a course for an absent student, so each enrolment has an hour of the day to be read in."""
    hour = zlib.crc32(f"{user} {course}".encode())
    return (hour - int(since // HOUR) - 1) % 24 < time.time() // HOUR - since // HOUR


def _status(found: _Status) -> Status:
    """The course's own date is not sent. It is that of the criterion that completed it."""
    times = [each.timecompleted for each in found.completions if each.timecompleted]
    links = " ".join(each.details.criteria for each in found.completions if each.type == _OTHER_COURSE)
    requires = [item_of(number) for number in re.findall(r"/course/view\.php\?id=(\d+)", links)]
    return Status(found.completed, (min if found.aggregation == _ANY else max)(times) if times else None, requires)
