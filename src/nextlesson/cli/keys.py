"""`nextlesson keys`."""

from contextlib import closing
from datetime import UTC, datetime
from typing import Annotated

import typer

import nextlesson as nl
from nextlesson.cli.inputs import expand_groups
from nextlesson.cli.store_options import StoreOptions
from nextlesson.cli.terminal import notice

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Make, list and revoke the service's keys.")


@app.command()
@expand_groups
def create(
    store_options: StoreOptions,
    name: Annotated[str, typer.Option(help="What the key is for.")] = "unnamed",
    scope: Annotated[
        list[str] | None, typer.Option(help="read, write, embed, plugin or admin. Repeatable. Default: admin.")
    ] = None,
) -> None:
    """Make a key and print it. It cannot be shown again."""
    from nextlesson.store import keys

    with closing(store_options.open()) as store:
        key, secret = keys.create(store, name, scope or ["admin"])
    notice(f"Made the key {key.id} ({', '.join(key.scopes)}). If it replaces a lost one, revoke that.")
    print(secret)


@app.command("list")
@expand_groups
def show(store_options: StoreOptions) -> None:
    """List the keys, without their secrets."""
    import polars as pl

    from nextlesson.cli.results import write_results
    from nextlesson.store import keys

    with closing(store_options.open()) as store:
        found = keys.by_digest(store).values()
    rows = [(key.id, key.name, " ".join(key.scopes), _day(key.created), _day(key.revoked)) for key in found]
    write_results(
        pl.DataFrame(rows, dict.fromkeys(("id", "name", "scopes", "created", "revoked"), str), orient="row"), None
    )


@app.command()
@expand_groups
def revoke(
    store_options: StoreOptions, key_id: Annotated[str, typer.Argument(metavar="ID", help="From `keys list`.")]
) -> None:
    """Refuse a key from the next request on."""
    from nextlesson.store import keys

    with closing(store_options.open()) as store:
        if not keys.revoke(store, key_id):
            raise nl.InputError("There is no key with that id. `nextlesson keys list` shows them.")
    notice(f"Revoked the key {key_id}.")


def _day(time: float | None) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, UTC).date().isoformat()
