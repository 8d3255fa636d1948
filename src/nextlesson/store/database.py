"""The connection to SQLite or PostgreSQL, and the few things in which the two differ."""

import os
import shutil
import sqlite3
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles

from nextlesson.errors import InputError, StoreError
from nextlesson.files import OWNER_ONLY
from nextlesson.store import schema

FORMAT_VERSION = "3"  # the newest migration
FILE_NAME = "nextlesson.db"
LOCK_SECONDS = 30
_WRITER_LOCK = 0x6E6C  # PostgreSQL's advisory lock, which makes writers take turns as SQLite's do
_SQLITE_SETUP = ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON", "cache_size=-8192")
_WAL_SETUP = ("wal_autocheckpoint=25000", f"journal_size_limit={128 * 2**20}")
_NEVER_UNSYNCED = (
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
)
Row = tuple[Any, ...]


class Store:
    """Opening one creates or migrates its tables. Threads can share it."""

    def __init__(self, address: str | Path, engine: sa.Engine | None = None) -> None:
        """`address` is a PostgreSQL URL, or the path of a SQLite file."""
        self.address, self.is_sqlite = address, isinstance(address, Path)
        self._engine = engine or (_sqlite(address) if isinstance(address, Path) else _postgresql(address))
        self._idle: list[Any] = []  # the driver's own connections, for `fetch_directly`
        self._outage = ""
        self._migrate()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A read transaction on a consistent snapshot."""
        with self._connection("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ") as connection:
            yield connection

    @contextmanager
    def writing(self, *, is_dry_run: bool = False) -> Iterator[sa.Connection]:
        """A write transaction: one writer at a time, and durable when the block ends. A dry run is rolled back."""
        begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_WRITER_LOCK})"
        with self._connection("BEGIN IMMEDIATE", begin) as connection:
            yield connection
            if not is_dry_run:
                connection.exec_driver_sql("COMMIT")

    def fetch_directly(self, statement: sa.Select[Any], *values: object) -> list[Row]:
        """Run one query directly on the driver, without SQLAlchemy's overhead. For the request path."""
        while True:
            connection, is_fresh = self._borrow()
            try:
                rows = _fetch(connection, self._engine.dialect, statement, values)
            except self._engine.dialect.loaded_dbapi.Error as error:
                connection.close()
                if is_fresh:  # an idle one may merely have outlived a restart of the server
                    raise _failure(error) from error
            else:
                self._idle.append(connection)
                return rows

    def truncate_wal(self) -> bool:
        """Empty SQLite's write-ahead log, which still holds deleted rows. False if a long read blocks that."""
        if not isinstance(self.address, Path):
            return True
        connection = sqlite3.connect(self.address, timeout=0.25)
        try:
            return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.Error:
            return False
        finally:
            connection.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self._engine.dispose()

    def _borrow(self) -> tuple[Any, bool]:
        with suppress(IndexError):
            return self._idle.pop(), False
        # The event loop must not wait for a host that does not answer: background work finds out when it is back.
        if self._outage and threading.current_thread() is threading.main_thread():
            raise StoreError(self._outage)
        try:
            pooled, self._outage = self._engine.raw_connection(), ""
        except (sa.exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error) as error:
            self._outage = str(_failure(error))
            raise StoreError(self._outage) from error
        self._engine.dialect.set_isolation_level(pooled.dbapi_connection, "AUTOCOMMIT")  # type: ignore[arg-type]
        connection = pooled.driver_connection
        pooled.detach()
        return connection, True

    @contextmanager
    def _connection(self, *begins: str) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                driver: Any = connection.connection.driver_connection
                try:
                    connection.exec_driver_sql(begins[not self.is_sqlite])
                    yield connection
                finally:
                    if not connection.invalidated:
                        driver.rollback()  # nothing, after a commit
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, self._engine.dialect.loaded_dbapi.Error) as error:
            raise _failure(error) from error

    def _migrate(self) -> None:
        with self.reading() as connection:
            if _version(connection) == FORMAT_VERSION:
                return
        from alembic import command, config, script

        settings = config.Config()
        settings.set_main_option("script_location", "nextlesson.store:migrations")
        known = {each.revision for each in script.ScriptDirectory.from_config(settings).walk_revisions()}
        with self.writing() as connection:
            version = _version(connection)
            if version is None and sa.inspect(connection).get_table_names():
                raise StoreError("That database holds another program's tables. Give nextlesson an empty one.")
            if version is not None and version not in known:
                raise StoreError(
                    f"The database has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                    "Upgrade nextlesson."
                )
            settings.attributes["connection"] = connection
            command.upgrade(settings, "head")


