"""How much a request may bring or ask for. docs/service.md lists these."""

MOST_BODY_BYTES = 16 * 2**20
MOST_PER_BATCH = 10_000
MOST_FIELDS = 200  # of one item or learner
MOST_CELL_CHARACTERS = 100_000
MOST_K = 1_000
MOST_STEPS = 50
MOST_FAILURES_PER_MINUTE = 30  # wrong keys from one address
