"""Who is staff, and where. Their events there are kept on standby, so that an overrule or an undo brings them back."""

import json
import time
from collections.abc import Collection, Iterable, Sequence

import sqlalchemy as sa

from nextlesson.data.staff import UNKNOWN_COURSE, Staff, StaffRule, spelling_of
from nextlesson.sources.staff import with_ids
from nextlesson.store import identities, schema, standby
from nextlesson.store.database import Store, among, as_json, bump, fetch, upsert
from nextlesson.store.facts import Source
from nextlesson.store.state import settings_in

Place = tuple[str, str | None]  # an item, and its course if that came with it
_staff, _aliases, _standby = schema.staff, schema.aliases, schema.standby_events
_PERSON = sa.func.coalesce(_aliases.c.learner, _staff.c.learner)
_RULES = (
    sa.select(_PERSON, *_staff.c["course", "is_staff", "is_overrule"])
    .outerjoin_from(_staff, _aliases, _aliases.c.alias == _staff.c.learner)
    .order_by(_staff.c.time)
)
_IS_ALIAS = _staff.c.learner.in_(sa.select(_aliases.c.alias).where(among(_aliases.c.learner)).correlate(None))
_RULES_OF = _RULES.where(among(_staff.c.learner) | _IS_ALIAS)
_CELLS = sa.select(*schema.items.c["item", "cells"]).where(among(schema.items.c.item))


def rules(connection: sa.Connection, people: Collection[str] | None = None) -> Staff:
    """Of these canonical ids, or of everyone."""
    if people is None:
        rows = fetch(connection, _RULES)
    else:
        rows = fetch(connection, _RULES_OF, *[as_json({*people, *map(spelling_of, people)})] * 2)
    found = [
        StaffRule(person, course, bool(is_staff), bool(is_overrule)) for person, course, is_staff, is_overrule in rows
    ]
    return Staff(with_ids(found, {}, settings_in(connection).item_ids) if found else ())


def courses_by_person(store: Store, people: Collection[str]) -> dict[str, list[str]]:
    """The courses in which each of these canonical ids is staff. For the request path."""
    rows = store.fetch_directly(_RULES_OF, *[as_json({*people, *map(spelling_of, people)})] * 2)
    found: dict[str, list[str]] = {}
    in_force = Staff(StaffRule(person, course, *map(bool, flags)) for person, course, *flags in rows)
    for person, course, *_ in rows:
        if in_force.includes(person, course):
            found.setdefault(person, []).append(course)
    return found


def courses_of(connection: sa.Connection, places: Collection[Place]) -> dict[Place, str]:
    """A resource's course is the one that came with it, or else the catalogue's. Any other item is its own."""
    settings = settings_in(connection)
    cells = fetch(connection, _CELLS, as_json({item for item, _ in places})) if settings.level == "resource" else []
    listed, courses = {item: json.loads(own).get("parent") for item, own in cells}, {}
    for item, parent in places:
        known = None if parent == UNKNOWN_COURSE else parent
        course = known or listed.get(item) or (UNKNOWN_COURSE if settings.level == "resource" else item)
        courses[item, parent] = settings.item_ids.get(course) or course
    return courses


def put(connection: sa.Connection, source: Source, given: Sequence[StaffRule]) -> set[str]:
    """Store the rules, once the events that came with them are stored. Returns whom the new ones are about.

    A rule keeps the id that it came with, so that it follows an id map and the undo of one.
    """
    found = identities.resolved(connection, {identities.checked_id(each.person, "learner") for each in given})
    canonical = {spelling_of(person): learner or person for person, learner in found.items()}
    gone = _erased_with_no_events(connection, set(canonical.values()))
    own = sa.select(*_staff.c["learner", "course", "is_staff", "is_overrule"]).where(_staff.c.source == source.id)
    known = set(map(tuple, connection.execute(own.where(among(_staff.c.learner, canonical)))))
    new = [
        rule
        for rule in dict.fromkeys(each._replace(person=spelling_of(each.person)) for each in given)
        if rule.is_overrule or not (rule in known or canonical[rule.person] in gone)
    ]
    now = time.time()  # with a microsecond between rules, as the later of two overrules counts
    rows = [
        (person, identities.checked_id(course, "course"), source.id, is_overrule, is_staff, now + number / 1e6)
        for number, (person, course, is_staff, is_overrule) in enumerate(new)
    ]
    upsert(connection, _staff, [dict(zip(_staff.c.keys(), row, strict=True)) for row in rows])
    return {canonical[rule.person] for rule in new}


def apply_rules(connection: sa.Connection, people: Collection[str] | None = None) -> bool:
    """Set aside, or bring back, the events of these people or of everyone. Returns whether any has moved."""
    staff = rules(connection, people)
    if people is None:
        held = sa.select(_standby.c.learner).where(_standby.c.staff_in.is_not(None)).distinct()
        people = {*staff.people, *connection.scalars(held)}
    changes = 0
    for table in schema.EVENT_TABLES:
        columns = table.c["learner", "item", "staff_in"]
        rows = connection.execute(sa.select(*columns).where(among(table.c.learner, people)).distinct()).all()
        courses, updates = courses_of(connection, {(row.item, row.staff_in) for row in rows}), []
        for learner, item, held_in in rows:
            course = courses[item, held_in]
            if (is_staff := staff.includes(learner, course)) != bool(held_in):
                updates.append({"own_learner": learner, "own_item": item, "staff_in": course if is_staff else None})
        if updates:
            is_row = (table.c[name] == sa.bindparam(f"own_{name}") for name in ("learner", "item"))
            connection.execute(table.update().where(*is_row), updates)
        changes += len(updates)
    if changes:
        standby.set_aside(connection, among(schema.events.c.learner, people) & schema.events.c.staff_in.is_not(None))
        standby.promote(connection, among(_standby.c.learner, people))
        bump(connection, "erasures")
    return bool(changes)


def held_counts(connection: sa.Connection, people: Iterable[str]) -> dict[str, int]:
    """How many of each person's events do not count."""
    counts = sa.select(_standby.c.learner, sa.func.count(_standby.c.digest.distinct())).group_by(_standby.c.learner)
    return dict(
        connection.execute(counts.where(among(_standby.c.learner, people), _standby.c.staff_in.is_not(None))).all()
    )


def _erased_with_no_events(connection: sa.Connection, people: Collection[str]) -> set[str]:
    """An old export must not bring back a word about them."""
    erased = identities.erased_until(connection, people).keys()
    with_events = (sa.select(table.c.learner).where(among(table.c.learner, erased)) for table in schema.EVENT_TABLES)
    return erased - set(connection.scalars(sa.union(*with_events))) if erased else set()
