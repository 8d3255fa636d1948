"""Events that a platform sends as they happen. They count at once."""

import time
from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sa

from nextlesson.data.dataset import Dataset
from nextlesson.store import activity, derived, intake, merging, staff, synced_copies
from nextlesson.store.facts import Source
from nextlesson.store.labels import put_labels
from nextlesson.store.state import own_settings_in, put_own_settings, settings_in


def add(connection: sa.Connection, route: str, batches: Sequence[intake.Batch], oldest: float) -> list[Counter[str]]:
    """Returns each batch's count of each outcome."""
    new, outcomes = intake.add(connection, batches, oldest)
    if new:
        derived.update(connection, new)
        synced_copies.replace_by_live_events(connection, new)
        merging.remember_addresses(connection, {row.learner for row in new})
    activity.count_arrivals(connection, ((route, outcome) for outcome in outcomes), time.time())
    return outcomes


def add_read(connection: sa.Connection, route: str, source: Source, data: Dataset, oldest: float) -> Counter[str]:
    """For what a reader has made of statements or envelopes, which say more than events do."""
    intake.void(connection, source, data.report.voided)
    if len(data.events):
        _settle(connection, source, data)
    [outcome] = add(connection, route, [intake.Batch(source, intake.events_of(intake.all_events(data)))], oldest)
    if len(data.events):
        put_labels(connection, source, data)
    if data.report.staff and (people := staff.put(connection, source, data.report.staff)):
        staff.apply_rules(connection, people)
    if dropped := Counter(data.report.dropped):
        activity.count_arrivals(connection, [(route, dropped)], time.time())
    return outcome + dropped


def _settle(connection: sa.Connection, source: Source, data: Dataset) -> None:
    own, changes = own_settings_in(connection), settings_in(connection).brought_by(data.report.options)
    kept = {name: getattr(own, name) for name in ("level", "home") if getattr(own, name) is not None}
    if (changed := own.after(changes | kept)) != own:
        put_own_settings(connection, changed)
    if changes["item_ids"]:
        merging.merge_items(connection, source, changes["item_ids"])
    if id_map := data.report.options["earlier_ids"]["learners"]:
        merging.merge_learners(connection, source, id_map)
