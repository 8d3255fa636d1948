"""Any table of who took what."""

import logging

import polars as pl

from nextlesson.data.event_types import event_type
from nextlesson.sources import spellings
from nextlesson.sources.harvest import BROKEN, STAFF, ActivityType, Harvest, first_reason
from nextlesson.sources.options import Level
from nextlesson.sources.tables import Table, UnrecognisedError
from nextlesson.sources.times import read_times

logger = logging.getLogger(__name__)
_LEARNER_ROLES = ("student", "learner")
_STAFF_ROLES = (
    "teacher",
    "editingteacher",
    "instructor",
    "ta",
    "admin",
    "administrator",
    "staff",
    "observer",
    "designer",
)
_CLOCK = r"^\d{1,2}:\d\d(:\d\d)?( ?[AaPp][Mm])?$"


def read(table: Table, harvest: Harvest) -> None:
    if table.has("learner", "item", "rank", "score", "reason"):
        raise UnrecognisedError(f"{table.name} holds recommendations, not what learners took.")
    columns = _Columns(table, harvest)
    learner, items = columns.required("learner", spellings.LEARNER), columns.items()
    harvest.has_levels |= len(items) > 1
    ids = [table.ids(name).alias(level) for level, name in items.items()]
    rows = pl.DataFrame([table.ids(learner).alias("learner"), *ids]).with_columns(type=_as_type("view"))
    faults = {learner: rows["learner"].is_null(), [*items.values()][-1]: ids[0].is_null() & ids[-1].is_null()}

    for name, cells in columns.times():
        seconds = read_times(cells, table.name, harvest.options)
        faults[name] = cells.is_not_null() & seconds.is_null()
        rows = rows.with_columns(time=rows["time"].fill_null(seconds) if "time" in rows.columns else seconds)
        if name in table.matching(spellings.COMPLETED):
            rows = rows.with_columns(
                type=pl.when(seconds.is_null()).then(_as_type("enrol")).otherwise(_as_type("complete"))
            )
    if rating := columns.optional("rating", spellings.RATING):
        text = table.measure(rating).cast(pl.String).replace("NaN", None)
        ratings = text.str.replace(r"^(\d+),(\d{1,2})$", "$1.$2").cast(pl.Float32, strict=False)
        faults[rating] = text.is_not_null() & ~ratings.is_finite().fill_null(False)
        is_rating = pl.lit(ratings).is_not_null() & (pl.col("type") == "view")
        rows = rows.with_columns(rating=ratings, type=pl.when(is_rating).then(_as_type("rate")).otherwise("type"))
    if stated := columns.type():
        rows = rows.with_columns(type=_types(table, stated).fill_null(rows["type"]))
    if event_id := columns.optional("id", spellings.EVENT_ID):
        given = pl.lit(table.text(event_id))
        rows = rows.with_columns(key=pl.when(given.is_not_null()).then(pl.struct(pl.all(), id=given).hash()))

    checks = [(pl.lit(is_bad), BROKEN) for is_bad in faults.values() if is_bad.any()] + _staff_checks(table)
    harvest.show(place for name, is_bad in faults.items() if is_bad.any() for place in table.where(is_bad, name))
    harvest.add(rows.with_columns(dropped=first_reason(*checks)) if checks else rows)
    for level in items:
        if labels := {role: pl.lit(table.text(name)) for role, name in columns.labels(level, items).items()}:
            harvest.label(level, rows, item=pl.col(level), **labels)


def _as_type(name: str) -> pl.Expr:
    return pl.lit(name, ActivityType)


