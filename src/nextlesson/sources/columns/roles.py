"""Giving every column of an ordinary table its purpose: first those that were chosen, then the ids, then the rest."""

import logging
import re
from collections.abc import Mapping, Sequence

from nextlesson.errors import InputError, Option
from nextlesson.sources.columns import identifiers, item_columns, learner_columns
from nextlesson.sources.columns.column import Column
from nextlesson.sources.columns.layout import Layout, Unused
from nextlesson.sources.columns.matrix import course_columns
from nextlesson.sources.columns.meanings import MARKERS, states_outcomes
from nextlesson.sources.columns.purposes import NO_ROLE, purpose_of
from nextlesson.sources.columns.rivals import settle_rivals
from nextlesson.sources.io.tables import Table, UnrecognisedError
from nextlesson.sources.mapping import MATRIX, SINGLE_ROLES, UNUSED, ColumnMapping

logger = logging.getLogger(__name__)


def layout_of(table: Table, mapping: ColumnMapping, named: Mapping[str, str]) -> Layout:
    """`named` is the option `columns`, from a role to a column. What is unclear is noted, and not yet raised."""
    layout = Layout(table, mapping)
    _take_given(layout, named)
    _find_ids(layout)
    _find_titles(layout)
    item = layout.first("resource") or layout.first("item")
    has_parts = item is None or not item_columns.is_course(item)
    layout.purposes |= {column: purpose_of(column, has_parts) for column in layout.undecided()}
    settle_rivals(layout)
    _check_item(layout)
    return layout


def _take_given(layout: Layout, named: Mapping[str, str]) -> None:
    for role, name in named.items():
        if (column := layout.find(name)) is None:
            raise layout.table.lacks(repr(name), "Check ", Option("column", role=role), ".")
        layout.purposes[column] = role
        if role == "time":  # a date of completion still says that the item was completed
            own, layout.time_column = purpose_of(column, has_parts=True), column
            layout.purposes[column] = own if own in MARKERS else role
    for name, role in layout.mapping.columns.items():
        if (column := layout.find(name)) and column not in layout.purposes and role not in named:
            layout.purposes[column] = Unused("it was left out by choice") if role == UNUSED else role
    layout.given = set(layout.purposes)
    for role in SINGLE_ROLES:
        if len(both := layout.having(role)) > 1:
            layout.problems.append(layout.question(both[1], f"has the same role as {both[0].name!r}. Choose one"))
    if (course := layout.first(MATRIX)) and (item := layout.first("item")):
        layout.problems.append(layout.question(course, f"is a course, but {item.name!r} names the items. Choose one"))


def _find_ids(layout: Layout) -> None:
    """By the headers, and failing that by the values."""
    if not layout.first("learner"):
        _choose_learner(layout)
    if not layout.having("item", MATRIX):
        _choose_items(layout)
    if not layout.having("item", MATRIX):
        layout.purposes |= dict.fromkeys(course_columns(layout.undecided(), layout.first("learner")), MATRIX)
    if not layout.having("item", MATRIX):
        found = item_columns.unnamed_items(layout.undecided(), layout.first("learner"), layout.file_name)
        _choose_by_values(layout, "item", found)
    if not layout.first("learner"):
        _choose_by_values(layout, "learner", learner_columns.unnamed_learners(layout.undecided(), layout.first("item")))
    if not layout.first("learner") and layout.first(MATRIX):
        _choose_name(layout)
    if not layout.first("learner"):
        names = [column.name for column in layout.undecided() if identifiers.is_persons_name(column)]
        _lacks(layout, "learner", f"Two people may share a name, so {names[0]!r} must be chosen. " if names else "")
    if not layout.having("item", MATRIX):
        _lacks(layout, "item", "", " If each course has a column of its own, say so with ", Option("mapping"), ".")


def _choose_name(layout: Layout) -> None:
    if (name := learner_columns.usable_name(layout.columns, layout.file_name)) and name not in layout.purposes:
        layout.purposes[name] = "learner"
        message = "%s has no ids of learners, so %r is used, in which no name repeats."
        logger.warning(message, layout.table.name, name.name)


