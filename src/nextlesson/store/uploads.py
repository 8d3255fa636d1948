"""An import that has been read and waits to be confirmed. Only what would be stored is kept, never the files."""

import io
from dataclasses import fields, replace
from typing import Any

import msgspec
import polars as pl
import sqlalchemy as sa

from nextlesson.data.dataset import Dataset
from nextlesson.data.import_report import ImportReport
from nextlesson.store import tickets
from nextlesson.store.importing import Files, Incoming

SECONDS = 3_600


class _Packed(msgspec.Struct):
    tables: dict[str, bytes]
    report: ImportReport
    options: dict[str, str | dict[str, str]]
    has_prerequisites: bool


def keep(connection: sa.Connection, name: str, incoming: Incoming, preview: dict[str, Any]) -> None:
    tables = {}
    for field in fields(incoming.data):
        if isinstance(table := getattr(incoming.data, field.name), pl.DataFrame):
            table.write_parquet(buffer := io.BytesIO())
            tables[field.name] = buffer.getvalue()
    options = {option: value for option, value in incoming.files.options.items() if option != "id_map"}
    packed = _Packed(tables, incoming.data.report, options, incoming.files.prerequisites is not None)
    tickets.put(connection, f"upload {name}", SECONDS, msgspec.msgpack.encode(packed))
    tickets.put(connection, f"preview {name}", SECONDS, msgspec.json.encode(preview))


def preview(connection: sa.Connection, name: str) -> dict[str, Any] | None:
    content = tickets.get(connection, f"preview {name}")
    return None if content is None else msgspec.json.decode(content, type=dict[str, Any])


def take(connection: sa.Connection, name: str) -> Incoming | None:
    tickets.take(connection, f"preview {name}")
    if (content := tickets.take(connection, f"upload {name}")) is None:
        return None
    packed = msgspec.msgpack.decode(content, type=_Packed)
    tables = {field: pl.read_parquet(table) for field, table in packed.tables.items()}
    data = replace(Dataset(tables["events"], report=packed.report), **tables)  # type: ignore[arg-type]
    files = Files(prerequisites=data.prerequisites if packed.has_prerequisites else None, options=packed.options)
    return Incoming(files, data)
