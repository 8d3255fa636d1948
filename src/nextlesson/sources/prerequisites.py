"""Prerequisites from a table, and from Moodle's availability conditions in a catalogue."""

from collections.abc import Callable, Iterator
from itertools import product
from math import prod

import msgspec
import polars as pl

from nextlesson.data.prerequisites import PREREQUISITE_SCHEMA
from nextlesson.errors import InputError
from nextlesson.sources.io.tables import Table

MAX_GROUPS = 1_000  # per item, once nested conditions are multiplied out
PREVIOUS_ACTIVITY = -1
FROM_AVAILABILITY = "availability "  # starts the label of a group that came from the catalogue


class _Condition(msgspec.Struct):
    op: str = ""
    c: "list[_Condition]" = []
    type: str = ""
    cm: int = 0
    e: int = 0


def listed_prerequisites(table: Table, rename: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    item, required = table.matching(["item", "course", "course id"]), table.matching(["requires", "prerequisite"])
    if not item or not required:
        raise table.lacks("'item' or 'requires'", "Each row says that an item requires another.")
    columns = {"item": table.ids(item[0]), "requires": table.ids(required[0])}
    for name, ids in zip((item[0], required[0]), columns.values(), strict=True):
        table.refuse_if(ids.is_null(), name, "Fill it in or remove the row.")
    labels = table.dump("any_of")["any_of"].str.to_lowercase()
    return pl.DataFrame({**{name: rename(ids) for name, ids in columns.items()}, "any_of": labels}, PREREQUISITE_SCHEMA)


def availability_prerequisites(items: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(
        list(_rows(items)) if "availability" in items.columns else [], PREREQUISITE_SCHEMA, orient="row"
    )


def _rows(items: pl.DataFrame) -> Iterator[tuple[str, str, str]]:
    ids = set(items["item"])
    previous: dict[str | None, str] = {}  # by course
    for row in items.iter_rows(named=True):
        item, before = row["item"], previous.get(row.get("parent"))
        previous[row.get("parent")] = item if row.get("kind") != "label" else before or item
        try:
            groups = _groups(msgspec.json.decode(row["availability"] or "{}", type=_Condition, strict=False), item)
        except (msgspec.MsgspecError, RecursionError) as error:
            raise InputError(f"The availability of {item!r} is not Moodle's JSON: {error}.") from None
        for number, group in enumerate(
            groups if before else [each for each in groups if PREVIOUS_ACTIVITY not in each]
        ):
            for module in group:
                required = (
                    before if module == PREVIOUS_ACTIVITY else str(module) if str(module) in ids else f"module-{module}"
                )
                yield item, str(required), f"{FROM_AVAILABILITY}{number}"


def _groups(condition: _Condition, item: str) -> list[list[int]]:
    """The condition as an AND of ORs of modules. Conditions other than completion count as met."""
    if condition.type:
        return [[condition.cm]] if condition.type == "completion" and condition.e in (1, 2) else []
    parts = [_groups(each, item) for each in condition.c]
    if condition.op == "&":
        return [group for part in parts for group in part]
    if condition.op != "|" or not parts:
        return []
    if prod(map(len, parts)) > MAX_GROUPS:
        raise InputError(f"The availability of {item!r} has over {MAX_GROUPS:,} combinations. Simplify it.")
    return [sorted({module for group in choice for module in group}) for choice in product(*parts)]
