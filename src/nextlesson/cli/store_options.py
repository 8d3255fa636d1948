"""Where the service's data is. A flag wins over the environment, and that over the settings file."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import nextlesson as nl
from nextlesson.cli.inputs import Group
from nextlesson.service.settings import Settings

if TYPE_CHECKING:
    from nextlesson.store.database import Store


def setting(name: str, help: str, **options: Any) -> Any:
    return typer.Option(help=help, envvar=f"NEXTLESSON_{name.upper()}", show_envvar=True, **options)


def _take_defaults(context: typer.Context, path: Path | None) -> None:
    if path is None:
        return
    try:
        found = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise nl.InputError(f"Cannot read the settings in {path}: {error}.") from None
    values = {name.replace("-", "_"): value for name, value in found.items()}
    if unknown := values.keys() - Settings.__dataclass_fields__.keys():
        known = ", ".join(Settings.__dataclass_fields__)
        raise nl.InputError(f"{path} has no setting {min(unknown)!r}. The settings are: {known}.")
    context.default_map = {name: str(value) for name, value in values.items()}


@dataclass(frozen=True)
class StoreOptions(Group):
    data: Annotated[Path, setting("data", "The folder of the SQLite database.")] = Path(Settings.data)
    database: Annotated[str | None, setting("database", "A PostgreSQL URL, in place of SQLite.")] = None
    config: Annotated[
        Path | None, setting("config", "A TOML file of settings.", callback=_take_defaults, is_eager=True)
    ] = None

    def open(self, *, may_create: bool = False) -> "Store":
        from nextlesson.store.database import Store, address_of

        address = address_of(self.data, self.database)
        if isinstance(address, Path) and not may_create and not address.exists():
            raise nl.InputError(f"There is no store at {address}. Name the service's --data or --database.")
        return Store(address)


RetentionDays = Annotated[float | None, setting("retention_days", "Delete events older than this.", min=1, max=36_500)]
