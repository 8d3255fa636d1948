"""Opening any source as tables or JSON records, by its content and whatever its name."""

import codecs
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import chardet
import polars as pl

from nextlesson.errors import InputError, Option
from nextlesson.files import StrPath
from nextlesson.forking import require_polars_threads
from nextlesson.sources.io.delimited import read_delimited
from nextlesson.sources.io.parquet import ParquetReader
from nextlesson.sources.io.records import Records, entries_of, lines_of
from nextlesson.sources.io.tables import Table, UnrecognisedError, with_header
from nextlesson.sources.io.unpacking import ZIP, Part, parts_of
from nextlesson.sources.io.workbooks import sheets_of
from nextlesson.sources.options import Options

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "StrPath | pl.DataFrame | pl.LazyFrame | pd.DataFrame"
Opened = Table | Records
DETECTED_BYTES = 4 * 2**20  # a byte past these that does not fit is an error, never a misread
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5"),
]
_DOCUMENT = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*"statements"|\{[^\n]*[^}\s]\s*\n\s+["{]|\{\s*\n)')
_LINES = re.compile(r'(\s*#.*\n)*\s*\{|(.*\n){0,20}?\d{4}-\d\d-\d\d [^{"\n]* \{"')


def open_source(source: "Source", role: str, options: Options) -> Iterator[tuple[Callable[[], Opened], bool]]:
    """For each table or stream in a source: a function that opens it, and whether it may be skipped."""
    require_polars_threads()
    if isinstance(source, str) and re.match(r"[\w+]{2,}://", source):
        from nextlesson.sources.io.database import read_query

        yield partial(read_query, source, options.query), False
    elif isinstance(source, str | os.PathLike):
        parquet = ParquetReader()
        for part in parts_of(Path(source)):
            if part.head().startswith((ZIP, _OLD_EXCEL)):
                sheets = sheets_of(part.name, part.whole())
                yield from ((sheet, part.is_optional or len(sheets) > 1) for sheet in sheets)
            else:
                yield partial(_open_part, part, options.encoding, parquet), part.is_optional
    else:
        yield partial(with_header, f"The {role} frame", _as_polars(source, role), 1, "frame"), False


def _open_part(part: Part, encoding: str | None, parquet: ParquetReader) -> Opened:
    head = part.head()
    if not head.strip():
        raise UnrecognisedError(f"{part.name} is empty. Export it again.")
    if head.startswith(b"PAR1"):
        return parquet.read(part.name, part.whole())

    streamed = encoding or _encoding_of(part.name, head)
    text = head.decode(streamed, errors="replace").lstrip("\ufeff")
    if _DOCUMENT.match(text):
        content, found = _as_utf8(part, encoding)
        return Records(
            part.name, found, partial(iter, list(entries_of(part.name, content.removeprefix(codecs.BOM_UTF8)))), "entry"
        )
    if _LINES.match(text):
        return Records(part.name, streamed, lambda: lines_of(part.name, _recoded(part.name, part.pieces(), streamed)))
    return read_delimited(part.name, *_as_utf8(part, encoding))


def _encoding_of(name: str, content: bytes) -> str:
    found = chardet.detect(content, max_bytes=DETECTED_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        problem = f"{name} is a binary file, not a log or table."
        raise UnrecognisedError(problem, " If it is text, name its ", Option("encoding"), ".")
    return "utf-8" if found == "ascii" else codecs.lookup(found).name


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def _as_utf8(part: Part, encoding: str | None) -> tuple[bytes, str]:
    content = part.whole()
    encoding = encoding or _encoding_of(part.name, content)
    return content if _is_utf8(encoding) else b"".join(_recoded(part.name, [content], encoding)), encoding


def _recoded(name: str, pieces: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    try:
        recoded = pieces if _is_utf8(encoding) else map(str.encode, codecs.iterdecode(pieces, encoding))
        for number, piece in enumerate(recoded):
            yield piece if number else piece.removeprefix(codecs.BOM_UTF8)
    except UnicodeError:
        problem = f"{name} is not all in the encoding {encoding}."
        raise InputError(problem, " Name the right one with ", Option("encoding"), ".") from None


def _as_polars(source: object, role: str) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        from nextlesson.sources.io.pandas_frames import from_pandas

        return from_pandas(f"The {role} frame", source)
    raise InputError(f"The {role} must be a path, or a polars or pandas frame, not {type(source).__name__}.")
