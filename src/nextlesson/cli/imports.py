"""`nextlesson import`, and the commands that list and undo imports. They work while the service runs."""

import json
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

import nextlesson as nl
from nextlesson.cli.inputs import OptionalInputs, ReadOptions, expand_groups
from nextlesson.cli.inspect import format_counts, report_reading
from nextlesson.cli.store_options import RetentionDays, StoreOptions
from nextlesson.cli.terminal import notice, printable, progress_bar
from nextlesson.plurals import counted
from nextlesson.service.settings import Settings

if TYPE_CHECKING:
    from nextlesson.store.database import Store
    from nextlesson.store.import_records import ImportRecord
    from nextlesson.store.importing.files import Files

app = typer.Typer(no_args_is_help=True, help="List the store's imports, or undo one.", rich_markup_mode=None)


def import_files(
    inputs: OptionalInputs, read_options: ReadOptions, store_options: StoreOptions, retention_days: RetentionDays = None
) -> None:
    """Add an export, or side tables, to the service's store. What it holds already is not added again."""
    files = inputs.files(read_options)
    if files is None:
        raise nl.InputError("Give an export, or --items, --learners or --prerequisites.")
    with closing(store_options.open(may_create=True)) as store:
        if not (finish := begin(store, files, Settings(retention_days=retention_days).oldest())):
            return
        with progress_bar() as progress:
            record = finish(lambda done: progress("Storing", done))
    notice(f"Imported. Events: {format_counts(record.outcome)}." if files.events else "Imported the tables.")
    for sentence in record.details.in_words():
        notice(sentence)
    notice(f"To take it back: nextlesson imports undo {record.id}")


def begin(store: "Store", files: "Files", oldest: float) -> "Callable[..., ImportRecord] | None":
    """Read and check the files. Returns what stores them, unless they are those of the last import."""
    from nextlesson.store.import_records import COMMAND_LINE
    from nextlesson.store.importing import preparing, previewing, running

    incoming = preparing.prepare(store, files, COMMAND_LINE)
    if files.events:
        report_reading(incoming.data)
    with store.reading() as connection:
        if warning := previewing.mismatch(connection, incoming.data):
            notice(warning)
    record = running.begin_when_idle(store, incoming, lambda: notice("Waiting for another import to end."))
    if record is None:
        notice("These are the files of the last import, so nothing has changed.")
        return None
    return partial(running.finish, store, record, incoming, oldest)


@app.command("list")
@expand_groups
def list_imports(
    store_options: StoreOptions, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    """Show each import, newest first."""
    from nextlesson.store import import_records

    with closing(store_options.open()) as store, store.reading() as connection:
        records = import_records.listed(connection)
    if as_json:
        typer.echo(json.dumps({"imports": [record.summary() for record in records]}, indent=2))
    elif not records:
        notice("Nothing has been imported.")
    for record in () if as_json else records:
        when, details = f"{datetime.fromtimestamp(record.started, UTC):%Y-%m-%d %H:%M}", record.details
        events, files = counted(details.events, "event"), ", ".join(details.files)
        typer.echo(printable(f"{record.id}  {record.status:<11}  {when}  {events:>16}  {files}"))


@app.command()
@expand_groups
def undo(
    import_id: Annotated[str, typer.Argument(metavar="ID", help="From `imports list`.")], store_options: StoreOptions
) -> None:
    """Take an import back, with all its effects. The next model is trained without it."""
    from nextlesson.store.importing import undoing

    with closing(store_options.open()) as store:
        record = undoing.undo(store, import_id)
    notice(f"Import {record.id} is {record.status}, and nothing of it counts.")
