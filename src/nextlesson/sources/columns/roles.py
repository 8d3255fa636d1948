"""Which column of an ordinary table plays which role: by its name, and checked against its values."""

import polars as pl

from nextlesson.data.event_types import event_type
from nextlesson.errors import Option
from nextlesson.sources import spellings
from nextlesson.sources.import_buffer import ImportBuffer
from nextlesson.sources.io.tables import Table
from nextlesson.sources.options import Level
from nextlesson.sources.spellings import key_of

SAMPLED = 200
_PERSONS_NAME = r"^\p{L}[\p{L}'.-]*(,? \p{L}[\p{L}'.-]*)+$"
_NO_DAY = r"^1899-12-3\d[ T]"  # the day that a spreadsheet gives to a time of day
_CLOCK = r"^\d{1,2}:\d\d(:\d\d)?( ?[AaPp][Mm])?$"
_DATE = r"\w[./ -]+\w+[.,/ -]+\d|^([2-9]\d{4}|\d{6,})([.,]\d+)?([eE]\+?\d+)?$"


class Columns:
    """Chooses a column for each role, and records the choice in the file's report."""

    def __init__(self, table: Table, buffer: ImportBuffer) -> None:
        self.table, self.given, self.chosen = table, buffer.options.columns, buffer.file.columns

    def optional(self, role: str, usual: list[str]) -> str | None:
        found = self._candidates(role, usual)
        return self.chosen.setdefault(role, found[0]) if found else None

    def learner(self) -> str:
        """A column of people's names only where there is nothing better, because names repeat."""
        found = sorted(
            self._candidates("learner", spellings.LEARNER), key=lambda name: self._mostly(name, _PERSONS_NAME)
        )
        if not found:
            raise self.table.lacks("learner", "Name the right one with ", Option("column", ("NAME",), "learner"), ".")
        return self.chosen.setdefault("learner", found[0])

    def items(self) -> dict[Level, str]:
        """The item column of each level. A table with only one has it under `course`, whatever it holds."""
        course, resource = (self._usual(usual) for usual in (spellings.COURSE, spellings.RESOURCE))
        if course and resource and not self._candidates("item", spellings.ITEM):
            self.chosen.update(course=course[0], resource=resource[0])
            return {"course": course[0], "resource": resource[0]}
        if name := self.optional("item", [*spellings.ITEM, *spellings.COURSE, *spellings.RESOURCE]):
            return {"course": name}
        raise self.table.lacks("item", "Name the right one with ", Option("column", ("NAME",), "item"), ".")

    def labels(self, level: Level, items: dict[Level, str]) -> dict[str, str]:
        if len(items) > 1:
            return dict(zip(["title"], self._usual(spellings.TITLES[level]), strict=False))
        kinds = zip((spellings.ITEM, spellings.COURSE, spellings.RESOURCE), spellings.TITLES.values(), strict=True)
        titles = next((names for usual, names in kinds if items[level] in self.table.matching(usual)), [])
        titles = [name for name in titles if items[level] not in self.table.matching([name])]
        # Beside anything but `item`, a column named Title may well be a job title.
        titles += ["title"] * (key_of(items[level]) in ("item", "itemid"))
        found = {"title": self.optional("title", titles), "url": self.optional("url", spellings.URL)}
        return {role: name for role, name in found.items() if name}

    def times(self, has_types: bool) -> dict[str, pl.Series]:
        """The time columns, best first. Later ones fill the gaps in earlier ones."""
        general = self._candidates("time", spellings.TIME)
        dated = [name for name in general if self.is_date(name)][:1]
        if "time" in self.given or (dated and has_types):
            names = dated or general
        else:
            completed, others = (
                [name for name in self._usual(usual) if self.is_date(name)]
                for usual in (spellings.COMPLETED, [*spellings.STARTED, *spellings.OTHER_TIME])
            )
            names = [*completed, *(dated or others)] or general[:1]  # such as 1, 2, 3, which give only an order
        if names:
            self.chosen["time"] = ", ".join(names)
        return {name: self._with_clock(name) for name in names}

    def types(self) -> list[str]:
        """The type columns with known values, best first; failing that, the first with a type column's name."""

        def understood(name: str) -> int:
            counts = self.table.frame[name].head(5 * SAMPLED).cast(pl.String).drop_nulls().value_counts()
            return sum(count for cell, count in counts.iter_rows() if event_type(cell))

        candidates = self._candidates("type", spellings.TYPE)
        found = sorted(filter(understood, candidates), key=understood, reverse=True) or candidates[:1]
        if found:
            self.chosen["type"] = ", ".join(found)
        return found

    def is_date(self, name: str) -> bool:
        return self._mostly(name, _DATE) and not self._mostly(name, _NO_DAY)

    def _with_clock(self, name: str) -> pl.Series:
        """`Start Date` takes its time of day from `Start Time`."""
        for other in self.table.matching([key_of(name).replace("date", "time")]):
            if other != name and (self._mostly(other, _CLOCK) or self._mostly(other, _NO_DAY)):
                date, clock = (self.table.measure(each).cast(pl.String) for each in (name, other))
                return date.str.replace(r" 00:00:00[.0]*$", "") + (" " + clock.str.replace(_NO_DAY, "")).fill_null("")
        return self.table.measure(name)

    def _mostly(self, name: str, pattern: str) -> bool:
        sample = self.table.sample(name, SAMPLED)
        return bool(2 * sample.str.contains(pattern).sum() >= max(1, len(sample)))

    def _candidates(self, role: str, usual: list[str]) -> list[str]:
        if role not in self.given:
            return self._usual(usual)
        if not self.table.has(self.given[role]):
            raise self.table.lacks(repr(self.given[role]), "Check ", Option("column", role=role), ".")
        return self.table.matching([self.given[role]])

    def _usual(self, usual: list[str]) -> list[str]:
        claimed, frame = self.table.matching(self.given.values()), self.table.frame
        return [
            name
            for name in self.table.matching(usual)
            if name not in claimed and (frame[name].count() or not len(frame))
        ]
