"""How much a request may bring or ask for. docs/service.md lists these."""

MAX_BODY_BYTES = 16 * 2**20
MAX_IDLE_SECONDS = 60  # between two pieces of a body
MAX_PER_BATCH = 10_000
MAX_FIELDS = 200  # of one item or learner
MAX_CELL_CHARACTERS = 100_000
MAX_K = 1_000
MAX_STEPS = 50
MAX_FAILURES_PER_MINUTE = 30  # wrong keys from one address
MAX_INVITEES = 10_000
