"""Canvas, through its REST API. Requests go one at a time, as Canvas advises."""

import re
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TypeVar
from urllib.parse import urlencode

import msgspec

from nextlesson.errors import InputError
from nextlesson.sources.connectors.contract import Course, Enrolment, Known, Progress, Snapshot, State
from nextlesson.sources.connectors.markup import plain_text
from nextlesson.sources.connectors.web import RefusedError, Site

T = TypeVar("T")
PAGE_SIZE = 100
LOW_QUOTA = 100  # of the 700 that a token's bucket holds
_NEXT = re.compile(r'<([^>]*)>\s*;\s*rel="?next\b')
_STATES: dict[str, State] = {"active": "active", "completed": "active", "inactive": "suspended", "deleted": "ended"}
_PERMISSIONS = {
    "read_course_list": "Courses - view list",
    "read_roster": "Users - view list",
    "view_all_grades": "Grades - view all grades",
}


class _Term(msgspec.Struct):
    end_at: datetime | None = None


class _Course(msgspec.Struct):
    id: int
    workflow_state: str
    name: str | None = None
    course_code: str | None = None
    public_description: str | None = None
    image_download_url: str | None = None
    account_name: str | None = None
    end_at: datetime | None = None
    term: _Term | None = None
    concluded: bool | None = None
    template: bool | None = None
    self_enrollment: bool | None = None
    open_enrollment: bool | None = None
    is_public: bool | None = None
    is_public_to_auth_users: bool | None = None


class _User(msgspec.Struct):
    id: int


class _Enrolment(msgspec.Struct):
    user_id: int
    type: str
    enrollment_state: str
    created_at: datetime | None = None
    updated_at: datetime | None = None


class _Modules(msgspec.Struct):
    completed_at: datetime | None = None


class _UserProgress(msgspec.Struct):
    id: int
    progress: _Modules


class CanvasConnector:
    def __init__(self, address: str, token: str, timeout: float) -> None:
        self._site = Site(address, timeout, {"Authorization": f"Bearer {token}"})

    def check(self) -> None:
        query = urlencode([("permissions[]", name) for name in _PERMISSIONS])
        granted, _ = self._get(f"{self._site.path}/api/v1/accounts/self/permissions?{query}", dict[str, bool])
        if missing := [f"“{label}”" for name, label in _PERMISSIONS.items() if not granted.get(name)]:
            raise InputError(
                f"The token's user lacks {', '.join(missing)}. "
                "Grant that under Admin > your account > Permissions > Account Roles."
            )

    def fetch(self, known: Known, progress: Progress) -> Snapshot:
        progress("Reading courses", 0)
        extras = [("include[]", name) for name in ("term", "concluded", "course_image", "account_name")]
        listed = self._pages("accounts/self/courses", _Course, [*extras, ("blueprint", "false")])
        courses = [each for each in listed if not each.template]
        progress("Reading users", 0.05)
        # In this order, someone who signs up between the two requests is not taken for deleted.
        ever, present = (
            {str(each.id) for each in self._pages("accounts/self/users", _User, query)}
            for query in ([("include_deleted_users", "true"), ("sort", "id")], [("sort", "id")])
        )
        snapshot = Snapshot([*map(self._course, courses)], {each: {} for each in present})
        snapshot.deleted = {each for each in (ever - present) & known.learners if self._is_deleted(each)}
        for number, course in enumerate(courses):
            progress("Reading enrolments", 0.15 + 0.85 * number / len(courses))
            self._add_people(str(course.id), snapshot)
        return snapshot

    def _course(self, course: _Course) -> Course:
        is_open = course.self_enrollment and course.open_enrollment
        is_reachable = course.is_public or course.is_public_to_auth_users
        obstacle = None if is_reachable else "Only its members can see it"
        return Course(
            item=str(course.id),
            title=course.name,
            url=f"{self._site.origin}{self._site.path}/courses/{course.id}",
            description=plain_text(course.public_description),
            image=course.image_download_url,
            category=course.account_name,
            run_of=f"{course.course_code} {course.name}" if course.course_code else None,
            is_hidden=course.workflow_state != "available" or bool(course.concluded),
            closes=_seconds(course.end_at or (course.term.end_at if course.term else None)),
            obstacle=obstacle if is_open else "No “Join this Course” link",
        )

    def _is_deleted(self, learner: str) -> bool:
        """Pages can shift while they are read, so absence from a list is not enough to erase someone."""
        try:
            return not list(self._pages(f"users/{learner}/logins", _User, []))
        except RefusedError as error:
            if error.status != 404:
                raise
            return True

    def _add_people(self, item: str, snapshot: Snapshot) -> None:
        has_students = False
        for each in self._pages(f"courses/{item}/enrollments", _Enrolment, [("state[]", name) for name in _STATES]):
            learner, state = str(each.user_id), _STATES.get(each.enrollment_state)
            if each.type != "StudentEnrollment":
                snapshot.staff.update([(learner, item)] * (state != "ended"))
            elif state:  # the API does not say who made an enrolment
                has_students = True
                began, changed = _seconds(each.created_at), _seconds(each.updated_at)
                snapshot.enrolments.append(Enrolment(learner, item, began, False, state, changed))
        try:
            for user in self._pages(f"courses/{item}/bulk_user_progress", _UserProgress, []) if has_students else ():
                if user.progress.completed_at:
                    snapshot.completions[str(user.id), item] = _seconds(user.progress.completed_at)
        except RefusedError as error:
            if error.status != 400:  # which means that no module has requirements
                raise

    def _pages(self, route: str, kind: type[T], query: Sequence[tuple[str, str]]) -> Iterator[T]:
        path: str | None = f"{self._site.path}/api/v1/{route}?{urlencode([*query, ('per_page', PAGE_SIZE)])}"
        visited = set()
        while path:
            if path in visited:
                raise InputError(f"{self._site.origin} keeps sending the same page of {route}.")
            visited.add(path)
            rows, path = self._get(path, list[kind])  # type: ignore[valid-type]
            yield from rows

    def _get(self, path: str, kind: type[T]) -> tuple[T, str | None]:
        """With the path of the next page."""
        try:
            found, headers = self._site.fetch_with_headers(path, kind)
        except RefusedError as error:
            if error.status != 401:
                raise
            raise InputError(
                "Canvas refused the token. It may have expired, or its user may not be an admin of the account. "
                "Make one under Account > Settings > Approved Integrations > New Access Token."
            ) from None
        if self._site.decoded(headers.get("X-Rate-Limit-Remaining", str(LOW_QUOTA)), float) < LOW_QUOTA:
            time.sleep(1)
        link = _NEXT.search(headers.get("Link", ""))
        return found, self._site.path_of(link[1]) if link else None


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
