"""Which column of a table is what, and how its cells are read."""
