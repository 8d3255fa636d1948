"""An import that has been read and waits to be confirmed.

What would be stored is kept. So are the files of an ordinary table, which may have to be read again with another
mapping. They hold columns that are never stored, so they are encrypted with the upload's name, which only the
browser has: the store keeps its hash.
"""

import hashlib
import io
import os
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl
import sqlalchemy as sa
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from nextlesson.data.dataset import Dataset
from nextlesson.data.import_report import ImportReport
from nextlesson.store import tickets
from nextlesson.store.import_records import Details
from nextlesson.store.importing.preparing import Incoming, tables_of

SECONDS = 3_600
MAX_KEPT_BYTES = 256 * 2**20
_NONCE_BYTES = 12


class Upload(msgspec.Struct):
    """What the import form sent, and the mappings that have been chosen since."""

    fields: dict[str, str]
    files: list[tuple[str, str, bytes]]  # each with its field and its name
    mappings: dict[str, dict[str, Any]] = {}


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
    keep_page(connection, name, page)


def keep_page(connection: sa.Connection, name: str, page: dict[str, Any]) -> None:
    _put_encrypted(connection, f"upload preview {name}", msgspec.json.encode(page))


def keep_files(connection: sa.Connection, name: str, upload: Upload) -> None:
    _put_encrypted(connection, f"upload files {name}", msgspec.msgpack.encode(upload))


def files(connection: sa.Connection, name: str) -> Upload | None:
    content = _decrypted(connection, f"upload files {name}")
    return None if content is None else msgspec.msgpack.decode(content, type=Upload)


def page(connection: sa.Connection, name: str) -> dict[str, Any] | None:
    content = _decrypted(connection, f"upload preview {name}")
    return None if content is None else msgspec.json.decode(content, type=dict[str, Any])


def get(connection: sa.Connection, name: str) -> Incoming | None:
    if (content := tickets.get(connection, f"upload tables {name}")) is None:
        return None
    packed = msgspec.msgpack.decode(content, type=_Packed)
    tables = {field: pl.read_parquet(table) for field, table in packed.tables.items()}
    return Incoming(replace(Dataset(tables["events"], report=packed.report), **tables), packed.details)  # type: ignore[arg-type]


def drop(connection: sa.Connection, name: str) -> None:
    for part in ("tables", "preview", "files"):
        tickets.take(connection, f"upload {part} {name}")


def _cipher(ticket: str) -> AESGCM:
    return AESGCM(hashlib.sha256(f"key of {ticket}".encode()).digest())


def _put_encrypted(connection: sa.Connection, ticket: str, content: bytes) -> None:
    nonce = os.urandom(_NONCE_BYTES)
    tickets.put(connection, ticket, SECONDS, nonce + _cipher(ticket).encrypt(nonce, content, None))


def _decrypted(connection: sa.Connection, ticket: str) -> bytes | None:
    content = tickets.get(connection, ticket)
    return content and _cipher(ticket).decrypt(content[:_NONCE_BYTES], content[_NONCE_BYTES:], None)
