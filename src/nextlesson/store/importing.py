"""Exports and side tables into the store. All of the input is read and checked before anything is written."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl
import sqlalchemy as sa

from nextlesson.data.dataset import EVENT_SCHEMA, Dataset
from nextlesson.data.event_types import event_weights
from nextlesson.data.import_report import ImportReport
from nextlesson.errors import InputError, Option
from nextlesson.sources.id_map import read_id_map
from nextlesson.sources.io.opening import Source
from nextlesson.sources.options import Options
from nextlesson.sources.prerequisites import FROM_AVAILABILITY
from nextlesson.sources.reading import read, read_changes
from nextlesson.store import catalogue, identities, intake, learners, schema
from nextlesson.store.database import Store
from nextlesson.store.state import put_settings, settings_in

CHUNK = 20_000  # events per transaction, so that a running service can write in between
LEASE_SECONDS = 30
SOURCE = "import"


@dataclass(frozen=True)
class Files:
    events: Sequence[Source] = ()
    items: "Source | None" = None
    learners: "Source | None" = None
    prerequisites: "Source | None" = None
    weights: Mapping[str, float] = field(default_factory=dict)
    use_attributes: Collection[str] = ()
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Incoming:
    files: Files
    data: Dataset  # its events keep their ids and `UNCOMPLETE` types


def prepare(store: Store, files: Files) -> Incoming:
    """Read and check the files, with the options that the store's earlier input used."""
    with store.reading() as connection:
        settings = settings_in(connection)
    if settings.level and files.options.get("level", settings.level) != settings.level:
        problem = f"This store holds events at {settings.level} level."
        raise InputError(problem, " For another level, name a new, empty store with ", Option("data"), ".")
    options = settings.reading() | dict(files.options)
    if files.events:
        sides = {"items": files.items, "learners": files.learners, "prerequisites": files.prerequisites}
        data = read(files.events, **sides, use_attributes=files.use_attributes, **options)  # type: ignore[arg-type]
        intake.check_ids(data.events)
        if data.events.is_empty():  # so they must not fix the store's level
            settled = {**data.report.options, "level": options["level"]}
            data = replace(data, report=replace(data.report, options=settled))
    else:
        data = _side_tables(store, files, options, {*settings.sensitive, *_names(files.use_attributes)})
    event_weights(files.weights)
    for learner in () if data.learners is None else data.learners["learner"]:
        identities.checked_id(learner, "learner")
    tables = {name: _unescaped(table) for name, table in vars(data).items() if isinstance(table, pl.DataFrame)}
    return Incoming(files, replace(data, **tables))  # type: ignore[arg-type]


def begin(store: Store, incoming: Incoming) -> None:
    """Write the catalogue and the rules. It is the last step at which input can be refused."""
    with store.writing() as connection:
        _write_rules(connection, incoming)
        lease(connection, LEASE_SECONDS)


def finish(
    store: Store, incoming: Incoming, oldest: float, progress: Callable[[float], None] = lambda done: None
) -> Counter[str]:
    """Write learners and events, and count the outcomes. If interrupted, importing again adds the rest."""
    data, outcome, done = incoming.data, Counter[str](), 0
    for cells in _cells_by_id(data.learners, CHUNK):
        with store.writing() as connection:
            learners.put_attributes(connection, cells, is_live=False)
            lease(connection, LEASE_SECONDS)
    voided = data.report.voided
    for chunk in _chunks_by_learner(data.events):
        batch, voided = intake.Batch(SOURCE, intake.events_of(chunk), is_live=False, voided=voided), ()
        with store.writing() as connection:
            outcome += intake.add(connection, [batch], oldest)[0] if batch.events or batch.voided else Counter()
            lease(connection, LEASE_SECONDS)
        progress((done := done + len(chunk)) / max(1, len(data.events)))
    with store.writing() as connection:
        lease(connection, 0)
    return outcome


