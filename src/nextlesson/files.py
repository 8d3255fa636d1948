"""Writing a file so that it is either whole or untouched."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from nextlesson.errors import InputError

StrPath = str | os.PathLike[str]
OWNER_ONLY = 0o600  # for files that hold people's histories


def check_writable(path: StrPath) -> None:
    """Fail early, before slow work, if the file cannot be written."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file to write.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: the folder {target.parent} does not exist. Create it first.")


@contextmanager
def write_atomically(path: StrPath, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a scratch file that takes the place of `path` only when the block ends without an error."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or device must not be replaced
            with open(path, "wb") as stream:
                yield stream
            return
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)
