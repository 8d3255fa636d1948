"""The commands that export, back up and restore a store's data. They work while the service runs."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer

from nextlesson.cli import options
from nextlesson.cli.store_options import StoreOptions
from nextlesson.cli.terminal import notice
from nextlesson.files import OWNER_ONLY
from nextlesson.plurals import counted


def export(
    store_options: StoreOptions,
    table: Annotated[Literal["events", "items", "learners", "prerequisites", "lists"], typer.Argument()] = "events",
    output: options.Output = None,
) -> None:
    """Write one of the store's tables, as `train` and `import` read it; or everyone's current lists."""
    from nextlesson.cli.results import write_results
    from nextlesson.service.serving.all_lists import all_lists
    from nextlesson.store import backups

    with closing(store_options.open()) as store:
        _check_output(output, store.address)
        write_results(all_lists(store) if table == "lists" else backups.exported(store, table), output, OWNER_ONLY)


def backup(
    store_options: StoreOptions, output: Annotated[Path, typer.Option("-o", "--output", help="The file to write.")]
) -> None:
    """Write the whole store, with its keys and models, to one file."""
    from nextlesson.store import backups

    with closing(store_options.open()) as store:
        _check_output(output, store.address)
        backups.back_up(store, output)
    notice(f"Wrote {output}.")


def restore(
    store_options: StoreOptions, file: Annotated[Path, typer.Argument(help="What `nextlesson backup` wrote.")]
) -> None:
    """Add a backup to a store, or fill a new one. Learners who were erased since stay erased."""
    from nextlesson.store import restoring

    with closing(store_options.open(may_create=True)) as store:
        notice(f"Restored {counted(restoring.restore(store, file), 'event')}.")


def _check_output(output: Path | None, address: str | Path) -> None:
    options.check_output(output, address if isinstance(address, Path) else None)
