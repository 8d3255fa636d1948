"""The arguments of every command that reads a log, declared once."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import nextlesson as nl
from nextlesson.cli.options import pairs
from nextlesson.errors import Option

if TYPE_CHECKING:
    from nextlesson.sources.options import ReadArguments
    from nextlesson.store.importing.files import Files

Repeated = list[str] | None


class Group:
    """Arguments that several commands share, as the fields of a dataclass."""


@dataclass(frozen=True)
class ReadOptions(Group):
    """Reading options: what cannot be detected from the files."""

    level: Annotated[
        Literal["course", "resource"] | None, typer.Option(help="What to recommend. Default: from the data.")
    ] = None
    column: Annotated[
        Repeated, typer.Option(metavar="ROLE=NAME", help="Which column is the learner, item, time... Repeatable.")
    ] = None
    mapping: Annotated[
        Path | None, typer.Option(help="A JSON file of the columns' roles and the status words' meanings.")
    ] = None
    pass_mark: Annotated[float | None, typer.Option(help="The lowest numeric mark that passes.")] = None
    timezone: Annotated[
        str | None, typer.Option(help="Where local times were written, such as Europe/Paris. Default: UTC.")
    ] = None
    dates: Annotated[Literal["day-first", "month-first"] | None, typer.Option(help="How to read 01/02/2026.")] = None
    encoding: Annotated[str | None, typer.Option(help="The files' encoding, if it is misdetected.")] = None
    site_url: Annotated[str | None, typer.Option(help="The platform's address, to build links.")] = None
    id_map: Annotated[Path | None, typer.Option(help="A table of ids that are the same: kind, from, to.")] = None
    query: Annotated[str | None, typer.Option(help="The SQL query, when the events are a database URL.")] = None
    catalogue: Annotated[
        Literal["full", "changes"] | None,
        typer.Option(help="Whether --items lists every item that may be offered. Default: from the data."),
    ] = None
    staff: Annotated[
        Repeated, typer.Option(metavar="PERSON[=COURSE]", help="Take this person for staff. Repeatable.")
    ] = None
    not_staff: Annotated[
        Repeated, typer.Option(metavar="PERSON[=COURSE]", help="Take this person for a learner. Repeatable.")
    ] = None

    def given(self) -> "ReadArguments":
        options: Any = vars(self) | {"columns": pairs(self.column, "--column"), "column": None}
        return {name: value for name, value in options.items() if value or value == 0}  # type: ignore[return-value]

    def for_cluster(self) -> dict[str, Any]:
        """Each shard is read by itself, so only options that apply equally to every shard are allowed."""
        if unsupported := self.given().keys() - {"timezone", "dates", "site_url", "catalogue"}:
            raise nl.InputError(Option(min(unsupported)), " does not go with --cluster, which reads plain columns.")
        return dict(self.given())


EVENTS = typer.Argument(help="Exports, tables, folders or a database URL.", show_default=False)


@dataclass(frozen=True)
class Inputs(Group):
    events: Annotated[list[str], EVENTS]
    items: Annotated[Path | None, typer.Option(help="The catalogue: titles, descriptions and tags.")] = None
    learners: Annotated[Path | None, typer.Option(help="Learners' attributes, such as job or company.")] = None
    prerequisites: Annotated[Path | None, typer.Option(help="A table of item, requires and any_of.")] = None
    weight: Annotated[Repeated, typer.Option(metavar="TYPE=N", help="The weight of an event type. Repeatable.")] = None
    use_attribute: Annotated[
        Repeated,
        typer.Option(metavar="COLUMN", help="Use this attribute, although it is not about work or study. Repeatable."),
    ] = None

    @property
    def paths(self) -> list[Path | None]:
        return [*map(Path, self.events), self.items, self.learners, self.prerequisites]

    @property
    def weights(self) -> dict[str, float]:
        texts = pairs(self.weight, "--weight")
        try:
            return {name: float(value) for name, value in texts.items()}
        except ValueError:
            raise nl.InputError(
                f"--weight takes a number, as in comment=2.5, not {' '.join(self.weight or ())}."
            ) from None

    def read(self, read_options: ReadOptions) -> "nl.Dataset":
        return nl.read(
            self.events,
            items=self.items,
            learners=self.learners,
            prerequisites=self.prerequisites,
            weights=self.weights,
            use_attributes=self.use_attribute or (),
            **read_options.given(),
        )


@dataclass(frozen=True)
class OptionalInputs(Inputs):
    events: Annotated[Repeated, EVENTS] = None  # type: ignore[assignment]
    add_prerequisites: Annotated[
        bool, typer.Option("--add-prerequisites", help="Add to the prerequisites of earlier files, and replace none.")
    ] = False

    def files(self, read_options: ReadOptions) -> "Files | None":
        from nextlesson.store.importing.files import Files

        if not any(vars(self).values()) and not read_options.given():
            return None
        sides = self.items, self.learners, self.prerequisites
        return Files(
            self.events or (),
            *sides,
            self.weights,
            self.use_attribute or (),
            read_options.given(),
            self.add_prerequisites,
        )


def expand_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that Typer sees each field of its `Group` parameters as an argument."""
    own = inspect.signature(command).parameters
    groups = {name: each.annotation for name, each in own.items() if Group in getattr(each.annotation, "__mro__", ())}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        values = {name: groups[name](**{field: arguments.pop(field) for field in fields[name]}) for name in groups}
        command(**values, **arguments)

    declared = [each for name in own for each in (fields[name].values() if name in groups else [own[name]])]
    # Arguments keep their order; a command's own options are listed before the shared ones.
    flat = sorted(
        declared,
        key=lambda each: (each.default is not each.empty, each.default is not each.empty and each.name not in own),
    )
    wrapper.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in flat}
    return wrapper
