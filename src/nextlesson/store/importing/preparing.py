"""Reading and checking all of an import's input, before anything is written."""

import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from nextlesson.data.dataset import EVENT_SCHEMA, Dataset
from nextlesson.data.event_types import event_weights
from nextlesson.data.import_report import ImportReport
from nextlesson.sources.assembling import FOR_A_STORE
from nextlesson.sources.id_map import read_id_map
from nextlesson.sources.mapping import TablePreview
from nextlesson.sources.options import Options
from nextlesson.sources.reading import in_audiences, read, read_changes
from nextlesson.sources.staff import overrules
from nextlesson.store import catalogue, identities, import_records, intake, learners
from nextlesson.store.database import Store
from nextlesson.store.import_records import ADD, FULL, REPLACE, Details
from nextlesson.store.importing.files import Files, digest_of
from nextlesson.store.state import StoreSettings, settings_in

_READING = ("level", "timezone", "dates", "columns", "encoding")  # the options that decide which events a file holds
_REMEMBERED = ("level", "timezone", "dates", "site_url")


@dataclass(frozen=True)
class Incoming:
    data: Dataset  # its events keep their ids and `UNCOMPLETE` types
    details: Details


def prepare(store: Store, files: Files, by: str, previews: list[TablePreview] | None = None) -> Incoming:
    """Options that are not given are those of the same files' last import, or else the store's."""
    with store.reading() as connection:
        settings, earlier = settings_in(connection), import_records.of_files(connection, files.events_digest)
        # With no events, `read_changes` gets the catalogue and finds these itself.
        in_use = in_audiences(catalogue.listing(connection).items) if files.learners and files.events else ()
        has_prerequisites = bool(files.events) and not catalogue.listing(connection).prerequisites.is_empty()
    kept_attributes = {*settings.attributes_on, *in_use}
    as_before = {name: record.details.reading[name] for record in earlier[:1] for name in ("timezone", "dates")}
    options: dict[str, Any] = (
        settings.reading() | as_before | dict(files.options) | {"stored_attributes": sorted(kept_attributes)}
    )
    saved = settings.mappings | files.options.get("saved_mappings", {})
    options |= {"saved_mappings": saved, "has_prerequisites": has_prerequisites, "previews": previews}
    data = _checked(_with_events(files, options) if files.events else _side_tables(store, files, options))
    event_weights(files.weights)
    tables = [table.hash_rows().sum() for table in tables_of(data).values()] if files.digest is None else []
    kind = FULL if data.report.is_full_catalogue else options.get("catalogue")  # if None, the store decides
    latest = pl.max_horizontal("time", "changed")
    details = Details(
        files=files.names,
        by=by,
        input_digest=files.digest or digest_of(tables),
        events_digest=files.events_digest if len(data.events) else None,
        reading={name: (options | dict(data.report.options)).get(name) for name in _READING} | _mappings_used(data),
        attributes=[] if data.learners is None else data.learners.columns[1:],
        last_event=data.events.select(latest.filter(latest < time.time()).max()).item(),
        settings=_settings_from(files, data, settings),
        catalogue=kind if files.items else None,
        prerequisites=None if files.prerequisites is None else ADD if files.adds_prerequisites else REPLACE,
    )
    return Incoming(data, details)


def _mappings_used(data: Dataset) -> dict[str, Any]:
    used = data.report.options.get("saved_mappings")
    return {"mappings": used} if used else {}


def was_imported(store: Store, files: Files) -> bool:
    """Also if it has been undone or replaced since."""
    digest = files.digest
    with store.reading() as connection:
        records = import_records.listed(connection, import_records.HAS_ENDED)
    return any(record.details.input_digest == digest for record in records)


def _with_events(files: Files, options: dict[str, Any]) -> Dataset:
    sides = {"items": files.items, "learners": files.learners, "prerequisites": files.prerequisites}
    return read(files.events, **sides, use_attributes=files.use_attributes, **options)  # type: ignore[arg-type]


def _side_tables(store: Store, files: Files, options: dict[str, Any]) -> Dataset:
    with store.reading() as connection:
        items = catalogue.listing(connection).items
        ids = learners.everyone(connection) if files.learners is not None else []
    asked_for = dict.fromkeys(_names(files.use_attributes))
    learner_table = pl.DataFrame({"learner": ids}, {"learner": pl.String}).with_columns(**asked_for)
    sides = read_changes(files.items, files.learners, files.prerequisites, items, learner_table, options)
    has_parents = sides.items is not None and "parent" in sides.items and sides.items["parent"].count()
    if options["level"] is None and has_parents:
        return _side_tables(store, files, options | {"level": "course"})  # it lists their resources too
    report = ImportReport(
        options={name: options[name] for name in ("level", "home", "platforms")}
        | {"earlier_ids": vars(read_id_map(Options(**options)))},
        listed_items=0 if sides.items is None else len(sides.items),
        is_full_catalogue=bool(sides.is_full_catalogue),
        staff=overrules(Options(**options), options["platforms"]),
    )
    events = pl.DataFrame(schema={**EVENT_SCHEMA, **FOR_A_STORE})
    data = Dataset(events, sides.items, sides.learners, report=report)
    return data if sides.prerequisites is None else replace(data, prerequisites=sides.prerequisites)


def _checked(data: Dataset) -> Dataset:
    intake.check_ids(intake.all_events(data))
    for learner in () if data.learners is None else data.learners["learner"]:
        identities.checked_id(learner, "learner")
    # An exported CSV has an apostrophe before whatever a spreadsheet would run as a formula.
    unescaped = pl.col(pl.String).str.replace(r"^'([=+\-@])", "$1")
    return replace(data, **{name: table.with_columns(unescaped) for name, table in tables_of(data).items()})  # type: ignore[arg-type]


def tables_of(data: Dataset) -> dict[str, pl.DataFrame]:
    return {name: table for name, table in vars(data).items() if isinstance(table, pl.DataFrame)}


def _settings_from(files: Files, data: Dataset, settings: StoreSettings) -> dict[str, Any]:
    """What the import sets for later input, for as long as it counts."""
    brought = settings.brought_by(data.report.options)
    if data.events.is_empty() and (files.events or settings.level):  # nothing of it depends on the level
        brought.pop("level", None)
    # The console's form repeats the store's own values, and that is no statement on them.
    given = {
        name: value for name, value in files.options.items() if name in _REMEMBERED and value != getattr(settings, name)
    }
    # An empty mapping is recorded where it takes the place of a saved one.
    tables = [file for file in data.report.files if file.mapping or settings.mappings.get(file.headers_key)]
    given |= {"mappings": {file.headers_key: file.mapping for file in tables}} if tables else {}
    return brought | given | {"weights": dict(files.weights), "use_attributes": _names(files.use_attributes)}


def _names(columns: Collection[str]) -> list[str]:
    return [name.strip().casefold() for name in columns]