@contextmanager
def scratch_store(folder: Path | None, content: BinaryIO | None = None) -> Iterator[tuple[Store, BinaryIO]]:
    """A SQLite store of one connection, empty or a copy of `content`, and the file that holds it.

    On Linux the file loses its name while it is still empty, so a killed process leaves no data behind.
    SQLite's own anonymous databases would not do: their bytes can be had only all at once, in memory.
    """
    with ExitStack() as stack:
        descriptor, name = tempfile.mkstemp(prefix=".nextlesson-", dir=folder)
        stack.callback(Path(name).unlink, missing_ok=True)
        file = stack.enter_context(open(descriptor, "r+b"))
        try:
            driver = stack.enter_context(closing(sqlite3.connect(name)))
            if sys.platform == "linux":  # Windows and Apple's SQLite do not allow it
                os.unlink(name)
            if content is not None:
                shutil.copyfileobj(content, file)
                file.seek(18)
                file.write(b"\1\1")  # the header's way to say "no write-ahead log", which would be a named file
                file.seek(0)
                file.flush()
            driver.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-8192")
        except sqlite3.Error as error:
            raise _failure(error) from error
        engine = sa.create_engine(
            "sqlite://",
            creator=lambda: driver,
            poolclass=sa.StaticPool,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )
        yield stack.enter_context(closing(Store(Path(name), engine))), file


def address_of(data: str | Path, database: str | None) -> str | Path:
    """A database URL, or else the SQLite file in the data folder."""
    if not database:
        return Path(data, FILE_NAME)
    if database.startswith("sqlite:///"):
        return Path(database.removeprefix("sqlite:///"))
    return database


def fetch(connection: sa.Connection, statement: sa.Select[Any], *values: object) -> list[Any]:
    """As `Store.fetch_directly`, inside a transaction."""
    return _fetch(connection.connection.driver_connection, connection.dialect, statement, values)


def insert_new(connection: sa.Connection, table: sa.Table, rows: Sequence[Row]) -> int:
    """Insert rows, given in column order, and skip those whose key exists. Returns how many were new."""
    if not rows:
        return 0
    # Columns of nulls are left out, since a null is slow to bind.
    columns = zip(table.c.keys(), zip(*rows, strict=True), strict=True)
    names, values = zip(*((name, cells) for name, cells in columns if cells.count(None) < len(rows)), strict=True)
    if connection.dialect.name == "sqlite":
        return connection.exec_driver_sql(_sqlite_insert(table, names), list(zip(*values, strict=True))).rowcount
    # One JSON list per column is several times faster than a statement per row.
    return connection.exec_driver_sql(_postgresql_insert(table, names), tuple(map(as_json, values))).rowcount


def upsert(connection: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]], *summed: str) -> None:
    """Insert rows, or update those with the same key. The `summed` columns are added to, not replaced."""
    if rows:
        connection.execute(_upsert(table, connection.dialect.name, tuple(rows[0]), summed), rows)


def copy_new(connection: sa.Connection, source: sa.Table, target: sa.Table, which: sa.ColumnElement[bool]) -> None:
    """Between tables with the same columns. A row that conflicts with one in `target` is passed over."""
    insert = sqlite.insert(target) if connection.dialect.name == "sqlite" else postgresql.insert(target)
    connection.execute(insert.from_select(source.c.keys(), sa.select(source).where(which)).on_conflict_do_nothing())


class Among(sa.FunctionElement[bool]):
    """A column is one of a JSON list's values. Unlike `IN`, it takes any number of them as one parameter."""

    inherit_cache = True


def among(column: sa.ColumnElement[Any], values: Iterable[object] | None = None) -> Among:
    """Without `values`, the list is given when the statement runs."""
    return Among(column, sa.bindparam(None, None if values is None else as_json(list(values)), sa.Text))


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def bump(connection: sa.Connection, *counters: str) -> None:
    connection.execute(schema.state.update().values({name: schema.state.c[name] + 1 for name in counters}))


