"""Adding and changing items, learners' attributes and prerequisites."""

import re
from collections.abc import Mapping, Sequence

import polars as pl
from fastapi import Request

from nextlesson.data.attribute_words import is_work_or_study
from nextlesson.data.attributes import EMPTY, attribute_uses, names_people
from nextlesson.errors import InputError
from nextlesson.pipeline.ids import cell_of
from nextlesson.service.http.auth import CurrentWorker, guarded, source_of
from nextlesson.service.http.schemas import Batch, Changed, Id, Item, Learner, Prerequisite
from nextlesson.service.limits import MAX_FIELDS
from nextlesson.sources.columns.times import ADVICE
from nextlesson.sources.options import Options
from nextlesson.sources.reading import in_audiences
from nextlesson.sources.side_tables import timestamps_of
from nextlesson.store import catalogue, items, learners, merging, prerequisites

router = guarded("write", tag="tables")
Changes = dict[str, dict[str, str | None]]


@router.put("/v1/items")
def put_items(request: Request, worker: CurrentWorker, sent: Batch[Item]) -> Changed:
    """Add or update. A change counts from the next answer on, with no retraining."""
    snapshot = worker.models.now()
    changes = _changes([(snapshot.item_id(each.item), each.model_dump(exclude_unset=True)) for each in sent], "item")
    table = _table(changes, "item")
    tags = [column for column in table if column.name not in Item.model_fields]
    left_out = {column.name: "identifies a person" for column in tags if names_people(column)}
    for role in {"opens", "closes"} & set(table.columns):
        text = table[role].replace("0", None)
        seconds = timestamps_of(text, role, role, Options(timezone=snapshot.settings.timezone))
        for item, written, moment in zip(table["item"], text, seconds.cast(pl.String), strict=True):
            if written and not moment:
                raise InputError(f"{role}: cannot read {written!r}. {ADVICE}")
            changes[item] |= {role: moment} if written or role in changes[item] else {}
    with worker.store.writing() as connection:
        items.put(connection, source_of(request), _without(changes, left_out))
        if tags:  # the other fields cannot break a prerequisite, and the check reads the whole catalogue
            catalogue.checked_listing(connection)
    return Changed(received=len(sent), left_out=left_out)


@router.put("/v1/learners")
def put_learners(request: Request, worker: CurrentWorker, sent: Batch[Learner]) -> Changed:
    """Add or update attributes. Those that neither steer lists nor gate an item are left out and named."""
    snapshot = worker.models.now()
    changes = _changes([(each.learner, each.model_dump()) for each in sent], "learner")
    table = _table(changes, "learner")
    # Whether a column is nearly unique is judged at training, over all learners.
    wanted = {*snapshot.settings.attributes_on, *filter(is_work_or_study, table.columns)}
    uses = attribute_uses(table, wanted, in_audiences=in_audiences(snapshot.engine.catalogue.table))
    left_out = {name: why for name, why in uses.left_out.items() if why != EMPTY}
    with worker.store.writing() as connection:
        learners.put_attributes(connection, source_of(request), _without(changes, left_out))
        merging.remember_addresses(connection, changes)
    return Changed(received=len(sent), left_out=left_out)


@router.put("/v1/prerequisites")
def put_prerequisites(request: Request, worker: CurrentWorker, sent: Batch[Prerequisite]) -> Changed:
    """Add pairs, or change their `any_of`. Unknown items and circles are refused."""
    snapshot = worker.models.now()
    needs = [
        (snapshot.item_id(each.item), snapshot.item_id(each.requires), each.any_of and each.any_of.lower())
        for each in sent
    ]
    with worker.store.writing() as connection:
        prerequisites.put(connection, source_of(request), needs)
        catalogue.checked_listing(connection)
    return Changed(received=len(sent))


@router.delete("/v1/prerequisites", status_code=204)
def delete_prerequisite(request: Request, worker: CurrentWorker, item: Id, requires: Id) -> None:
    snapshot = worker.models.now()
    with worker.store.writing() as connection:
        prerequisites.remove(connection, source_of(request), snapshot.item_id(item), snapshot.item_id(requires))


def _changes(rows: Sequence[tuple[str, Mapping[str, object]]], key: str) -> Changes:
    """By id, as text, with the fields' names in lower case. Of two rows with one id the later counts."""
    changes: Changes = {}
    own_fields = (Item if key == "item" else Learner).model_fields
    for place, (row_id, fields) in enumerate(rows):
        for written, value in fields.items():
            name = written.strip().casefold()
            if not re.fullmatch(r"\w[^\0]{0,99}", name) or (name != written and name in own_fields):
                raise InputError(f"body[{place}]: {written[:100]!r} cannot be a field's name.")
            cell = str(value).lower() if isinstance(value, bool) else cell_of(value)
            changes.setdefault(row_id, {}).update({} if name == key else {name: cell or None})
    return changes


def _table(changes: Changes, key: str) -> pl.DataFrame:
    names = sorted({name for cells in changes.values() for name in cells})
    if len(names) > MAX_FIELDS:
        raise InputError(f"body: a batch may use at most {MAX_FIELDS} different fields.")
    return pl.DataFrame(
        [{key: own, **cells} for own, cells in changes.items()], dict.fromkeys([key, *names], pl.String)
    )


def _without(changes: Changes, names: Mapping[str, str]) -> Changes:
    return {own: {name: cell for name, cell in cells.items() if name not in names} for own, cells in changes.items()}
