"""CSV and its relatives, as people save them."""

import csv
import io
from itertools import islice

import clevercsv
import polars as pl

from nextlesson.errors import InputError
from nextlesson.sources import limits
from nextlesson.sources.headers import ROWS_SEARCHED, find_header
from nextlesson.sources.tables import OVERFLOW, Table, UnrecognisedError, with_header

SNIFFED_CHARACTERS = 6_000
SEARCHED_BYTES = 4 * limits.MIB


def read_delimited(name: str, content: bytes, encoding: str) -> Table:
    """`content` is UTF-8 by now; `encoding` is what the file was in."""
    if len(content) > limits.MOST_LINE_BYTES and not any(
        content.find(end, 0, limits.MOST_LINE_BYTES) + 1 for end in b"\n\r"
    ):
        raise InputError(
            f"{name} starts with a line of over {limits.MOST_LINE_BYTES // limits.MIB} MiB. It is not a table."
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
    body = io.BytesIO(content)
    body.seek(len(head[: rows[skipped - 1][1]].encode()) if skipped else 3 * head.startswith("\ufeff"))
    try:
        frame = pl.read_csv(
            body,
            has_header=False,
            schema=dict.fromkeys([*names, OVERFLOW], pl.String),
            separator=separator,
            quote_char=None if is_canvas_tsv else '"',
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"Cannot read {name} as a table: {cause}. Look for a quotation mark left open.") from None
    return with_header(name, frame, skipped + 1, "text", encoding)
