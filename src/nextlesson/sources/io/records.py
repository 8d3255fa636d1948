"""JSON as a stream of records: lines, an array, or one document."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import count, islice
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

from nextlesson.errors import InputError
from nextlesson.sources import limits
from nextlesson.sources.io.tables import Table, with_header

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)
SAMPLED = 50
BATCH = 50_000
MAX_PIECES_PER_BATCH = 256
Texts = bytes | list[bytes]  # whole lines of JSON in one block, or one JSON text each
_NESTED_ARRAY = re.compile(rb"\s*\[\s*[\[{\]]")
_BAD = (msgspec.MsgspecError, UnicodeDecodeError)


@dataclass(frozen=True)
class Records:
    name: str
    encoding: str
    raw: Callable[[], Iterator[Texts]]
    unit: str = "line"
    broken: list[str] = field(default_factory=list)  # filled in as `batches` goes

    def sample(self) -> list[Any]:
        """The first few valid records, untyped."""
        few = replace(self, raw=lambda: (_split(texts)[:SAMPLED] for texts in self.raw()), broken=[])
        return next(filter(None, few._decoded(object)), [])

    def batches(self, kind: type[T]) -> Iterator[list[T]]:
        """Fields that `kind` does not name are skipped unparsed, which is where the speed comes from."""
        decoded = self._decoded(kind)

        def next_batch() -> list[T]:
            batch: list[T] = []
            for records in islice(filter(None, decoded), MAX_PIECES_PER_BATCH):
                batch += records
                if len(batch) >= BATCH:
                    break
            return batch

        # The next batch is decoded while polars, which releases the GIL, works on this one.
        with ThreadPoolExecutor(1) as decoder:
            coming = decoder.submit(next_batch)
            while batch := coming.result():
                coming = decoder.submit(next_batch)
                yield batch

    def _decoded(self, kind: type[T]) -> Iterator[list[T]]:
        decoder, before = msgspec.json.Decoder(kind), 0
        for texts in self.raw():
            try:
                yield decoder.decode_lines(texts) if isinstance(texts, bytes) else list(map(decoder.decode, texts))
            except (*_BAD, RecursionError):
                numbered = enumerate(_split(texts), before + 1)
                yield [record for number, text in numbered for record in self._decode_one(text, decoder.decode, number)]
            before += (
                int(np.count_nonzero(np.frombuffer(texts, np.uint8) == ord("\n")))
                if isinstance(texts, bytes)
                else len(texts)
            )

    def _decode_one(self, text: bytes, decode: Callable[[bytes], T], number: int) -> list[T]:
        """Blank lines and comments are not rows at all."""
        if not text.strip() or text.lstrip().startswith(b"#"):
            return []
        try:
            return [decode(_unprefixed(text))]
        except RecursionError:
            raise InputError(f"{self.name} is nested hundreds of levels deep. No log is.") from None
        except _BAD as error:
            self.broken.append(f"{self.unit} {number}: {error}" if len(self.broken) < 3 else "")
            return []


def _split(texts: Texts) -> list[bytes]:
    return texts.split(b"\n") if isinstance(texts, bytes) else texts


def _unprefixed(line: bytes) -> bytes:
    """A logger may put its own words before the JSON."""
    return line if line[:1] == b"[" else line[max(0, line.find(b"{")) :]


def lines_of(name: str, pieces: Iterable[bytes]) -> Iterator[Texts]:
    rest = b""
    for piece in pieces:
        end = piece.rfind(b"\n") + 1
        lines, rest = (b"".join([rest, memoryview(piece)[:end]]), piece[end:]) if end else (b"", rest + piece)
        if len(rest) > limits.MAX_LINE_BYTES:
            raise InputError(
                f"{name} has a line of over {limits.MAX_LINE_BYTES // limits.MIB} MiB. No event is that long."
            )
        yield list(map(_unprefixed, lines.splitlines())) if lines[:1].isdigit() else lines
    yield rest


def entries_of(name: str, document: bytes) -> Iterator[list[bytes]]:
    """An array's entries, or else the document as one record. Moodle wraps its array in another."""
    try:
        entries = msgspec.json.decode(
            document, type=list[msgspec.Raw] if document.lstrip()[:1] == b"[" else msgspec.Raw
        )
        if isinstance(entries, msgspec.Raw):
            entries = [entries]
        elif len(entries) == 1 and _NESTED_ARRAY.match(bytes(memoryview(entries[0])[:200])):
            entries = msgspec.json.decode(entries[0], type=list[msgspec.Raw])
    except RecursionError:
        raise InputError(f"{name} is nested hundreds of levels deep. No log is.") from None
    except _BAD as error:
        raise InputError(f"Cannot read {name} as JSON: {error}. It may be cut short: export it again.") from None
    for start in range(0, len(entries), BATCH):
        yield list(map(bytes, entries[start : start + BATCH]))


def map_distinct(
    work: Callable[[Key], tuple[Any, ...]], keys: Iterable[Key], schema: Mapping[str, Any]
) -> tuple[pl.DataFrame, pl.Series]:
    """Call `work` once for each distinct key. Returns the results as rows, and each key's row number."""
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
    if len(keys) > limits.MAX_COLUMNS:
        raise InputError(f"{name} has over {limits.MAX_COLUMNS:,} different fields. It is not a table.")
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
