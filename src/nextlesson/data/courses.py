"""Which items are runs of one course. Models and rules know a course by the number of its first run."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from nextlesson.data.arrays import NONE, Bools, Ints, offsets_of
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.run_inference import inferred_runs, start_times


@dataclass(frozen=True)
class Courses:
    of_item: Ints  # each item's course; an item with no other runs is its own
    newest_first: Ints  # the items, in the order in which runs are preferred
    is_stated: Bools  # by item: it has a `run_of`, or another's names it
    aliases: dict[str, str]  # from each value of `run_of` that is no item's id, to the course's first run

    @classmethod
    def of(cls, catalogue: Catalogue, usage: pl.DataFrame, prerequisites: pl.DataFrame) -> Self:
        """From the column `run_of`, and from the items' names and use."""
        items = pl.DataFrame({"item": catalogue.ids, "run_of": catalogue.column("run_of")}).with_row_index("number")
        stated = items.select("number", group="run_of").drop_nulls()
        named = items.select("number", group="item").join(stated, on="group", how="semi")
        groupings = [pl.concat([stated, named]), *inferred_runs(catalogue, usage, prerequisites)]
        of_item = _connected(len(catalogue), [each for each in groupings if len(each)])
        others = stated.join(named, on="group", how="anti")
        aliases = dict(zip(others["group"], catalogue.ids.gather(of_item[others["number"].to_numpy()]), strict=True))
        is_stated = np.isin(np.arange(len(catalogue)), groupings[0]["number"])
        courses = cls(of_item, np.arange(len(catalogue)), is_stated, aliases)
        if not courses.has_runs:
            return courses
        oldest_first = np.argsort(start_times(catalogue, usage).to_numpy(), kind="stable")
        return replace(courses, newest_first=oldest_first[::-1].copy())

    def as_items(self, ids: pl.Expr) -> pl.Expr:
        return ids.replace(self.aliases) if self.aliases else ids

    @cached_property
    def is_first_run(self) -> Bools:
        is_first: Bools = self.of_item == np.arange(len(self.of_item))
        return is_first

    @cached_property
    def has_runs(self) -> bool:
        return not self.is_first_run.all()

    def of_each(self, items: Ints) -> Ints:
        """Padding stays as it is."""
        return np.where(items < 0, items, self.of_item[items.clip(min=NONE)]) if self.has_runs else items

    @cached_property
    def runs_by_course(self) -> tuple[Ints, Ints]:
        """Where each course's runs start, and the runs, newest first."""
        runs = self.newest_first[np.argsort(self.of_item[self.newest_first], kind="stable")]
        return offsets_of(np.bincount(self.of_item, minlength=len(runs))), runs

    def runs_of(self, item: int) -> list[int]:
        """All the runs of this item's course, newest first."""
        (offsets, runs), course = self.runs_by_course, self.of_item[item]
        return [int(run) for run in runs[offsets[course] : offsets[course + 1]]]

    def groups(self) -> list[list[int]]:
        """The runs of each course that has several."""
        return [self.runs_of(course) for course in np.flatnonzero(np.diff(self.runs_by_course[0]) > 1).tolist()]

    def in_any_run(self, flags: Bools) -> Bools:
        """By item, whether any run of its course is flagged."""
        if not self.has_runs:
            return flags
        return np.bincount(self.of_item[flags], minlength=len(flags))[self.of_item] > 0


def _connected(count: int, groupings: list[pl.DataFrame]) -> Ints:
    """For each item, the lowest number that it is joined to through any of the groups."""
    lowest, before = np.arange(count, dtype=np.int32), None
    while before is None or not np.array_equal(lowest, before):
        before = lowest.copy()
        for grouping in groupings:
            members = grouping["number"].to_numpy()
            found = grouping.with_columns(lowest=lowest[members]).select(pl.min("lowest").over("group"))
            np.minimum.at(lowest, members, found.to_series().to_numpy())
        lowest = lowest[lowest]
    return lowest
