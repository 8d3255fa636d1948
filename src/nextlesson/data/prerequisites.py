"""Which items must come before which."""

from collections.abc import Container, Mapping
from graphlib import CycleError, TopologicalSorter

import polars as pl

from nextlesson.data.arrays import Bools
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.courses import Courses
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


def needs_of_runs(prerequisites: pl.DataFrame, catalogue: Catalogue, courses: Courses) -> PrerequisiteGroups:
    """Each item's groups, as courses. The table may name a course by its `run_of`. No run requires its own course."""
    named = prerequisites.with_columns(courses.as_items(pl.col("item", "requires")))
    needs, course_of = prerequisite_groups(named, catalogue.numbers), courses.of_item.tolist()
    if not courses.has_runs:
        return needs
    as_courses = {item: [sorted({course_of[each] for each in group}) for group in own] for item, own in needs.items()}
    others = {item: [group for group in own if course_of[item] not in group] for item, own in as_courses.items()}
    return {item: groups for item, groups in others.items() if groups}


def needs_of_courses(needs: PrerequisiteGroups, courses: Courses) -> PrerequisiteGroups:
    """A course has the groups of its newest run that has any. It comes after the courses that it needs."""
    if not courses.has_runs:
        return needs
    newest = {int(courses.of_item[run]): needs[run] for run in courses.newest_first[::-1].tolist() if run in needs}
    while True:
        graph = {course: [each for group in groups for each in group] for course, groups in newest.items()}
        try:
            return {course: newest[course] for course in TopologicalSorter(graph).static_order() if newest.get(course)}
        except CycleError as error:  # the order changed from one run to the next
            required, course = error.args[1][:2]
            newest[course] = [group for group in newest[course] if required not in group]


def hidden_prerequisites(needs: PrerequisiteGroups, courses: Courses, is_out: Bools) -> dict[int, list[int]]:
    """The offered courses that no one can unlock any more, each with the group in its way. `is_out` is by item."""
    is_offered = courses.in_any_run(~is_out)
    return {
        course: group
        for course, groups in needs.items()
        for group in groups
        if is_offered[course] and not is_offered[group].any()
    }


def check_known(item: str, required: str, known: Container[str]) -> None:
    if unknown := [each for each in (item, required) if each not in known]:
        raise InputError(
            f"The prerequisites say that {item!r} requires {required!r}, and there is no item {unknown[0]!r}. "
            "Add it to the items table, or remove that prerequisite."
        )
