"""Keeping people's text from running as a formula in a spreadsheet."""

import polars as pl

_FORMULA = r"^[=+\-@\t\r]"
_PLAIN_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def without_formulas(results: pl.DataFrame) -> pl.DataFrame:
    """A leading apostrophe makes a spreadsheet show a cell as text."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)
    return results.with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep())