def _check_item(layout: Layout) -> None:
    """Once the other columns are known, they may show that the item's header was misleading."""
    learner, items = layout.first("learner"), layout.inferred("item")
    if learner is None or len(items) != 1 or layout.first("resource"):
        return
    unused = [column for column in layout.columns if layout.purposes[column] is NO_ROLE]
    if rival := item_columns.rival_item(items[0], learner, unused, has_grades=bool(layout.having("grade", "term"))):
        _either(layout, "item", [items[0], rival])
    has_events = layout.having("time", "enrolled", "started", "completed", "passed", "progress", "assigned")
    has_outcomes = any(map(states_outcomes, layout.having("type", "grade")))
    if not has_events and not has_outcomes and item_columns.is_list_of_people(items[0], learner, layout.columns):
        layout.leave_out(items, "it may describe the learner")
        _lacks(layout, "item", f"Each learner has one {items[0].name!r}, so it may only say where they belong. ")


def _lacks(layout: Layout, role: str, first: str, *more: str | Option) -> None:
    option = Option("column", ("NAME",), role)
    # Ahead of any doubt, since in a folder a table that lacks an id is only passed over.
    at = sum(isinstance(problem, UnrecognisedError) for problem in layout.problems)
    layout.problems.insert(at, layout.table.lacks(role, f"{first}Name the right one with ", option, ".", *more))


def _either(layout: Layout, role: str, columns: Sequence[Column]) -> None:
    names, option = " or ".join(repr(column.name) for column in columns[:4]), Option("column", ("NAME",), role)
    layout.problems.append(InputError(f"{layout.table.name}: the {role} could be {names}. Choose with ", option, "."))


def _choose_learner(layout: Layout) -> None:
    ranked = learner_columns.named_learners(layout.undecided())
    for rank, column in ranked[:1]:
        layout.purposes[column] = "learner"
        for other_rank, other in ranked[1:]:
            layout.leave_out([other], f"it could be the learner too, and {column.name!r} is used")
            if other_rank == rank and not (other.depends_on(column) and column.depends_on(other)):
                _either(layout, "learner", [column, other])


def _choose_by_values(layout: Layout, role: str, found: Sequence[Column]) -> None:
    found = [column for column in found if not column.header.has_unknown] or found
    for column in found[:1]:
        layout.purposes[column] = role
        if len(found) > 1:
            _either(layout, role, found)
        else:
            logger.warning("%s: %r is taken for the %s, by its values.", layout.table.name, column.name, role)


def _choose_items(layout: Layout) -> None:
    found = item_columns.named_items(layout.undecided(), layout.first("learner"))
    if not found:
        layout.purposes |= dict.fromkeys(layout.having("resource"), "item")
        return
    learner = layout.first("learner")
    is_vague = item_columns.noun_of(found[0].header) in ("class", "topic")
    if is_vague and (learner is None or found[0].depends_on(learner)) and course_columns(layout.undecided(), learner):
        return  # a pupil's class, in a matrix
    chosen = item_columns.subject_and_number(found[0], layout.undecided())
    layout.purposes |= dict.fromkeys(chosen, "item")
    resources = [column for column in found if item_columns.is_resource(column)]
    if item_columns.is_course(found[0]) and resources and not layout.first("resource"):
        layout.purposes[resources[0]] = "resource"
    _find_titles(layout)
    for other in (column for column in found if column not in layout.purposes):
        layout.leave_out([other], f"it could be the item too, and {chosen[0].name!r} is used")
        if re.sub(r"\d+", "0", other.name) == re.sub(r"\d+", "0", chosen[0].name):  # using one would lose the rest
            problem = f"{layout.table.name} lists several items in a row, under {chosen[0].name!r} and {other.name!r}."
            layout.problems.append(InputError(f"{problem} Give each item a row of its own."))
        elif item_columns.item_rank(other.header) == item_columns.item_rank(chosen[0].header):
            message = "%s: the item could be %r or %r. The first is used."
            logger.warning(message, layout.table.name, chosen[0].name, other.name)


def _find_titles(layout: Layout) -> None:
    for role, title_role in (("item", "title"), ("resource", "resource_title")):
        for column in layout.having(role)[-1:]:
            if not layout.first(title_role) and (title := item_columns.title_of(column, layout.undecided())):
                layout.purposes[title] = title_role
