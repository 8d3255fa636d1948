"""Writing a file so that it is either whole or untouched."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nextlesson.errors import InputError

StrPath = str | os.PathLike[str]
OWNER_ONLY = 0o600  # for files that hold people's ids, histories or lists
_OPEN_FILES = "/proc/self/fd"


def check_writable(path: StrPath) -> None:
    """Fail early, before slow work, if the file cannot be written."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file to write.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: the folder {target.parent} does not exist. Create it first.")


@contextmanager
def write_atomically(path: StrPath, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a scratch file that takes the place of `path` only when the block ends without an error.

    Where the system allows, it has no name until then, so a killed process leaves nothing behind.
    """
    check_writable(path)
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or device must not be replaced
            with open(path, "wb") as stream:
                yield stream
            return
        unnamed = _open_unnamed(target.parent, mode)
        with unnamed or open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed:
                with suppress(FileExistsError):
                    _link(unnamed, target)
                    return
                _link(unnamed, scratch)  # only a rename can replace a file
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)


def _open_unnamed(folder: Path, mode: int) -> BinaryIO | None:
    """None without O_TMPFILE, which only Linux has, and not on every file system."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_OPEN_FILES):
        with suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode), "wb")
    return None


def _link(file: BinaryIO, path: Path) -> None:
    # An absolute path ignores `src_dir_fd`, but only with one does Python call linkat, which follows /proc's link.
    os.link(f"{_OPEN_FILES}/{file.fileno()}", path, src_dir_fd=file.fileno())
