"""A person is enrolled while any of their enrolments in a course is live.

An event may name its enrolment: a section, a run or a method of enrolling. A withdrawal or suspension that names none
ends them all.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

BEGINNINGS, ENDINGS = ("enrol", "assign"), ("withdraw", "suspend")
_PAIR = ("learner", "item")


class Change(NamedTuple):
    """An event of one of the types above."""

    row: int
    learner: str
    item: str
    time: float | None
    type: str
    enrolment: str | None


Live = dict[tuple[str, str], set[str]]  # by learner and item, the enrolments


def superseded(changes: Sequence[Change], live: Live) -> set[int]:
    """The rows that do not count, of changes that are in time order. `live` is brought up to date.

    They are the endings that leave another enrolment live, and an `enrol` that another source knows to be an `assign`.
    """
    assigned = {(each.learner, each.item, each.time) for each in changes if each.type == "assign" and each.time}
    rows = set()
    for row, learner, item, time, kind, enrolment in changes:
        own = live.setdefault((learner, item), set())
        if kind == "enrol" and (learner, item, time) in assigned:
            rows.add(row)
        if kind in BEGINNINGS:
            own.update([enrolment] if enrolment else ())
        else:
            own.difference_update([enrolment] if enrolment else [*own])
            if own:
                rows.add(row)
    return rows


def settled(events: pl.DataFrame, earlier: Iterable[Sequence[str]] = ()) -> tuple[pl.DataFrame, list[list[str]]]:
    """Events in time order, without those that are superseded.

    Also returns the learner, item and enrolments wherever several are live. They are `earlier` to later events.
    """
    live = {(learner, item): set(enrolments) for learner, item, *enrolments in earlier}
    if rows := superseded(_changes_in_doubt(events, live), live):
        events = events.filter(~pl.int_range(pl.len()).is_in(rows))
    return events, [[*pair, *sorted(enrolments)] for pair, enrolments in live.items() if len(enrolments) > 1]


def _changes_in_doubt(events: pl.DataFrame, live: Live) -> list[Change]:
    """Most people have one enrolment in a course, which needs no settling."""
    kind, enrolment = pl.col("type"), pl.col("enrolment")
    if "enrolment" not in events.columns:
        if not live and not (events["type"] == "assign").any():
            return []
        events = events.with_columns(enrolment=pl.lit(None, pl.String))
    changes = events.with_row_index("row").select(Change._fields).filter(kind.is_in([*BEGINNINGS, *ENDINGS]))
    has_several = enrolment.drop_nulls().n_unique() > 1
    pairs = changes.group_by(_PAIR).agg(is_in_doubt=has_several | ((kind == "assign").any() & (kind == "enrol").any()))
    earlier = pl.DataFrame([*live], dict.fromkeys(_PAIR, pl.String), orient="row")
    pairs = pl.concat([pairs.filter("is_in_doubt").select(_PAIR), earlier])
    return list(map(Change._make, changes.join(pairs, on=_PAIR, how="semi", maintain_order="left").iter_rows()))