class _Columns:
    """Chooses columns, and notes the choices in the file's account."""

    def __init__(self, table: Table, harvest: Harvest) -> None:
        self.table, self.given, self.chosen = table, harvest.options.columns, harvest.file.columns

    def candidates(self, role: str, usual: list[str]) -> list[str]:
        if role not in self.given:
            claimed = self.table.matching(self.given.values())
            return [name for name in self.table.matching(usual) if name not in claimed]
        if not self.table.has(self.given[role]):
            raise self.table.lacks(repr(self.given[role]), f"Check --column {role}=.")
        return self.table.matching([self.given[role]])

    def optional(self, role: str, usual: list[str]) -> str | None:
        for name in self.candidates(role, usual):
            if self.table.frame[name].count() or self.table.frame.is_empty():
                return self.chosen.setdefault(role, name)
        return None

    def required(self, role: str, usual: list[str]) -> str:
        if name := self.optional(role, usual):
            return name
        raise self.table.lacks(role, f"Name the right one, as in --column {role}=NAME.")

    def items(self) -> dict[Level, str]:
        """With one kind of item, it is filed under `course` whatever it is."""
        course, resource = (self.table.matching(usual) for usual in (spellings.COURSE, spellings.RESOURCE))
        if course and resource and not self.candidates("item", spellings.ITEM):
            self.chosen.update(course=course[0], resource=resource[0])
            return {"course": course[0], "resource": resource[0]}
        return {"course": self.required("item", [*spellings.ITEM, *spellings.COURSE, *spellings.RESOURCE, "title"])}

    def labels(self, level: Level, items: dict[Level, str]) -> dict[str, str]:
        if len(items) > 1:
            return dict(zip(["title"], self.table.matching(spellings.TITLES[level]), strict=False))
        kinds = zip((spellings.ITEM, spellings.COURSE, spellings.RESOURCE), spellings.TITLES.values(), strict=True)
        titles = next((names for usual, names in kinds if items[level] in self.table.matching(usual)), [])
        found = {
            "title": self.optional("title", [*titles, "title"] * bool(titles)),
            "url": self.optional("url", spellings.URL),
        }
        return {role: name for role, name in found.items() if name}

    def times(self) -> list[tuple[str, pl.Series]]:
        """Best first. A training record has several, and the later ones fill the gaps in the earlier."""
        table, general = self.table, self.candidates("time", spellings.TIME)
        others = (
            []
            if "time" in self.given
            else table.matching([*spellings.COMPLETED, *spellings.STARTED, *spellings.OTHER_TIME])
        )
        found = {name: table.measure(name) for name in general or others}
        clocks = [name for name in general if table.text(name).drop_nulls().head(20).str.contains(_CLOCK).mean() == 1]
        dates = [name for name in general if name not in clocks]
        if clocks and dates:  # a date in one column, and the time of day in another
            date = table.text(dates[0]).str.strip_suffix(" 00:00:00")
            found = {dates[0]: date + (" " + table.text(clocks[0])).fill_null("")}
        elif general:
            found = {general[0]: found[general[0]]}
        if found:
            self.chosen["time"] = ", ".join([*found, *clocks[: bool(dates)]])
        return list(found.items())

    def type(self) -> str | None:
        """Of several columns such as `type` and `status`, the one whose values are best understood."""

        def understood(name: str) -> int:
            return sum(
                count
                for cell, count in self.table.text(name).head(1000).value_counts().iter_rows()
                if cell and event_type(cell)
            )

        candidates = self.candidates("type", spellings.TYPE)
        return self.chosen.setdefault("type", max(candidates, key=understood)) if candidates else None


def _types(table: Table, column: str) -> pl.Series:
    text = table.frame[column].cast(pl.String)
    types = {cell: event_type(cell) for cell in text.unique().drop_nulls().sort() if cell.strip()}
    if unknown := [spelling for spelling, name in types.items() if name is None]:
        shown = ", ".join(repr(spelling.strip()[:40]) for spelling in unknown[:8]) + (
            ", ..." if len(unknown) > 8 else ""
        )
        logger.warning(
            "%s: %s events of an unknown type count as views: %s.", table.name, f"{text.is_in(unknown).sum():,}", shown
        )
    known = {spelling: name or "view" for spelling, name in types.items()}
    return text.replace_strict(known, default=None, return_dtype=ActivityType)


def _staff_checks(table: Table) -> list[tuple[pl.Expr, str]]:
    """Only where `role` is a role on the platform: as a job title, "teacher" is a learner like any other."""
    for name in table.matching(["role"]):
        roles = table.text(name).str.to_lowercase().str.replace_all(" ", "")
        if roles.is_in(_LEARNER_ROLES).any():
            return [(pl.lit(roles).is_in(_STAFF_ROLES), STAFF)]
    return []