def write_labels(connection: sa.Connection, data: Dataset) -> None:
    """Store what a reader found besides events: aliases, and items' titles and links."""
    before = settings_in(connection)
    put_settings(connection, after := before.after(data.report.options))
    if merged := catalogue.merge_items(connection, dict(after.item_ids.items() - before.item_ids.items())):
        intake.move_items(connection, merged)
        catalogue.check_rules(connection)
    if id_map := data.report.options["earlier_ids"]["learners"]:
        identities.add_aliases(connection, id_map)
    if data.items is not None:
        for cells in _cells_by_id(data.items[data.report.listed_items :], CHUNK):
            catalogue.label_items(connection, cells)


def _write_rules(connection: sa.Connection, incoming: Incoming) -> None:
    files, data, settings = incoming.files, incoming.data, settings_in(connection)
    remembered = {name: files.options[name] for name in ("timezone", "dates", "site_url") if name in files.options}
    sensitive = sorted({*settings.sensitive, *_names(files.use_attributes)})
    weights = settings.weights | dict(files.weights)
    put_settings(connection, msgspec.structs.replace(settings, **remembered, sensitive=sensitive, weights=weights))
    if data.items is not None:
        for cells in _cells_by_id(data.items[: data.report.listed_items], CHUNK):
            catalogue.put_items(connection, cells)
    write_labels(connection, data)
    if files.prerequisites is not None:
        catalogue.flag_used(connection, data.events["item"].unique().to_list(), ())
        is_listed = ~pl.col("any_of").str.starts_with(FROM_AVAILABILITY).fill_null(False)
        catalogue.replace_imported_prerequisites(connection, data.prerequisites.filter(is_listed).rows())
    catalogue.check_rules(connection)


def _side_tables(store: Store, files: Files, options: dict[str, Any], sensitive: Collection[str]) -> Dataset:
    with store.reading() as connection:
        items = catalogue.listing(connection).items
        ids = learners.everyone(connection) if files.learners is not None else []
    learner_table = pl.DataFrame({"learner": ids}, {"learner": pl.String}).with_columns(**dict.fromkeys(sensitive))
    sides = read_changes(files.items, files.learners, files.prerequisites, items, learner_table, options)
    has_parents = sides.items is not None and "parent" in sides.items and sides.items["parent"].count()
    if options["level"] is None and has_parents:
        return _side_tables(store, files, options | {"level": "course"}, sensitive)  # it lists their resources too
    report = ImportReport(
        options=options | {"earlier_ids": vars(read_id_map(Options(**options)))},
        listed_items=0 if sides.items is None else len(sides.items),
    )
    data = Dataset(EVENT_SCHEMA.to_frame().with_columns(id=None), sides.items, sides.learners, report=report)
    return data if sides.prerequisites is None else replace(data, prerequisites=sides.prerequisites)


def _unescaped(table: pl.DataFrame) -> pl.DataFrame:
    """An exported CSV has an apostrophe before whatever a spreadsheet would run as a formula."""
    return table.with_columns(pl.col(pl.String).str.replace(r"^'([=+\-@])", "$1"))


def _names(columns: Collection[str]) -> list[str]:
    return [name.strip().casefold() for name in columns]


def _cells_by_id(table: pl.DataFrame | None, size: int) -> Iterator[dict[str, catalogue.Cells]]:
    for part in () if table is None else table.iter_slices(size):
        yield {row.pop(part.columns[0]): row for row in part.iter_rows(named=True)}


def _chunks_by_learner(events: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Identical events are numbered within a batch, so each learner's events must be in one chunk."""
    grouped = events.sort("learner", maintain_order=True)
    starts = grouped["learner"].is_first_distinct().arg_true().to_numpy()
    cuts = starts[np.unique(starts // CHUNK, return_index=True)[1]].tolist() or [0]
    for start, end in zip(cuts, [*cuts[1:], len(grouped)], strict=True):
        yield grouped[start:end]


def lease(connection: sa.Connection, seconds: float) -> None:
    """Hold off training for this long, so that it never sees half an import."""
    connection.execute(schema.state.update().values(importing_until=time.time() + seconds))
