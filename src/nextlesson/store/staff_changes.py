"""A change of who is staff, with all that follows from it."""

from collections.abc import Sequence

import sqlalchemy as sa

from nextlesson.data.staff import StaffRule
from nextlesson.store import derived, identities, merging, staff, versions
from nextlesson.store.facts import Source


def change(connection: sa.Connection, source: Source, rules: Sequence[StaffRule]) -> None:
    """For an import or the console. With no rules, it applies the stored ones to what an import has merged."""
    # 0.1.0 recorded its staff as it did those whom an id map leaves out.
    canonical = identities.resolved(connection, {each.person for each in rules if not each.is_staff})
    if left_out := [person for person, learner in canonical.items() if learner is None]:
        merging.merge_learners(connection, source, {person: person for person in left_out})
        versions.relearn(connection)
    staff.put(connection, source, rules)
    if staff.apply_rules(connection):
        derived.rebuild(connection)
        versions.relearn(connection)
