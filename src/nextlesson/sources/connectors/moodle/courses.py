"""Moodle's courses, with their categories, images and tags."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from nextlesson.errors import InputError
from nextlesson.sources.connectors.contract import Course
from nextlesson.sources.connectors.markup import plain_text
from nextlesson.sources.connectors.moodle import access
from nextlesson.sources.connectors.moodle.api import Api, Call, Failure

MAX_TAGS = 1_000  # the most used ones
TAGGED_PER_PAGE = 200


class _Category(msgspec.Struct):
    id: int
    name: str
    path: str = ""
    visible: int | None = None  # sent only to those who may manage it


class _Course(msgspec.Struct):
    id: int
    fullname: str
    categoryid: int = 0
    summary: str | None = None
    format: str = ""
    visible: int | None = None  # sent only to those who may update the course
    startdate: int = 0
    enddate: int = 0
    enablecompletion: int = 0
    lang: str | None = None


class _Card(msgspec.Struct):
    id: int
    courseimage: str | None = None


class _Cards(msgspec.Struct):
    courses: list[_Card]
    total: int = 0


class _Tag(msgspec.Struct):
    name: str


class _TagCloud(msgspec.Struct):
    tags: list[_Tag]


class _TagArea(msgspec.Struct):
    tagid: int
    itemtype: str


class Listed(NamedTuple):
    course: Course
    starts: int | None
    tracks_completion: bool
    language: str | None  # if the course forces one


def item_of(number: int | str) -> str:
    return f"course-{number}"


def read_courses(api: Api) -> dict[int, Listed]:
    """By Moodle's id. Moodle refuses the whole list to a user who may not see one of its courses."""
    categories = {each.id: each for each in api.call("core_course_get_categories", list[_Category])}
    courses = [each for each in api.call("core_course_get_courses", list[_Course]) if each.format != "site"]
    if any(each.visible is None for each in courses):
        raise InputError(
            access.lacking_capability("which courses are hidden", "Update course settings", "moodle/course:update")
        )
    hidden = {str(each.id) for each in categories.values() if each.visible == 0}

    def listed(each: _Course) -> Listed:
        category = categories.get(each.categoryid)  # a hidden one is left out for those who may not see it
        course = Course(
            item=item_of(each.id),
            title=plain_text(each.fullname),
            url=f"{api.address}/course/view.php?id={each.id}",
            description=plain_text(each.summary),
            category=plain_text(category.name) if category else None,
            is_hidden=not (each.visible and category and hidden.isdisjoint(category.path.split("/"))),
            closes=each.enddate or None,
        )
        return Listed(course, each.startdate or None, bool(each.enablecompletion), each.lang or None)

    return {each.id: listed(each) for each in courses}


def check_categories(api: Api) -> None:
    if any(each.visible is None for each in api.call("core_course_get_categories", list[_Category])):
        raise InputError(
            access.lacking_capability("which categories are hidden", "Manage categories", "moodle/category:manage")
        )


def add_images(api: Api, courses: Mapping[int, Listed]) -> None:
    cards = api.call("core_course_get_courses_by_field", _Cards).courses
    # This list has the front page too. A longer one means that the other was cut short.
    if len(cards) > len(courses) + 1:
        raise InputError(f"Moodle listed {len(courses):,} of its {len(cards) - 1:,} courses. Try again later.")
    for card in cards:
        # A generated pattern is served only to people who are logged in.
        if card.id in courses and card.courseimage and "/course/generated/" not in card.courseimage:
            courses[card.id].course.image = card.courseimage


def add_tags(api: Api, courses: Mapping[int, Listed]) -> None:
    """No function gives a course's tags, so each tag is asked for its courses."""
    [cloud] = api.attempts([Call("core_tag_get_tag_cloud", {"limit": MAX_TAGS})], _TagCloud, 1, ["tagsaredisabled"])
    names = [] if isinstance(cloud, Failure) else [each.name for each in cloud.tags]
    calls = [Call("core_tag_get_tagindex_per_area", {"tagindex": {"tag": name, "tc": 0}}) for name in names]
    found = api.attempts(calls, list[_TagArea], 20, ["invalidrecord", "invalidparameter"])
    for name, areas in zip(names, found, strict=True):
        for tag in () if isinstance(areas, Failure) else {each.tagid for each in areas if each.itemtype == "course"}:
            for number in _tagged(api, tag) & courses.keys():
                courses[number].course.tags.append(plain_text(name) or name)


def _tagged(api: Api, tag: int) -> set[int]:
    found, page = set[int](), 0
    while True:
        query = {"criterianame": "tagid", "criteriavalue": tag, "page": page, "perpage": TAGGED_PER_PAGE}
        cards = api.call("core_course_search_courses", _Cards, query)
        found.update(each.id for each in cards.courses)
        if not cards.courses or (page := page + 1) * TAGGED_PER_PAGE >= cards.total:
            return found