@compiles(Among)
def _among_in_sqlite(element: Among, compiler: Any, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(Among, "postgresql")
def _among_in_postgresql(element: Among, compiler: Any, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} = ANY({_array(values, next(iter(element.clauses)).type)})"


def _array(json_list: str, kind: sa.types.TypeEngine[Any]) -> str:
    name = kind.compile(postgresql.dialect())  # type: ignore[no-untyped-call]
    value = "decode(value, 'base64')" if isinstance(kind, sa.LargeBinary) else f"value::{name}"
    return f"ARRAY(SELECT {value} FROM json_array_elements_text(CAST({json_list} AS json)))"


def _fetch(driver: Any, dialect: sa.Dialect, statement: sa.Select[Any], values: Sequence[object]) -> list[Row]:
    sql, names = _compiled(statement, dialect)
    rows: list[Row] = driver.execute(
        sql, values if dialect.positional else dict(zip(names, values, strict=True))
    ).fetchall()
    return rows


@cache
def _compiled(statement: sa.Select[Any], dialect: sa.Dialect) -> tuple[str, list[str]]:
    compiled = statement.compile(dialect=dialect)
    return str(compiled), list(compiled.params)


@cache
def _sqlite_insert(table: sa.Table, names: tuple[str, ...]) -> str:
    return str(sqlite.insert(table).on_conflict_do_nothing().compile(dialect=sqlite.dialect(), column_keys=list(names)))


@cache
def _postgresql_insert(table: sa.Table, names: tuple[str, ...]) -> str:
    quoted = ", ".join(f'"{name}"' for name in names)
    arrays = ", ".join(_array("%s", table.c[name].type) for name in names)
    return f"INSERT INTO {table.name} ({quoted}) SELECT * FROM unnest({arrays}) ON CONFLICT DO NOTHING"


@cache
def _upsert(table: sa.Table, dialect: str, names: tuple[str, ...], summed: tuple[str, ...]) -> sa.Insert:
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    changes = {
        name: table.c[name] + insert.excluded[name] if name in summed else insert.excluded[name]
        for name in names
        if not table.c[name].primary_key
    }
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)


def _version(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _sqlite(path: Path) -> sa.Engine:
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        # Never open a file that exists: closing it would release the locks that SQLite holds in this process.
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, OWNER_ONLY))
    except OSError as error:
        raise InputError(f"Cannot keep data in {path.parent}: {error.strerror}. Choose another --data.") from None
    url = sa.URL.create("sqlite", database=str(path))
    return _engine(url, [f"PRAGMA {each}" for each in (*_SQLITE_SETUP, *_WAL_SETUP)], timeout=LOCK_SECONDS)


def _postgresql(address: str) -> sa.Engine:
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError("--database takes a URL such as postgresql://user:password@host/name.")
    # A machine that dies inside a transaction must not keep the others from writing.
    setup = [_NEVER_UNSYNCED, f"SET lock_timeout = '{LOCK_SECONDS}s'", "SET tcp_keepalives_idle = 10", "SET jit = off"]
    try:
        return _engine(url.set(drivername="postgresql+psycopg"), setup, connect_timeout=3, tcp_user_timeout=10_000)
    except ImportError:
        raise InputError("PostgreSQL needs its driver. Install nextlesson with the extra [postgres].") from None


def _engine(url: sa.URL, setup: list[str], **arguments: object) -> sa.Engine:
    """Transactions are begun by hand, since each database has its own way to take the writer's lock."""
    engine = sa.create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        connect_args=arguments,
        hide_parameters=True,
        pool_use_lifo=True,  # the connection that was used last has the warmest cache
        pool_pre_ping=url.get_backend_name() != "sqlite",
    )

    @sa.event.listens_for(engine, "connect")
    def set_up(connection: Any, _: object) -> None:
        for statement in setup:
            connection.execute(statement)

    return engine


def _failure(error: BaseException) -> StoreError:
    """Only the first line: the details may quote a row."""
    cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
    return StoreError(f"The database failed: {cause.rstrip('.')}.")
