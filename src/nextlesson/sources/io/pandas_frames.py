"""A pandas frame as a polars one, without needing pyarrow."""

import numpy as np
import pandas as pd
import polars as pl

from nextlesson.data.attributes import SEPARATOR
from nextlesson.sources.io.headers import distinct_names


def from_pandas(name: str, frame: pd.DataFrame) -> pl.DataFrame:
    if levels := [at for at, level in enumerate(frame.index.names) if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels, allow_duplicates=True)
    names = distinct_names(name, list(map(str, frame.columns)))
    return pl.DataFrame([_column(values).alias(each) for each, (_, values) in zip(names, frame.items(), strict=True)])


def _column(values: pd.Series) -> pl.Series:
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return _column(values.dt.tz_convert(None)).dt.replace_time_zone("UTC")
    if isinstance(values.dtype, pd.PeriodDtype):
        return _column(values.dt.start_time)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "Mmbiuf":
        in_microseconds = {"M": "datetime64[us]", "m": "timedelta64[us]"}
        return pl.Series(values.to_numpy(in_microseconds.get(values.dtype.kind)))
    cells = values.astype(object).where(values.notna(), None).tolist()
    kinds = set(map(type, cells)) - {type(None)}
    if kinds in ({str}, {bool}, {float}) or (kinds == {int} and values.dtype != object):
        return pl.Series(cells)
    # A polars column has one type and one zone. As text, the cells are read like those of a file.
    return pl.Series([None if cell is None else _text(cell) for cell in cells], dtype=pl.String)


def _text(cell: object) -> str:
    if isinstance(cell, list | tuple | set | np.ndarray):
        return SEPARATOR.join(map(_text, cell))
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return str(cell.start_time if isinstance(cell, pd.Period) else cell)
