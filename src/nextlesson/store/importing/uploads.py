"""An import that has been read and waits to be confirmed. Only what would be stored is kept, never the files."""

import io
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl
import sqlalchemy as sa

from nextlesson.data.dataset import Dataset
from nextlesson.data.import_report import ImportReport
from nextlesson.store import tickets
from nextlesson.store.import_records import Details
from nextlesson.store.importing.preparing import Incoming, tables_of

SECONDS = 3_600


class _Packed(msgspec.Struct):
    tables: dict[str, bytes]
    report: ImportReport
    details: Details


def keep(connection: sa.Connection, name: str, incoming: Incoming, page: dict[str, Any]) -> None:
    """`page` is what the preview shows."""
    tables = {}
    for field, table in tables_of(incoming.data).items():
        table.write_parquet(buffer := io.BytesIO())
        tables[field] = buffer.getvalue()
    packed = _Packed(tables, incoming.data.report, incoming.details)
    tickets.put(connection, f"upload tables {name}", SECONDS, msgspec.msgpack.encode(packed))
    tickets.put(connection, f"upload page {name}", SECONDS, msgspec.json.encode(page))


def page(connection: sa.Connection, name: str) -> dict[str, Any] | None:
    content = tickets.get(connection, f"upload page {name}")
    return None if content is None else msgspec.json.decode(content, type=dict[str, Any])


def get(connection: sa.Connection, name: str) -> Incoming | None:
    if (content := tickets.get(connection, f"upload tables {name}")) is None:
        return None
    packed = msgspec.msgpack.decode(content, type=_Packed)
    tables = {field: pl.read_parquet(table) for field, table in packed.tables.items()}
    return Incoming(replace(Dataset(tables["events"], report=packed.report), **tables), packed.details)  # type: ignore[arg-type]


def drop(connection: sa.Connection, name: str) -> None:
    for part in ("tables", "page"):
        tickets.take(connection, f"upload {part} {name}")
