"""The types that every other package speaks: tables as users know them, and the arrays that models read."""
