"""How much input is taken. Each limit is far above real exports; docs/importing.md lists them."""

MIB, GIB = 2**20, 2**30

MOST_FILES = 20_000
MOST_STREAMED_BYTES = 200 * GIB  # JSON lines, which are read a piece at a time
MOST_LOADED_BYTES = 4 * GIB  # everything else
MOST_EXPANSION = 300  # of an archive, once it has passed EXPANSION_ALLOWANCE
EXPANSION_ALLOWANCE = 64 * MIB
MOST_LINE_BYTES = 16 * MIB
MOST_COLUMNS = 2_000
MOST_ID_CHARACTERS = 2_000

# Reading stops when more than a third of a file's rows are broken, or more than both of these.
FEW_BROKEN_ROWS, FEW_BROKEN_SHARE = 10, 0.02
