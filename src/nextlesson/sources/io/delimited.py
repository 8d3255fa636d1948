"""CSV and its relatives, as people save them. clevercsv names the separator, and polars reads every cell."""

import codecs
import re
import warnings
from collections.abc import Sequence
from itertools import takewhile

import polars as pl

from nextlesson.errors import InputError, Option
from nextlesson.sources import limits
from nextlesson.sources.io import quoting
from nextlesson.sources.io.capacity import BYTES_PER_TEXT_CELL, check_fits
from nextlesson.sources.io.headers import ROWS_SEARCHED, find_header
from nextlesson.sources.io.tables import OVERFLOW, Table, UnrecognisedError, with_header

SNIFFED_CHARACTERS = 6_000
SEARCHED_BYTES = 4 * limits.MIB
SEARCHED_LINES = 5 * ROWS_SEARCHED  # a row may have several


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
    head = _head_of(content)
    if "\0" in head:
        raise UnrecognisedError(f"{name} has NUL bytes, so it is damaged or a binary file. Export it again.")
    if "\n" not in head:  # old Mac line ends
        content, head = content.replace(b"\r", b"\n"), head.replace("\r", "\n")

    separator = _separator_of(head[:SNIFFED_CHARACTERS].rsplit("\n", 1)[0])
    quote = None if separator == "\t" and head.startswith(("meta.", "key.")) else '"'  # Canvas's TSV has no quoting
    if quote and not quoting.is_standard(head, separator):
        content = quoting.standardised(content.removeprefix(codecs.BOM_UTF8), separator)
        head = _head_of(content)

    rows = _first_rows(name, head, separator, quote)
    skipped, names = find_header(name, rows)
    skipped_lines = skipped + sum(cell.count("\n") for row in rows[:skipped] for cell in row)
    count = content.count(b"\n")
    check_fits(f"{name} ({count:,} lines)", len(content) + BYTES_PER_TEXT_CELL * (len(names) + 1) * count, count)
    frame = _cells(name, content, [*names, OVERFLOW], separator, quote, skipped_lines)
    return with_header(name, frame, skipped + 1, "text", encoding)


def _head_of(content: bytes) -> str:
    return content[:SEARCHED_BYTES].decode(errors="ignore").lstrip("\ufeff")


def _separator_of(sample: str) -> str:
    if not any(each in sample for each in ";\t|"):
        return ","
    import clevercsv  # takes longer to load than a million rows take to read

    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
    return (dialect and dialect.delimiter) or ","


def _first_rows(name: str, head: str, separator: str, quote: str | None) -> list[list[str]]:
    """Each with its own number of cells. polars pads short rows, so a cell of NUL marks where each line ends."""
    lines = head.split("\n", SEARCHED_LINES)[:SEARCHED_LINES]
    marked = "".join(line.rstrip("\r") + f"{separator}\0\n" for line in lines)
    closed = f'{marked}x"'  # in case the last line is inside a quoted cell
    width = min(2 * max(line.count(separator) for line in lines), limits.MAX_COLUMNS) + 2
    rows = _cells(name, closed.encode(), list(map(str, range(width))), separator, quote, is_trimmed=False).rows()
    return [
        [(cell or "").replace(f"{separator}\0", "") for cell in takewhile(lambda cell: cell != "\0", row)]
        for row in (rows[:-1] or rows)[:ROWS_SEARCHED]
    ]


def _cells(
    name: str, content: bytes, columns: Sequence[str], separator: str, quote: str | None, skipped_lines: int = 0,
    *, is_trimmed: bool = True,
) -> pl.DataFrame:  # fmt: skip
    cells = pl.scan_csv(
        content,
        skip_lines=skipped_lines,
        has_header=False,
        schema=dict.fromkeys(columns, pl.String),
        separator=separator,
        quote_char=quote,
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
        ignore_errors=True,  # with text columns, this only allows a quotation mark in a plain cell past the head
    )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "CSV malformed")  # about that same quotation mark
            return (cells.select(pl.all().str.strip_chars()) if is_trimmed else cells).collect(engine="streaming")
    except pl.exceptions.PolarsError as error:
        raise _explained(name, content, str(error)) from None


def _explained(name: str, content: bytes, message: str) -> InputError:
    """polars quotes the cell that it could not read, but does not give its line."""
    if found := re.match(r"could not parse `([^`]{1,200})", message):
        line = 1 + content.count(b"\n", 0, content.find(found[1].encode()))
        return InputError(f"{name}, line {line}: a cell's quoting is broken. Look for a quotation mark left open.")
    if "utf-8" in message.lower():
        return InputError(f"{name} is not all in one encoding. Name the right one with ", Option("encoding"), ".")
    return InputError(f"Cannot read {name} as a table: {message.splitlines()[0]}")
