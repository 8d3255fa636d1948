"""The steps of a sync with Moodle."""

from collections.abc import Mapping, Set

import msgspec

from nextlesson.errors import InputError
from nextlesson.sources.connectors.contract import Enrolment, Known, Progress, Snapshot, State
from nextlesson.sources.connectors.moodle import access, completions, courses, joining, participants, people
from nextlesson.sources.connectors.moodle.api import Api
from nextlesson.sources.connectors.moodle.completions import Status
from nextlesson.sources.connectors.moodle.courses import Listed, item_of
from nextlesson.sources.connectors.moodle.participants import Roster

CRON_DELAY = 3 * completions.HOUR  # Moodle marks a course complete some time after the student's last visit
_CHOSEN = ("Self enrolment", "PayPal", "Enrolment on payment")  # how the names of these methods start, unless changed


class _Function(msgspec.Struct):
    name: str


class _SiteInfo(msgspec.Struct):
    userid: int
    functions: list[_Function]
    siteid: int = 1


class MoodleConnector:
    def __init__(self, address: str, token: str, timeout: float) -> None:
        self._api = Api(address, token, timeout)

    def check(self) -> None:
        """No function lists a user's capabilities, so a little of everything is read."""
        api, info = self._api, self._site_info()
        if missing := sorted({*access.FUNCTIONS} - {each.name for each in info.functions}):
            raise InputError(access.lacking_functions(missing))
        first = [*courses.read_courses(api)][:1]
        courses.check_categories(api)
        people.check_in_no_cohort(info.userid, people.read_cohorts(api))
        participants.read_staff(api, first)
        list(participants.read_rosters(api, first))

    def fetch(self, known: Known, progress: Progress) -> Snapshot:
        progress("Reading courses", 0)
        api, listed, cohorts = self._api, courses.read_courses(self._api), people.read_cohorts(self._api)
        courses.add_images(api, listed)
        courses.add_tags(api, listed)
        joining.add_who_may_join(api, listed, cohorts)
        progress("Reading users", 0.05)
        users, staff = people.read_users(api, cohorts), participants.read_staff(api, listed)
        snapshot = Snapshot([each.course for each in listed.values()], users.attributes)
        snapshot.staff = {(person, item_of(course)) for course, own in staff.items() for person in own}
        snapshot.deleted = people.deleted_among(api, known.learners - users.attributes.keys(), self._site_info().siteid)
        students: dict[int, Roster] = {}
        for course, roster in participants.read_rosters(api, listed):
            progress("Reading enrolments", 0.1 + 0.3 * len(students) / len(listed))
            students[course] = {user: own for user, own in roster.items() if user not in staff[course]}
        enrolled = {user for roster in students.values() for user in roster}
        if len(enrolled & users.attributes.keys()) < len(enrolled) / 2:
            raise InputError(
                access.lacking_capability(
                    "who its users are",
                    "View user profiles” or “Always see full names of users",
                    "moodle/user:viewdetails, moodle/site:viewfullnames",
                )
            )
        snapshot.enrolments = self._enrolments(listed, students)
        tracked = {
            course: students[course].keys() - users.suspended for course in listed if listed[course].tracks_completion
        }
        self._add_completions(snapshot, listed, tracked, known, progress)
        return snapshot

    def _site_info(self) -> _SiteInfo:
        return self._api.call("core_webservice_get_site_info", _SiteInfo)

    def _enrolments(self, listed: Mapping[int, Listed], students: Mapping[int, Roster]) -> list[Enrolment]:
        rows = [
            (user, course, each) for course, roster in students.items() for user, own in roster.items() for each in own
        ]
        times = participants.times_of(self._api, {each.created for _, _, each in rows})
        own_names, found = joining.self_enrolment_names(self._api, listed), []
        for user, course, each in rows:
            is_chosen = each.method in own_names[course] or (each.method or "").startswith(_CHOSEN)
            state: State = "active" if each.is_active else "suspended"
            found.append(Enrolment(user, item_of(course), times.get(each.created), not is_chosen, state))
        return found

    def _add_completions(
        self,
        snapshot: Snapshot,
        listed: Mapping[int, Listed],
        students: Mapping[int, Set[str]],
        known: Known,
        progress: Progress,
    ) -> None:
        active = {(each.learner, each.item) for each in snapshot.enrolments if each.state == "active"}
        students = {
            course: {user for user in own if (user, item_of(course)) in active} for course, own in students.items()
        }
        # One student's status shows a course's criteria, or that it has none.
        samples = [(max(own), course) for course, own in students.items() if own]
        with_criteria = {}
        for (_, course), status in zip(samples, completions.read_statuses(self._api, samples, 10), strict=True):
            if status != completions.NO_CRITERIA:
                with_criteria[course] = students[course]
                listed[course].course.requires = status.requires if isinstance(status, Status) else []
        pairs = self._worth_asking(snapshot, with_criteria, known)
        for done, ((user, course), status) in enumerate(
            zip(pairs, completions.read_statuses(self._api, pairs), strict=True)
        ):
            progress("Reading completions", 0.4 + 0.6 * done / len(pairs))
            if isinstance(status, Status) and status.is_completed:
                snapshot.completions[user, item_of(course)] = status.time

    def _worth_asking(
        self, snapshot: Snapshot, students: Mapping[int, Set[str]], known: Known
    ) -> list[tuple[str, int]]:
        """After the first sync: those who enrolled or came lately, and the others in turn."""
        pairs = [
            (user, course) for course, own in students.items() for user in sorted(own)
            if (user, item_of(course)) not in known.completed
        ]  # fmt: skip
        if (since := known.since) is None:
            return pairs
        lately = since - CRON_DELAY
        new = {(each.learner, each.item) for each in snapshot.enrolments if (each.began or 0) > lately}
        visitors = dict(participants.read_rosters(self._api, {course for _, course in pairs}, lately))
        return [
            (user, course)
            for user, course in pairs
            if user in visitors[course]
            or (user, item_of(course)) in new
            or completions.has_its_turn(user, course, since)
        ]
