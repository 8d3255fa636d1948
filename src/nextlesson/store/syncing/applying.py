"""The one transaction of a sync. All the syncs of a site are one import, and each writes only what has changed."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl
import sqlalchemy as sa

from nextlesson.data.attributes import SEPARATOR
from nextlesson.data.staff import StaffRule
from nextlesson.errors import InputError
from nextlesson.sources.connectors.contract import COHORT, Course, Snapshot
from nextlesson.sources.platform_ids import site_of
from nextlesson.store import (
    activity,
    catalogue,
    derived,
    facts,
    identities,
    import_records,
    intake,
    items,
    learners,
    reading,
    schema,
    staff,
    synced_copies,
    versions,
)
from nextlesson.store.connections import Link
from nextlesson.store.database import among, bump
from nextlesson.store.events import STORED
from nextlesson.store.facts import FILE, Cells, Fact, Source
from nextlesson.store.import_records import DONE, FULL, Details, ImportRecord
from nextlesson.store.state import change_settings, refresh_settings, settings_in
from nextlesson.store.syncing import glances
from nextlesson.store.syncing.missing_events import StoredIds, missing_events

_BY = "sync"


def apply(connection: sa.Connection, link: Link, snapshot: Snapshot, started: float, oldest: float) -> Counter[str]:
    """Fills in the link, and returns what has changed."""
    if not snapshot.courses and link.counts.get("course"):
        raise InputError(f"{link.address} listed no courses, though it had some. Check the rights of the token's user.")
    record, ids = _record(connection, link), StoredIds(connection, snapshot)
    erasures = _erase_deleted(connection, snapshot)
    changes = Counter({"course": _put_courses(connection, link.source, snapshot.courses, ids)})
    changes["learner"] = _put_learners(connection, link.source, snapshot.learners, ids)
    _put_staff(connection, link.source, snapshot)

    events = missing_events(connection, snapshot, ids, link.synced, started)
    new, [outcome] = intake.add(connection, [intake.Batch(link.source, events)], oldest)
    derived.update(connection, new)
    synced_copies.remove(connection)
    enrolled = {ids.pair(each.learner, each.item) for each in snapshot.enrolments}
    glances.update(connection, link.id, ids, enrolled, started)
    changes["event"], changes["erasure"] = outcome[STORED], erasures
    record.details.events += outcome[STORED]
    import_records.put(connection, record)
    activity.count_arrivals(connection, [(activity.IMPORTS, Counter({STORED: outcome[STORED]}))], time.time())
    if link.synced is None and reading.is_enough_to_train(connection):
        versions.request_training(connection)

    link.synced, link.problem = started, None
    link.counts = {"course": len(snapshot.courses), "user": len(snapshot.learners), "enrolment": len(enrolled)}
    link.obstacles = dict(Counter(each.obstacle for each in snapshot.courses if each.obstacle and not each.is_hidden))
    link.required = sorted({(ids.item(each.item), ids.item(one)) for each in snapshot.courses for one in each.requires})
    return changes


def _record(connection: sa.Connection, link: Link) -> ImportRecord:
    """It becomes the newest import, so that its full catalogue is the one that counts."""
    settings = settings_in(connection)
    if settings.level == "resource":
        raise InputError("A sync brings courses, and this store now recommends resources.")
    brought = {"level": "course", "platforms": [link.platform], "site_url": link.address}
    if link.platform == "Moodle" and settings.home in (None, site_of(link.address)):
        brought["home"] = site_of(link.address)  # so that the accounts in its xAPI statements keep their plain ids
    details = Details([f"Sync with {link.address}"], _BY, link.id, None, {}, brought, [], None, FULL)
    record, earlier = import_records.new(connection, details), import_records.find(connection, link.id)
    record.id, record.status, record.level = link.id, DONE, "course"
    record.details.events = earlier.details.events if earlier else 0
    import_records.put(connection, record)
    refresh_settings(connection)
    return record


def _erase_deleted(connection: sa.Connection, snapshot: Snapshot) -> int:
    """Returns how many. Someone whose accounts an id map has joined stays for as long as one of them does."""
    staying = set(identities.resolved(connection, snapshot.learners.keys() - snapshot.deleted).values()) - {None}
    deleted = identities.resolved(connection, snapshot.deleted)
    gone = {given: stored for given, stored in deleted.items() if stored not in staying}
    identities.forget(connection, {*gone, *filter(None, gone.values())}, time.time())
    return len(gone)


def _put_courses(connection: sa.Connection, source: Source, courses: Sequence[Course], ids: StoredIds) -> int:
    """Returns how many have changed. One that was deleted is hidden, and keeps its title for those who took it."""
    said: dict[str, Cells] = {ids.item(each.item): _cells(each) for each in courses}
    changed = 0
    with items.Editing(connection) as stored:
        for item, own in stored.items():
            if any(source.id in fact.sources for fact in own.facts):
                said.setdefault(item, {"hidden": "true"})
        for item, cells in said.items():
            own = stored.setdefault(item, items.Item(item))
            before, own.facts = own.facts, _restated(own.facts, source, cells)
            changed += own.facts != before
    catalogue.checked_listing(connection)
    return changed


def _cells(course: Course) -> Cells:
    return {
        **{name: getattr(course, name) for name in ("title", "description", "url", "image", "category")},
        **({"run_of": course.run_of} if course.run_of else {}),
        "tags": SEPARATOR.join(sorted(course.tags)) or None,
        "hidden": str(course.is_hidden).lower(),
        "joinable": str(course.obstacle is None).lower(),
        "opens": None,  # a course that has yet to start is offered as soon as it can be joined
        "closes": None if course.closes is None else str(course.closes),
        "audience": SEPARATOR.join(f"{COHORT}={name}" for name in course.cohorts) or None,
    }


def _put_learners(connection: sa.Connection, source: Source, people: Mapping[str, Cells], ids: StoredIds) -> int:
    """Returns how many have changed. Only the attributes that may be used are stored."""
    names = sorted({name for cells in people.values() for name in cells} - {"learner"})
    columns = {"learner": [*people]} | {name: [cells.get(name) for cells in people.values()] for name in names}
    settings = settings_in(connection)
    table = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    uses = learners.uses_of(table, settings, catalogue.listing(connection).items)
    kept = [*uses.steering, *uses.gate_only]
    change_settings(connection, attributes=sorted({*settings.attributes, *kept}))
    erased = identities.erased_until(connection, {*ids.learners, *people})
    before, after = learners.stored_facts(connection, among(schema.learners.c.learner, ids.learners)), {}
    for learner, given in ids.learners.items():
        if given in people and not erased.keys() & {learner, given}:
            own = before.get(learner, [])
            emptied = {name: None for fact in own if source.id in fact.sources for name in fact.cells}
            cells = emptied | {name: people[given].get(name) for name in kept}
            if (restated := _restated(own, source, cells)) != own:
                after[learner] = restated
    learners.put_facts(connection, after)
    return len(after)


def _restated(known: Sequence[Fact], source: Source, cells: Cells) -> list[Fact]:
    """The source speaks only where it has changed its word, or a file has said otherwise since. So corrections stay."""
    own = {name: cell for fact in known if source.id in fact.sources for name, cell in fact.cells.items()}
    latest = {
        name: cell
        for fact in known
        for name, cell in fact.cells.items()
        if (name == "hidden" if fact.is_label else fact.kind == FILE)
    }
    news = {name: cell for name, cell in cells.items() if name not in own or not own[name] == latest[name] == cell}
    if not news and any(source.id in fact.sources for fact in known):
        return list(known)
    return facts.replaced(known, source, news)


def _put_staff(connection: sa.Connection, source: Source, snapshot: Snapshot) -> None:
    """A teacher who has left a course stays its staff, or their old visits would count, unless they now study it."""
    table = schema.staff
    # A restored backup may have brought the rules of another connection's syncs.
    is_own = among(table.c.source, {each.id for each in import_records.listed(connection) if each.details.by == _BY})
    before = {
        (person, item) for person, item in connection.execute(sa.select(*table.c["learner", "course"]).where(is_own))
    }
    after = snapshot.staff | (before - {(each.learner, each.item) for each in snapshot.enrolments})
    if people := {person for person, _ in before ^ after}:
        connection.execute(table.delete().where(is_own, among(table.c.learner, people)))
        staff.put(connection, source, [StaffRule(*pair) for pair in sorted(after) if pair[0] in people])
        if staff.apply_rules(connection, set(filter(None, identities.resolved(connection, people).values()))):
            derived.rebuild(connection)
            bump(connection, "rules")
