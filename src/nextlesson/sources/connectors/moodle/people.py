"""Moodle's users and cohorts. Names and addresses are never decoded."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec

from nextlesson.data.attributes import SEPARATOR
from nextlesson.errors import InputError
from nextlesson.sources.connectors.contract import COHORT
from nextlesson.sources.connectors.markup import plain_text
from nextlesson.sources.connectors.moodle import access
from nextlesson.sources.connectors.moodle.api import Api, Call, Failure

_FREE_TEXT = ("textarea", "social")


class _Field(msgspec.Struct):
    type: str
    shortname: str
    value: str | None = None


class _User(msgspec.Struct):
    id: int
    suspended: bool = False
    department: str | None = None
    institution: str | None = None
    lang: str | None = None
    customfields: list[_Field] = []


class _Users(msgspec.Struct):
    users: list[_User]


class _Cohort(msgspec.Struct):
    id: int
    name: str


class _Members(msgspec.Struct):
    userids: list[int]


class Cohort(NamedTuple):
    name: str  # as an attribute's value
    spellings: set[str]  # one for each language that it is written in, in lower case
    members: list[int]


class Users(NamedTuple):
    attributes: dict[str, dict[str, str | None]]
    suspended: set[str]


def read_cohorts(api: Api) -> list[Cohort]:
    cohorts = api.call("core_cohort_get_cohorts", list[_Cohort])
    calls = [Call("core_cohort_get_cohort_members", {"cohortids": [each.id]}) for each in cohorts]
    found = []
    for cohort, members in zip(cohorts, api.results(calls, list[_Members], 50), strict=True):
        written = re.findall(r"<span[^<>]*\blang=[^<>]*>(.*?)</span>", cohort.name) or [cohort.name]
        names = [plain_text(each) or str(cohort.id) for each in written]
        users = [user for each in members for user in each.userids]
        found.append(Cohort(names[0].replace(SEPARATOR, "/"), {each.casefold() for each in names}, users))
    return found


def read_users(api: Api, cohorts: Sequence[Cohort]) -> Users:
    everyone = api.call(
        "core_user_get_users", _Users, {"criteria[0][key]": "lastname", "criteria[0][value]": "%"}
    ).users
    memberships: dict[int, set[str]] = {}
    for cohort in cohorts:
        for member in cohort.members:
            memberships.setdefault(member, set()).add(cohort.name)
    attributes = {}
    for user in everyone:
        cells = {each.shortname.casefold(): each.value for each in user.customfields if each.type not in _FREE_TEXT}
        cells |= {"department": user.department, "institution": user.institution, "language": user.lang}
        cells = {name: plain_text(cell) for name, cell in cells.items()}
        attributes[str(user.id)] = cells | {COHORT: SEPARATOR.join(sorted(memberships.get(user.id, ()))) or None}
    return Users(attributes, {str(user.id) for user in everyone if user.suspended})


def deleted_among(api: Api, absent: Iterable[str], front_page: int) -> set[str]:
    """A user may be absent for lack of a capability, so Moodle is asked. It names a deletion only in this error."""
    ids = sorted(each for each in absent if re.fullmatch(r"[1-9][0-9]{0,9}", each))
    function = "core_completion_get_course_completion_status"
    calls = [Call(function, {"courseid": front_page, "userid": int(each)}) for each in ids]
    others = ["invaliduser", "invalidrecord", "usernotconfirmed", "guestsarenotallowed", "suspended"]
    others += ["cannotviewreport", "usernotenroled", "notenroled", "nocriteriaset"]
    replies = api.attempts(calls, msgspec.Raw, 1, ["userdeleted", *others])
    errors = (reply.errorcode if isinstance(reply, Failure) else None for reply in replies)
    return {each for each, error in zip(ids, errors, strict=True) if error == "userdeleted"}


def check_in_no_cohort(user: int, cohorts: Collection[Cohort]) -> None:
    if own := [each.name for each in cohorts if user in each.members]:
        raise InputError(access.IN_A_COHORT.format("”, “".join(own)))
