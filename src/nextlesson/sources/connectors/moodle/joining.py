"""Who may join each course. Moodle answers for the token's user, with `true` or with a sentence that says why not."""

import re
from collections.abc import Mapping, Sequence

import msgspec

from nextlesson.sources.connectors.markup import plain_text
from nextlesson.sources.connectors.moodle.api import Api, Call
from nextlesson.sources.connectors.moodle.courses import Listed
from nextlesson.sources.connectors.moodle.people import Cohort

# Moodle tests the cohort last, so with this sentence nothing else stands in the way.
_FOR_COHORT = re.compile(r"Only members of cohort '(.*)' can self-enrol\.")
_OBSTACLES = {
    "You cannot enrol yet": "Enrolment has not started",
    "You cannot enrol any more": "Enrolment has ended",
    "Maximum number": "Full",
    "Only members": "For a cohort whose name is not unique",
}


class _Method(msgspec.Struct):
    id: int
    type: str
    name: str = ""
    status: msgspec.Raw = msgspec.Raw(b"null")
    wsfunction: str | None = None
    enrolpassword: str | None = None  # the label of the key's field, if there is a key

    @property
    def refusal(self) -> str | None:
        status = msgspec.json.decode(self.status)
        return None if status is True else plain_text(str(status)) or "refused"


def add_who_may_join(api: Api, courses: Mapping[int, Listed], cohorts: Sequence[Cohort]) -> None:
    """A course is offered only where Moodle's answer is understood to admit the student."""
    methods = _self_enrolments(api, dict.fromkeys(courses, "en"))
    restricted = [each for own in methods.values() for each in own if _FOR_COHORT.fullmatch(each.refusal or "")]
    calls = [Call("enrol_self_get_instance_info", {"instanceid": each.id}) for each in restricted]
    keyed = {each.id for each in api.results(calls, _Method, 50) if each.enrolpassword}
    for number, own in methods.items():
        course, keyless = courses[number].course, [each for each in own if not each.wsfunction and each.id not in keyed]
        if any(each.refusal is None for each in keyless):
            continue
        course.cohorts = sorted({name for each in keyless if (name := _cohort_named(each.refusal or "", cohorts))})
        if not course.cohorts:
            said = (keyless[0].refusal or "") if keyless else ""
            known = (words for start, words in _OBSTACLES.items() if said.startswith(start))
            other = "No new enrolments" if keyless else "Needs an enrolment key" if own else "No self enrolment"
            course.obstacle = next(known, other)


def self_enrolment_names(api: Api, courses: Mapping[int, Listed]) -> dict[int, set[str | None]]:
    """As the Participants page shows them, which is in a course's own language if it forces one."""
    methods = _self_enrolments(api, {number: each.language or "en" for number, each in courses.items()})
    return {number: {plain_text(each.name) for each in own} for number, own in methods.items()}


def _self_enrolments(api: Api, languages: Mapping[int, str]) -> dict[int, list[_Method]]:
    function = "core_enrol_get_course_enrolment_methods"
    calls = [Call(function, {"courseid": number}, language) for number, language in languages.items()]
    replies = zip(languages, api.results(calls, list[_Method], 50), strict=True)
    return {number: [each for each in own if each.type == "self"] for number, own in replies}


def _cohort_named(refusal: str, cohorts: Sequence[Cohort]) -> str | None:
    found = _FOR_COHORT.fullmatch(refusal)
    named = [each.name for each in cohorts if found and found[1].casefold() in each.spellings]
    return named[0] if len(named) == 1 else None
