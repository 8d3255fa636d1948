"""CSV and its relatives, as people save them."""

import csv
import io
import re
from itertools import islice

import clevercsv
import polars as pl

from nextlesson.errors import InputError, Option
from nextlesson.sources import limits
from nextlesson.sources.io.capacity import BYTES_PER_TEXT_CELL, check_fits
from nextlesson.sources.io.headers import ROWS_SEARCHED, find_header
from nextlesson.sources.io.tables import OVERFLOW, Table, UnrecognisedError, with_header

SNIFFED_CHARACTERS = 6_000
SEARCHED_BYTES = 4 * limits.MIB
_TRIMMED = pl.all().str.strip_chars()  # while the cells are still in the cache
Schema = dict[str, type[pl.String]]


def read_delimited(name: str, content: bytes, encoding: str) -> Table:
    """`content` is UTF-8 by now; `encoding` is what the file was in."""
    if len(content) > limits.MAX_LINE_BYTES and not any(
        content.find(end, 0, limits.MAX_LINE_BYTES) + 1 for end in b"\n\r"
    ):
        raise InputError(
            f"{name} starts with a line of over {limits.MAX_LINE_BYTES // limits.MIB} MiB. It is not a table."
        )
    if content[:1].isdigit() and content.split(b"\n", 1)[0].count(b"::") == 3:  # MovieLens' ratings.dat
        content = content.replace(b"::", b"\t")
    head = content[:SEARCHED_BYTES].decode(errors="ignore")
    if "\0" in head:
        raise UnrecognisedError(f"{name} has NUL bytes, so it is damaged or a binary file. Export it again.")
    if "\n" not in head:  # old Mac line ends
        content, head = content.replace(b"\r", b"\n"), head.replace("\r", "\n")

    dialect = clevercsv.Detector().detect(
        head.lstrip("\ufeff")[:SNIFFED_CHARACTERS].rsplit("\n", 1)[0], delimiters=list(",;\t|")
    )
    separator = (dialect and dialect.delimiter) or ","
    is_canvas_tsv = separator == "\t" and head.lstrip("\ufeff").startswith(("meta.", "key."))  # it has no quoting
    lines = io.StringIO(head, newline="")
    lines.seek(head.startswith("\ufeff"))
    try:
        rows = [
            (row, lines.tell())
            for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), ROWS_SEARCHED)
        ]
    except csv.Error:
        raise InputError(
            f"{name} has a cell of over 128 KiB in its first rows. Look for a quotation mark left open."
        ) from None
    skipped, names = find_header(name, [row for row, _ in rows])
    start = len(head[: rows[skipped - 1][1]].encode()) if skipped else 3 * head.startswith("\ufeff")
    schema = dict.fromkeys([*names, OVERFLOW], pl.String)
    count = content.count(b"\n")
    check_fits(f"{name} ({count:,} lines)", len(content) + BYTES_PER_TEXT_CELL * len(schema) * count, count)
    has_space_before_quote = re.search(rf'{re.escape(separator)} +"(?!")', head[: SNIFFED_CHARACTERS * 20])
    frame = None if has_space_before_quote else _read_strict(content, start, schema, separator, not is_canvas_tsv)
    if frame is None:
        frame = _read_lenient(name, content[start:], schema, separator, skipped)
    return with_header(name, frame, skipped + 1, "text", encoding)


def _read_strict(content: bytes, start: int, schema: Schema, separator: str, has_quotes: bool) -> pl.DataFrame | None:
    try:
        cells = pl.scan_csv(
            content,
            skip_lines=content.count(b"\n", 0, start),
            has_header=False,
            schema=schema,
            separator=separator,
            quote_char='"' if has_quotes else None,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
        return cells.select(_TRIMMED).collect(engine="streaming")
    except pl.exceptions.PolarsError:
        return None


def _read_lenient(name: str, body: bytes, schema: Schema, separator: str, skipped: int) -> pl.DataFrame:
    """Slower, but it takes a space before a quoted cell, and a quotation mark inside a plain one, as in 3" pipes."""
    rows: list[list[str]] = []
    blanks = [""] * len(schema)
    try:
        for row in csv.reader(
            io.StringIO(body.decode(), newline=""), delimiter=separator, skipinitialspace=True, strict=True
        ):
            rows.append([*row, *blanks][: len(schema)])
    except UnicodeDecodeError:
        raise InputError(
            f"{name} is not all in one encoding. Name the right one with ", Option("encoding"), "."
        ) from None
    except csv.Error as error:
        raise InputError(
            f"{name}, row {skipped + len(rows) + 1}: {error}. Look for a quotation mark left open."
        ) from None
    return pl.DataFrame(rows, schema=schema, orient="row").select(_TRIMMED)
