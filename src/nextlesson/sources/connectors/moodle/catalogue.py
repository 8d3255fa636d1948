"""Moodle's courses and activities as an items table."""

from collections.abc import Callable, Iterator

import msgspec
import polars as pl

from nextlesson.sources.connectors.markup import plain_text
from nextlesson.sources.connectors.moodle.api import Api
from nextlesson.sources.connectors.moodle.courses import read_courses

_COLUMNS = ("item", "parent", "title", "description", "url", "category", "kind", "hidden", "opens", "closes")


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
    api = Api(address, token, timeout)

    def rows() -> Iterator[tuple[object, ...]]:
        for done, (number, listed) in enumerate(read_courses(api).items(), 1):
            course, dates = listed.course, (listed.starts, listed.course.closes)
            texts = course.title, course.description, course.url, course.category
            yield course.item, None, *texts, None, course.is_hidden, *dates, None
            query = {"courseid": number}
            for section in api.call("core_course_get_contents", list[_Section], query) if with_activities else []:
                for each in section.modules:
                    is_hidden = course.is_hidden or not (section.visible and each.visible and each.url)
                    cells = plain_text(each.name), plain_text(each.description), each.url, course.category, each.modname
                    yield f"module-{each.id}", course.item, *cells, is_hidden, *dates, each.availability
            progress(done)

    schema = dict.fromkeys(_COLUMNS, str) | {"hidden": bool, "opens": int, "closes": int, "availability": str}
    return pl.DataFrame(list(rows()), schema=schema, orient="row").with_columns(complete_list=True)
