"""Who is enrolled in each course. Only the table of the Participants page gives an enrolment's date and method."""

import html
import re
import time
from collections.abc import Collection, Iterator, Set
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec

from nextlesson.days import DAY
from nextlesson.errors import InputError
from nextlesson.sources.connectors.markup import plain_text
from nextlesson.sources.connectors.moodle import access
from nextlesson.sources.connectors.moodle.api import Api, Call

PAGE_SIZE = 2_000
_NONE, _ANY, _ALL = 0, 1, 2  # how a filter's values, or the filters, are joined
_ASCENDING = 4
_STAFF_CAPABILITY = "moodle/grade:viewall"  # teachers and managers have it, whatever their roles are called
_MOODLES_FIRST_YEAR = datetime(2002, 1, 1, tzinfo=UTC).timestamp()
# Moodle's own scripts read these attributes, so themes keep them.
_TOTAL = re.compile(r'data-table-total-rows="(\d+)"')
_USER = re.compile(r'<input[^<>]* name="user(\d+)"')
_ENROLMENT = re.compile(r'data-enrolinstancename="([^"]*)"[^<>]*data-timeenrolled="([^"]*)"[^<>]*>\s*<span([^<>]*)>')


class _Table(msgspec.Struct):
    html: str


class _User(msgspec.Struct):
    id: int


class _Dates(msgspec.Struct):
    dates: list[str]


class Participation(NamedTuple):
    method: str | None  # its name in the course
    created: str  # as it is shown to the token's user
    is_active: bool


Roster = dict[str, list[Participation]]


def read_rosters(api: Api, courses: Collection[int], seen_since: float | None = None) -> Iterator[tuple[int, Roster]]:
    """With `seen_since`, only those who have opened the course since then."""
    calls = [_page(course, 1, PAGE_SIZE, seen_since) for course in courses]
    for course, first in zip(courses, api.results(calls, _Table, 2), strict=True):
        total, roster = _parsed(first)
        further = [_page(course, page + 1, PAGE_SIZE, seen_since) for page in range(1, -(-total // PAGE_SIZE))]
        for table in api.results(further, _Table, 1):
            roster |= _parsed(table)[1]
        if len(roster) != total:  # namesakes, or a change between two requests, can move a row to another page
            total, roster = _parsed(next(api.results([_page(course, 1, total + PAGE_SIZE, seen_since)], _Table, 1)))
        if len(roster) != total:
            raise InputError(f"Moodle listed {len(roster):,} of the {total:,} participants of its course {course}.")
        if not all(roster.values()):
            raise InputError(
                access.lacking_capability(
                    "how people enrolled", "Review course enrolments", "moodle/course:enrolreview"
                )
            )
        yield course, roster


def read_staff(api: Api, courses: Collection[int]) -> dict[int, set[str]]:
    options = [{"name": "withcapability", "value": _STAFF_CAPABILITY}, {"name": "userfields", "value": "id"}]
    calls = [Call("core_enrol_get_enrolled_users", {"courseid": each, "options": options}) for each in courses]
    replies = zip(courses, api.results(calls, list[_User], 20), strict=True)
    return {course: {str(each.id) for each in users} for course, users in replies}


def times_of(api: Api, shown: Set[str]) -> dict[str, float]:
    """For dates as they are shown, which is in the time zone of the token's user."""
    local = {text: clock for text in shown if (clock := _clock_time(text))}
    days = sorted({int(clock // DAY) for clock in local.values()})
    noons = [{"timestamp": day * DAY + DAY // 2, "format": "%z"} for day in days]
    calls = [
        Call("core_get_user_dates", {"contextlevel": "system", "instanceid": 0, "timestamps": noons[at : at + 500]})
        for at in range(0, len(noons), 500)
    ]
    zones = [zone for reply in api.results(calls, _Dates, 1) for zone in reply.dates]
    try:
        offsets = {day: _offset(zone) for day, zone in zip(days, zones, strict=True)}
    except ValueError:
        raise InputError("Moodle did not say which time zone its dates are in.") from None
    return {text: clock - offsets[int(clock // DAY)] for text, clock in local.items()}


@lru_cache
def _offset(zone: str) -> float:
    return -datetime.strptime(f"1970 {zone}", "%Y %z").timestamp()


def _clock_time(text: str) -> float | None:
    """As if it were UTC. None for a date that cannot be read, or is of another calendar."""
    try:
        found: datetime | None = datetime.strptime(text, "%A, %d %B %Y, %I:%M %p")
    except ValueError:  # the course forces another language, or the site has changed the format
        import dateparser

        found = dateparser.parse(text, settings={"STRICT_PARSING": True})
    clock = found.replace(tzinfo=UTC).timestamp() if found else 0
    return clock if _MOODLES_FIRST_YEAR < clock < time.time() + DAY else None


def _page(course: int, page: int, size: int, seen_since: float | None) -> Call:
    filters = [{"name": "courseid", "jointype": _ANY, "values": [course]}]
    if seen_since is not None:  # the filter by itself finds those who have been away
        filters.append({"name": "accesssince", "jointype": _NONE, "values": [int(seen_since)]})
    arguments = {
        "component": "core_user",
        "handler": "participants",
        "uniqueid": "nextlesson",
        "sortdata": [{"sortby": name, "sortorder": _ASCENDING} for name in ("lastname", "firstname")],
        "filters": filters,
        "jointype": _ALL,
        "firstinitial": "",
        "lastinitial": "",
        "pagenumber": page,
        "pagesize": size,
        "hiddencolumns": [],
        "resetpreferences": False,
    }
    return Call("core_table_get_dynamic_table_content", arguments)


def _parsed(table: _Table) -> tuple[int, Roster]:
    """With the number of participants on all the pages."""
    if (total := _TOTAL.search(table.html)) is None:
        raise InputError("Moodle's table of participants is not as expected. Its theme or version may be the cause.")
    _, *parts = _USER.split(table.html)
    return int(total[1]), {
        user: [
            Participation(plain_text(html.unescape(method)), html.unescape(created), "success" in badge)
            for method, created, badge in _ENROLMENT.findall(row)
        ]
        for user, row in zip(parts[::2], parts[1::2], strict=True)
    }
