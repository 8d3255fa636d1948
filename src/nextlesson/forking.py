"""polars' threads do not survive a fork, and work that is handed to them in the child waits for ever."""

import os
from contextlib import suppress
from pathlib import Path
from threading import Thread

import polars as pl

from nextlesson.errors import NextlessonError

_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC
_PROBE_SECONDS = 3  # the probe takes a few milliseconds
_owner: int | None = None  # the process that runs polars' threads


def require_polars_threads() -> None:
    """Raise an error where polars would hang. It has no way to start its threads again."""
    global _owner
    # A parent may have used polars without us, which only trying it shows.
    if _owner is None and (not _is_forked() or _polars_answers()):
        _owner = os.getpid()
    if _owner != os.getpid():
        raise NextlessonError(
            "This process was forked after polars had started its threads, so this call would never return. Start "
            'processes with multiprocessing.get_context("spawn"), or use threads.'
        )


def _is_forked() -> bool:
    """Only Linux tells, and no other system forks by default."""
    with suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    return False


def _polars_answers() -> bool:
    """Reading and sorting take all of its thread pools."""
    probe = Thread(
        target=lambda: pl.scan_csv(b"a\n2\n1").collect(engine="streaming").select(pl.all().sort()), daemon=True
    )
    probe.start()
    probe.join(_PROBE_SECONDS)
    return not probe.is_alive()
