"""JSON as a stream of records: lines, an array, or one document."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

from nextlesson.errors import InputError
from nextlesson.sources import limits
from nextlesson.sources.tables import Table, with_header

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)
SAMPLED = 50
BATCH = 20_000
_BAD = (msgspec.MsgspecError, UnicodeDecodeError)


@dataclass(frozen=True)
class Records:
    name: str
    encoding: str
    raw: Callable[[], Iterator[list[bytes]]]  # batches of JSON texts
    unit: str = "line"
    broken: list[str] = field(default_factory=list)  # filled in as `batches` goes

    def sample(self) -> list[Any]:
        """The first few sound records, untyped."""
        return next(replace(self, raw=lambda: (texts[:SAMPLED] for texts in self.raw()), broken=[]).batches(object), [])

    def batches(self, kind: type[T]) -> Iterator[list[T]]:
        """Fields that `kind` does not name are skipped unparsed, which is where the speed comes from."""
        decode, number = msgspec.json.Decoder(kind).decode, 0
        for texts in self.raw():
            records: list[T] = []
            remaining, passed = iter(texts), 0
            while len(records) + passed < len(texts):
                try:
                    records.extend(map(decode, remaining))
                except RecursionError:
                    raise InputError(f"{self.name} is nested hundreds of levels deep. No log is.") from None
                except _BAD:
                    at = len(records) + passed
                    mended = self._mend(texts[at], decode, number + at + 1)
                    records += mended
                    passed += 1 - len(mended)
            number += len(texts)
            if records:
                yield records

    def _mend(self, text: bytes, decode: Callable[[bytes], T], number: int) -> list[T]:
        """A logger may put its own words before the JSON. Blank lines and comments are not rows at all."""
        if not text.strip() or text.lstrip().startswith(b"#"):
            return []
        try:
            return [decode(text[max(0, text.find(b"{")) :])]
        except (*_BAD, RecursionError) as error:
            self.broken.append(f"{self.unit} {number}: {error}" if len(self.broken) < 3 else "")
            return []


def lines_of(name: str, pieces: Iterable[bytes]) -> Iterator[list[bytes]]:
    rest = b""
    for piece in pieces:
        lines = piece.split(b"\n")
        lines[0] = rest + lines[0]
        if len(lines[0]) > limits.MOST_LINE_BYTES:
            raise InputError(
                f"{name} has a line of over {limits.MOST_LINE_BYTES // limits.MIB} MiB. No event is that long."
            )
        rest = lines.pop()
        # Done here for a whole piece, because `_mend` would be slow on every line.
        is_prefixed = bool(lines) and lines[len(lines) // 2][:1].isdigit()
        yield (
            [line[max(0, line.find(b"{")) :] if line[:1].isdigit() else line for line in lines]
            if is_prefixed
            else lines
        )
    yield [rest]


def entries_of(name: str, document: bytes) -> Iterator[list[bytes]]:
    """An array's entries, or else the document as one record. Moodle wraps its array in another."""
    try:
        entries = msgspec.json.decode(
            document, type=list[msgspec.Raw] if document.lstrip()[:1] == b"[" else msgspec.Raw
        )
        if isinstance(entries, msgspec.Raw):
            entries = [entries]
        elif len(entries) == 1 and bytes(memoryview(entries[0])[:200]).translate(None, b" \t\r\n")[:2] in (
            b"[[",
            b"[{",
            b"[]",
        ):
            entries = msgspec.json.decode(entries[0], type=list[msgspec.Raw])
    except RecursionError:
        raise InputError(f"{name} is nested hundreds of levels deep. No log is.") from None
    except _BAD as error:
        raise InputError(f"Cannot read {name} as JSON: {error}. It may be cut short: export it again.") from None
    for start in range(0, len(entries), BATCH):
        yield list(map(bytes, entries[start : start + BATCH]))


def per_distinct(
    work: Callable[[Key], tuple[Any, ...]], keys: Iterable[Key], schema: Mapping[str, Any]
) -> tuple[pl.DataFrame, pl.Series]:
    """A row of `work` for each distinct key, and for each key its row. A log repeats itself, so Python runs seldom."""
    rows: defaultdict[Key, int] = defaultdict(count().__next__)
    numbers = np.fromiter(map(rows.__getitem__, keys), np.uint32)
    return pl.DataFrame(list(map(work, rows)), schema=schema, orient="row"), pl.Series(numbers)


def as_table(records: Records) -> Table:
    """Objects or arrays as rows of text. One level of nesting becomes names such as `value.user_id`."""
    frames = [_frame(records.name, batch) for batch in records.batches(dict[str, Any] | list[Any])]  # type: ignore[arg-type]
    frame = pl.concat(frames, how="diagonal") if frames else pl.DataFrame()
    return replace(with_header(records.name, frame, 1, "JSON", records.encoding), unreadable=records.broken)


def _frame(name: str, batch: list[Any]) -> pl.DataFrame:
    rows = [row if isinstance(row, dict) else {f"column {at}": cell for at, cell in enumerate(row, 1)} for row in batch]
    return pl.DataFrame(list(_columns(name, rows)))


def _columns(name: str, rows: list[dict[str, Any]], prefix: str = "") -> Iterator[pl.Series]:
    keys = dict.fromkeys(key for row in rows for key in row)
    if len(keys) > limits.MOST_COLUMNS:
        raise InputError(f"{name} has over {limits.MOST_COLUMNS:,} different fields. It is not a table.")
    for key in keys:
        cells = [row.get(key) for row in rows]
        kinds = set(map(type, cells))
        if dict in kinds and not prefix:
            yield from _columns(name, [cell if isinstance(cell, dict) else {} for cell in cells], f"{key}.")
        elif dict not in kinds:
            yield pl.Series(prefix + key, cells if kinds <= {str, type(None)} else list(map(_text, cells)), pl.String)


def _text(cell: object) -> str | None:
    if isinstance(cell, list):
        return "|".join(map(str, cell))
    return (
        None
        if cell is None
        else str(int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell)
    )
