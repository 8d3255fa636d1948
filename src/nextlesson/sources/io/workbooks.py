"""Workbooks: xlsx, xlsb, xls and ods. Another process loads them, under a memory limit.

The reader allocates the whole rectangle around a sheet's cells, and aborts if it cannot. One stray cell can make that
512 GiB, and only parsing the sheet shows it: the dimensions that a file states are optional, and often wrong.
"""

import io
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import polars as pl
import psutil

from nextlesson.errors import InputError
from nextlesson.memory import free_physical_memory
from nextlesson.sources import limits
from nextlesson.sources.io.capacity import BYTES_PER_TEXT_CELL, check_fits
from nextlesson.sources.io.headers import ROWS_SEARCHED, find_header
from nextlesson.sources.io.tables import Table, with_header

_UNREADABLE, _OUT_OF_MEMORY = 1, 3  # exit statuses; the first is Python's own for an exception


class _Sheet(NamedTuple):
    cells: bytes  # as compressed Arrow IPC
    size: int  # in memory


def sheets_of(name: str, content: bytes) -> list[Callable[[], Table]]:
    """For each sheet, a function that opens it."""
    allowed = min(free_physical_memory(), max(limits.WORKBOOK_ALLOWANCE, limits.MAX_EXPANSION * len(content)))
    child = subprocess.run(
        [sys.executable, "-P", "-c", f"from {__name__} import _convert; _convert({allowed})"],
        input=content,
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "RUST_BACKTRACE": "0", "POLARS_MAX_THREADS": "1"},
        check=False,
    )
    stream, replies = io.BytesIO(child.stdout), []
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            replies.append(pickle.load(stream))
    titles, *sheets = replies or [[]]
    names = [f"{name}, sheet {title}" if len(titles) > 1 else name for title in titles]
    if child.returncode == _UNREADABLE and not names:
        raise InputError(f"Cannot read {name} as a spreadsheet. It may be damaged, or have a password.")
    if len(sheets) < len(names) or not names:
        raise InputError(
            f"{names[len(sheets)] if names else name} is too large for the memory that it may take. Look for a stray "
            "cell far below or to the right of the table (Ctrl+End goes there), or save the table as CSV."
        )
    return [partial(_table, *each) for each in zip(names, sheets, strict=True)]


def _table(name: str, sheet: _Sheet | None) -> Table:
    if sheet is None:
        raise InputError(f"Cannot read {name} as a spreadsheet. It may be damaged.")
    check_fits(name, 2 * sheet.size)  # with its copy that has no blank rows
    cells = pl.read_ipc(sheet.cells)
    skipped, names = find_header(name, cells.head(ROWS_SEARCHED).rows())
    return with_header(
        name, cells[skipped:].rename(dict(zip(cells.columns, names, strict=True))), skipped + 1, "spreadsheet"
    )


def _convert(allowed: int) -> None:
    """In the child: from a workbook on standard input, to its sheets' titles and then each sheet on standard output."""
    import fastexcel

    def reply(value: object) -> None:
        pickle.dump(value, sys.stdout.buffer)
        sys.stdout.flush()

    if sys.platform == "linux":
        process = psutil.Process()
        process.rlimit(psutil.RLIMIT_CORE, (0, 0))  # a core dump would hold the workbook
        (soft, hard), wanted = process.rlimit(psutil.RLIMIT_DATA), process.memory_info().data + allowed
        process.rlimit(psutil.RLIMIT_DATA, (wanted if soft == psutil.RLIM_INFINITY else min(soft, wanted), hard))
    try:
        workbook = fastexcel.read_excel(sys.stdin.buffer.read())
        if not workbook.sheet_names:
            sys.exit(_UNREADABLE)
        reply(workbook.sheet_names)
        for title in workbook.sheet_names:
            try:
                cells = workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
            except fastexcel.FastExcelError:
                reply(None)
                continue
            size = int(cells.estimated_size()) + BYTES_PER_TEXT_CELL * cells.width * cells.height
            reply(_Sheet(cells.write_ipc(None, compression="lz4").getvalue(), size))
    except MemoryError:
        sys.exit(_OUT_OF_MEMORY)
