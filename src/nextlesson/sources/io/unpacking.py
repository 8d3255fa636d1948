"""From a path to the byte streams inside it: a file, a folder, and zip or gzip archives."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from nextlesson.errors import InputError
from nextlesson.sources import limits
from nextlesson.sources.io.capacity import UNCHECKED_BYTES, check_fits

HEAD_BYTES = 256 * 1024
PIECE_BYTES = 256 * 1024  # small enough to be parsed while it is still in the cache
ZIP, GZIP = b"PK\x03\x04", b"\x1f\x8b"


@dataclass(frozen=True)
class Part:
    name: str
    open: Callable[[], IO[bytes]]
    stored_bytes: int  # on disk, before any unpacking
    is_optional: bool = False  # found in a folder or archive, so it need not be a log

    def head(self) -> bytes:
        with self._stream() as stream:
            return stream.read(HEAD_BYTES)

    def pieces(self, most: int = limits.MAX_STREAMED_BYTES, size: int = PIECE_BYTES) -> Iterator[bytes]:
        total = 0
        check_size(self.name, self.stored_bytes, self.stored_bytes, most)
        with self._stream() as stream:
            while piece := stream.read(size):
                check_size(self.name, total := total + len(piece), self.stored_bytes, most)
                yield piece

    def whole(self) -> bytes:
        check_size(self.name, self.stored_bytes, self.stored_bytes, limits.MAX_LOADED_BYTES)
        check_fits(self.name, self.stored_bytes)
        pieces, total = [], 0
        for piece in self.pieces(limits.MAX_LOADED_BYTES, max(UNCHECKED_BYTES, self.stored_bytes)):
            pieces.append(piece)
            total += len(piece)
            if len(pieces) > 1:  # only unpacking shows an archive's size, and joining the pieces copies them
                check_fits(self.name, total)
        return b"".join(pieces)

    @contextmanager
    def _stream(self) -> Iterator[IO[bytes]]:
        with _as_input_errors(self.name), self.open() as stream:
            yield stream


def check_size(name: str, size: int, stored: int, most: int) -> None:
    if size > most:
        raise InputError(f"{name} is over the limit of {most // limits.GIB} GiB. Split it into several files.")
    if size > max(limits.EXPANSION_ALLOWANCE, limits.MAX_EXPANSION * stored):
        raise InputError(
            f"{name} unpacks to over {limits.MAX_EXPANSION} times its size. If it is a log, unpack it first."
        )


def parts_of(path: Path) -> Iterator[Part]:
    with _as_input_errors(str(path)):
        if not path.is_dir():
            yield from _unpacked(_part(path))
            return
        files = sorted(file for file in path.rglob("*") if file.is_file() and _is_content(file.relative_to(path).parts))
        _check_count(str(path), len(files))
        for file in files:
            yield from _unpacked(replace(_part(file), is_optional=True))


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return bool({"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()))


def _part(path: Path) -> Part:
    if path.exists() and not path.is_file():  # a pipe can be read only once
        with path.open("rb") as stream:
            content = stream.read(limits.MAX_LOADED_BYTES + 1)
        return Part(str(path), partial(io.BytesIO, content), len(content))
    return Part(str(path), lambda: path.open("rb"), path.stat().st_size)


def _unpacked(part: Part, may_be_zip: bool = True) -> Iterator[Part]:
    head = part.head()
    if head.startswith(GZIP):
        yield replace(part, open=partial(_Gunzipped, part.open))  # type: ignore[arg-type]
    elif head.startswith(ZIP):
        with _as_input_errors(part.name), part.open() as stream, zipfile.ZipFile(stream) as archive:
            members = [
                each for each in archive.infolist() if not each.is_dir() and _is_content(Path(each.filename).parts)
            ]
            total = sum(each.file_size for each in members)
            if is_workbook(archive):
                check_size(part.name, total, part.stored_bytes, limits.MAX_LOADED_BYTES)
                yield part
                return
            if not may_be_zip:
                raise InputError(f"{part.name} is a zip archive inside another. Unpack the outer one first.")
            check_size(part.name, total, part.stored_bytes, limits.MAX_STREAMED_BYTES)
            _check_count(part.name, len(members))
            for member in sorted(members, key=lambda each: each.filename):
                name, size = f"{part.name}/{member.filename}", member.compress_size
                yield from _unpacked(
                    Part(name, partial(archive.open, member), size, len(members) > 1), may_be_zip=False
                )
    else:
        yield part


class _Gunzipped(gzip.GzipFile):
    """Closes the stream beneath it too."""

    def __init__(self, open_packed: Callable[[], IO[bytes]]) -> None:
        self._packed = open_packed()
        super().__init__(fileobj=self._packed, mode="rb")

    def close(self) -> None:
        super().close()
        self._packed.close()


def _is_content(names: tuple[str, ...]) -> bool:
    return not any(name.startswith((".", "~$", "__MACOSX")) for name in names)


def _check_count(name: str, count: int) -> None:
    if not count:
        raise InputError(f"{name} holds no files.")
    if count > limits.MAX_FILES:
        raise InputError(f"{name} holds {count:,} files, over the limit of {limits.MAX_FILES:,}. Join them into fewer.")


@contextmanager
def _as_input_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile):
        raise InputError(f"Cannot read {name}: the archive is cut short or damaged. Download it again.") from None
    except RecursionError:
        raise
    except RuntimeError as error:  # how zipfile reports a password or an unknown method
        raise InputError(f"Cannot read {name}: {error}. Unpack it first.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the name of the file.") from None
