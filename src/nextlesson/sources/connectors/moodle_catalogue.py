"""Moodle's courses and activities, through its web services."""

import html
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec
import polars as pl

from nextlesson.errors import InputError
from nextlesson.sources.connectors.web import Site

T = TypeVar("T")
_COLUMNS = ("item", "parent", "title", "description", "url", "category", "kind", "hidden", "opens", "closes")


class _Failure(msgspec.Struct):
    errorcode: str
    message: str = ""


class _Category(msgspec.Struct):
    id: int
    name: str


class _Course(msgspec.Struct):
    id: int
    fullname: str
    categoryid: int = 0
    summary: str | None = None
    format: str = ""
    visible: int | None = None  # sent only to those who may update the course
    startdate: int = 0
    enddate: int = 0


class _Module(msgspec.Struct):
    id: int
    name: str
    modname: str
    url: str | None = None  # a label has no page of its own
    description: str | None = None
    visible: int = 1
    availability: str | None = None


class _Section(msgspec.Struct):
    modules: list[_Module]
    visible: int = 1


def pull_catalogue(
    address: str, token: str, with_activities: bool, timeout: float, progress: Callable[[int], None]
) -> pl.DataFrame:
    site = Site(address, timeout)

    def call(function: str, kind: type[T], **arguments: str) -> list[T]:
        form = {"wstoken": token, "wsfunction": function, "moodlewsrestformat": "json", **arguments}
        reply: Any = site.fetch(f"{site.path}/webservice/rest/server.php", list[kind] | _Failure, form)  # type: ignore[arg-type, valid-type]
        if isinstance(reply, _Failure):  # Moodle sends its errors with status 200
            raise InputError(
                f"Moodle refused {function}: {reply.message} ({reply.errorcode}). Check the token and its service."
            )
        return list(reply)

    def rows() -> Iterator[tuple[object, ...]]:
        categories = {category.id: _plain(category.name) for category in call("core_course_get_categories", _Category)}
        courses = [course for course in call("core_course_get_courses", _Course) if course.format != "site"]
        if any(course.visible is None for course in courses):
            raise InputError("Moodle does not say which courses are hidden. The token needs moodle/course:update.")
        for number, course in enumerate(courses, 1):
            item, url = f"course-{course.id}", f"{site.origin}{site.path}/course/view.php?id={course.id}"
            category, dates = categories.get(course.categoryid), (course.startdate or None, course.enddate or None)
            texts = _plain(course.fullname), _plain(course.summary), url
            yield item, None, *texts, category, None, not course.visible, *dates, None
            sections = call("core_course_get_contents", _Section, courseid=str(course.id)) if with_activities else []
            for section in sections:
                for each in section.modules:
                    is_hidden = not (course.visible and section.visible and each.visible and each.url)
                    cells = _plain(each.name), _plain(each.description), each.url, category, each.modname
                    yield f"module-{each.id}", item, *cells, is_hidden, *dates, each.availability
            progress(number)

    schema = dict.fromkeys(_COLUMNS, str) | {"hidden": bool, "opens": int, "closes": int, "availability": str}
    return pl.DataFrame(list(rows()), schema=schema, orient="row").with_columns(complete_list=True)


def _plain(markup: str | None) -> str | None:
    return " ".join(html.unescape(re.sub(r"<[^<>]*>", " ", markup or "")).split()) or None
