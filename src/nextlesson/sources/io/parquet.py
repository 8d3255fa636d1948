"""Parquet, which can pack millions of rows into a few kilobytes. Its footer says how many before they are loaded."""

import io
from typing import Any

import polars as pl

from nextlesson.errors import InputError
from nextlesson.sources.io.capacity import BYTES_PER_OTHER_CELL, BYTES_PER_TEXT_CELL, check_fits
from nextlesson.sources.io.tables import Table, with_header

# Field numbers in the format's parquet.thrift: of FileMetaData, RowGroup, ColumnChunk and ColumnMetaData.
_ROWS, _ROW_GROUPS = 3, 4
_COLUMNS = 1
_METADATA = 3
_TYPE, _VALUES, _UNCOMPRESSED_BYTES = 1, 5, 6
_BYTE_ARRAYS = (6, 7)
# Types in Thrift's compact protocol.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)


class ParquetReader:
    """For the files of one source, whose rows will be worked on together."""

    def __init__(self) -> None:
        self._rows = 0

    def read(self, name: str, content: bytes) -> Table:
        rows, size = _rows_and_size(name, content)
        earlier = f", after {self._rows:,} in other files" * bool(self._rows)
        self._rows += rows
        check_fits(f"{name} ({rows:,} rows{earlier})", size, self._rows)
        try:
            return with_header(name, pl.read_parquet(content), 1, "Parquet")
        except pl.exceptions.PolarsError as error:
            raise InputError(f"Cannot read {name} as Parquet: {error}. It may be cut short.") from None


def _rows_and_size(name: str, content: bytes) -> tuple[int, int]:
    """polars gives only the rows, which say nothing of long lists or text. pyarrow would be installed just for this."""
    stream = io.BytesIO(content)
    try:
        stream.seek(len(content) - 8 - int.from_bytes(content[-8:-4], "little"))
        footer = _thrift(stream, _STRUCT)
        chunks = [chunk[_METADATA] for group in footer[_ROW_GROUPS] for chunk in group[_COLUMNS]]
        return int(footer[_ROWS]), sum(
            BYTES_PER_TEXT_CELL * int(each[_VALUES]) + int(each[_UNCOMPRESSED_BYTES])
            if each[_TYPE] in _BYTE_ARRAYS
            else BYTES_PER_OTHER_CELL * int(each[_VALUES])
            for each in chunks
        )
    except (LookupError, OverflowError, RecursionError, TypeError, ValueError):
        raise InputError(f"Cannot read {name} as Parquet: its footer is damaged. It may be cut short.") from None


def _thrift(stream: io.BytesIO, kind: int) -> Any:
    """One value in the compact protocol. A struct is a dict by field number."""
    if kind in (_I16, _I32, _I64):
        zigzag = _varint(stream)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind in (_TRUE, _FALSE, _BYTE):
        return stream.read(1)[0]
    if kind in (_DOUBLE, _BINARY):
        return stream.read(8 if kind == _DOUBLE else _varint(stream))
    if kind in (_LIST, _SET):
        count, inner = divmod(stream.read(1)[0], 16)
        if inner == _DOUBLE:  # a footer has none, and reading them would not stop at its end
            raise ValueError(inner)
        return [_thrift(stream, inner) for _ in range(_varint(stream) if count == 15 else count)]
    if kind != _STRUCT:
        raise ValueError(kind)
    fields, number = {}, 0
    while header := stream.read(1)[0]:
        step, inner = divmod(header, 16)
        number = number + step if step else _thrift(stream, _I16)
        fields[number] = inner == _TRUE if inner in (_TRUE, _FALSE) else _thrift(stream, inner)
    return fields


def _varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value
