"""Which items must come before which."""

from collections.abc import Container, Mapping
from graphlib import CycleError, TopologicalSorter

import polars as pl

from nextlesson.errors import InputError

# An item needs all of its groups, and one item of each. A row with no `any_of` is a group of its own.
PREREQUISITE_SCHEMA = pl.Schema(dict.fromkeys(("item", "requires", "any_of"), pl.String))
PrerequisiteGroups = dict[int, list[list[int]]]


def prerequisite_groups(prerequisites: pl.DataFrame, numbers: Mapping[str, int]) -> PrerequisiteGroups:
    """Each item's groups, by number, with every item after those that it needs. Refuses unknown ids and cycles."""
    groups: dict[str, dict[object, list[str]]] = {}
    for row, (item, required, label) in enumerate(prerequisites.unique(maintain_order=True).iter_rows()):
        check_known(item, required, numbers)
        groups.setdefault(item, {}).setdefault(row if label is None else label, []).append(required)
    graph = {item: [each for group in own.values() for each in group] for item, own in groups.items()}
    try:
        in_order = [item for item in TopologicalSorter(graph).static_order() if item in groups]
    except CycleError as error:
        circle = " requires ".join(map(repr, reversed(error.args[1])))
        raise InputError(f"The prerequisites go in a circle: {circle}. Remove one of them.") from None
    return {numbers[item]: [[numbers[each] for each in group] for group in groups[item].values()] for item in in_order}


def check_known(item: str, required: str, known: Container[str]) -> None:
    if unknown := [each for each in (item, required) if each not in known]:
        raise InputError(
            f"The prerequisites say that {item!r} requires {required!r}, and there is no item {unknown[0]!r}. "
            "Add it to the items table, or remove that prerequisite."
        )
