"""A pandas frame as a polars one, without needing pyarrow."""

import pandas as pd
import polars as pl


def from_pandas(frame: pd.DataFrame) -> pl.DataFrame:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    return pl.DataFrame([_column(str(name), values) for name, values in frame.items()])


def _column(name: str, values: pd.Series) -> pl.Series:
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        values = values.dt.tz_convert(None)
    if pd.api.types.is_datetime64_dtype(values):
        return pl.Series(name, values.to_numpy("datetime64[us]"))
    if (array := values.to_numpy()).dtype != object and not pd.api.types.is_extension_array_dtype(values):
        return pl.Series(name, array)
    return pl.Series(name, values.astype(object).where(values.notna(), None).tolist(), strict=False)
