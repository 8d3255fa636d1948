"""Limits on input. Each is far above real exports; docs/importing.md lists them."""

MIB, GIB = 2**20, 2**30

MAX_FILES = 20_000
MAX_STREAMED_BYTES = 200 * GIB  # JSON lines, which are read a piece at a time
MAX_LOADED_BYTES = 4 * GIB  # everything else
MAX_EXPANSION = 300  # of an archive, once it has passed EXPANSION_ALLOWANCE
EXPANSION_ALLOWANCE = 64 * MIB
WORKBOOK_ALLOWANCE = 4 * GIB  # of memory to load one, or MAX_EXPANSION times its size if that is more
MAX_LINE_BYTES = 16 * MIB
MAX_COLUMNS = 2_000
MAX_ID_CHARACTERS = 2_000

# Reading stops when more than a third of a file's rows are broken, or more than both of these.
FEW_BROKEN_ROWS, FEW_BROKEN_SHARE = 10, 0.02


def is_many_broken(broken: int, rows: int) -> bool:
    return broken > max(FEW_BROKEN_ROWS, FEW_BROKEN_SHARE * rows) or 3 * broken > rows
