"""The rows of a SQL query."""

from pathlib import Path

import polars as pl
import sqlalchemy

from nextlesson.errors import InputError, Option
from nextlesson.sources.io.headers import distinct_names
from nextlesson.sources.io.tables import Table, with_header


def read_query(address: str, query: str | None) -> Table:
    """The query's transaction is never committed."""
    try:
        url = sqlalchemy.make_url(address)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError("That is not a database URL. Write one like postgresql://user@host/database.") from None
    name = url.set(query={}).render_as_string(hide_password=True)
    if url.drivername in ("http", "https"):
        raise InputError(f"{name} is a web address. Download the file, or use `nextlesson pull`.")
    if not query:
        example = Option("query", ("'SELECT user_id, course_id FROM enrolments'",))
        raise InputError(f"Say what to read from {name}, as in ", example, ".")
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        raise InputError(f"There is no database at {url.database}.")  # SQLite would create one
    try:
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(query)
            names = distinct_names(name, list(result.keys()))
            batches = [
                pl.DataFrame(
                    [_column(column, cells) for column, cells in zip(names, zip(*rows, strict=True), strict=True)]
                )
                for rows in result.partitions(100_000)
            ]
    except ImportError as error:
        raise InputError(f"Reading {name} needs the driver {error.name!r}. Install it with pip.") from None
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise InputError(f"Cannot query {name}: {str(getattr(error, 'orig', error)).splitlines()[0]}") from None
    return with_header(name, pl.concat([pl.DataFrame(schema=dict.fromkeys(names, pl.String)), *batches]), 1, "SQL")


def _column(name: str, cells: tuple[object, ...]) -> pl.Series:
    """As text, because a column of SQLite may mix types, and drivers give UUIDs and decimals as objects."""
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)
