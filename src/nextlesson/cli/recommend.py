"""The commands that answer from a model: `recommend`, `continue`, `similar`, `path` and `learners-for`."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import nextlesson as nl
from nextlesson.cli import options
from nextlesson.cli.inputs import Group, ReadOptions, Repeated
from nextlesson.cli.terminal import notice
from nextlesson.compiled import interpret_loops
from nextlesson.plurals import counted

if TYPE_CHECKING:
    import polars as pl

MAX_INTERPRETED_K = 100  # past this, compiled loops are worth their loading
Learner = Annotated[str | None, typer.Option(metavar="ID", help="One learner, known or not.")]
History = Annotated[str | None, typer.Option(metavar="A,B", help="Someone who finished these, oldest first.")]
Attributes = Annotated[Repeated, typer.Option("--attribute", metavar="NAME=VALUE", help="An attribute. Repeatable.")]


@dataclass(frozen=True)
class AnswerOptions(Group):
    """A model, what has changed since it was trained, and where the answer goes."""

    model: Annotated[Path, typer.Argument(help="A file that `nextlesson train` wrote.", show_default=False)]
    events: Annotated[Repeated, typer.Option(help="Events that came after training. Repeatable.")] = None
    items: Annotated[Path | None, typer.Option(help="Items that are new or have changed.")] = None
    learners: Annotated[Path | None, typer.Option(help="Learners who are new or have changed.")] = None
    prerequisites: Annotated[Path | None, typer.Option(help="Prerequisites, in place of the model's.")] = None
    language: Annotated[str, typer.Option(help="Of the reasons: en, fr or es.")] = "en"
    output: options.Output = None

    def load(
        self,
        read_options: ReadOptions,
        learner: str | None,
        *other_inputs: Path | None,
        is_one: bool = False,
        device: str = "cpu",
    ) -> "nl.Recommender":
        tables = {"items": self.items, "learners": self.learners, "prerequisites": self.prerequisites}
        options.check_output(self.output, self.model, *tables.values(), *map(Path, self.events or ()), *other_inputs)
        if is_one and not self.events and not self.items:
            interpret_loops()
        model = nl.load(self.model, device=device)
        model = model.with_tables(**tables, **read_options.given()) if any(tables.values()) else model
        model = model.with_events(self.events, **read_options.given()) if self.events else model
        if learner is not None and not model.knows(learner):
            notice(f"Note: the model has no learner {learner!r}, so this is the answer for a newcomer.")
        return model

    def write_results(self, found: "Sequence[nl.Recommendation] | pl.DataFrame", learner: str | None = None) -> None:
        from nextlesson.cli.results import write_results
        from nextlesson.pipeline.results import frame_of_one

        write_results(frame_of_one(found, learner) if isinstance(found, Sequence) else found, self.output)


def recommend(
    shared: AnswerOptions,
    read_options: ReadOptions,
    learner: Learner = None,
    ask: Annotated[Path | None, typer.Option(help="Everyone in this table's `learner` column.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Everyone that the model knows.")] = False,
    history: History = None,
    attribute: Attributes = None,
    interests: Annotated[str | None, typer.Option(help='Someone\'s interests, such as "excel, pivot tables".')] = None,
    only: Annotated[str | None, typer.Option(metavar="A,B", help="Offer only these items.")] = None,
    exclude: Annotated[str | None, typer.Option(metavar="A,B", help="Do not offer these items.")] = None,
    where: Annotated[Repeated, typer.Option(help='Such as level=beginner or "minutes<=30". Repeatable.')] = None,
    variety: options.Variety = 0,
    device: options.Device = "cpu",
    cluster: options.Cluster = None,
    k: options.Length = 10,
) -> None:
    """List what learners should take next."""
    is_one = learner is not None or history is not None or bool(attribute or interests)
    if is_one + everyone + (ask is not None) != 1:
        raise nl.InputError("Say whom to recommend for, in one way: --learner ID, --ask FILE, --all or --history A,B.")
    request: dict[str, Any] = {"k": k, "variety": variety, "language": shared.language, "where": _conditions(where)}
    request |= {"only": None if only is None else _ids(only), "exclude": _ids(exclude)}
    if cluster:
        if not everyone or not shared.events or not shared.output:
            raise nl.InputError("--cluster needs --all, the Parquet files as --events, and a new folder as -o.")
        options.check_cluster()
        from nextlesson.cluster.ranking import recommend_all

        tables = {name: options.absolute(vars(shared)[name]) for name in ("items", "learners", "prerequisites")}
        rows = recommend_all(
            cluster, shared.model, shared.events, tables, read_options.for_cluster(), request, shared.output
        )
        notice(f"Wrote {counted(rows, 'row')} to {shared.output}.")
        return
    model = shared.load(read_options, learner, ask, is_one=is_one and k <= MAX_INTERPRETED_K, device=device)
    if is_one:
        person: dict[str, Any] = {"history": _ids(history), "attributes": options.pairs(attribute, "--attribute")}
        shared.write_results(model.recommend(learner, interests=interests, **person, **request), learner)
    elif ask:
        from nextlesson.sources.reading import read_learner_ids

        shared.write_results(model.recommend_all(learners=read_learner_ids(ask), **request))
    else:
        shared.write_results(model.recommend_all(**request))


def unfinished(
    shared: AnswerOptions,
    read_options: ReadOptions,
    learner: Annotated[str, typer.Option(metavar="ID")],
    k: options.Length = 10,
) -> None:
    """List what a learner was assigned, or has looked at, started or failed, most worth resuming first."""
    shared.write_results(
        shared.load(read_options, learner, is_one=True).unfinished(learner, k=k, language=shared.language),
        learner,
    )


def similar(
    shared: AnswerOptions,
    read_options: ReadOptions,
    item: Annotated[str, typer.Argument(help="An item's id.", show_default=False)],
    learner: Learner = None,
    attribute: Attributes = None,
    k: options.Length = 10,
) -> None:
    """List the items most like one item."""
    model, attributes = shared.load(read_options, learner, is_one=True), options.pairs(attribute, "--attribute")
    shared.write_results(
        model.similar(item, k, learner=learner, attributes=attributes, language=shared.language), learner
    )


def learners_for(
    shared: AnswerOptions,
    read_options: ReadOptions,
    item: Annotated[str, typer.Argument(help="An item's id.", show_default=False)],
    k: Annotated[int, typer.Option("-k", min=1, help="How many learners.")] = 50,
) -> None:
    """List the learners to invite to a course, best first."""
    shared.write_results(shared.load(read_options, None).learners_for(item, k, language=shared.language))


def path(
    shared: AnswerOptions,
    read_options: ReadOptions,
    learner: Learner = None,
    goal: Annotated[str | None, typer.Option(metavar="ITEM", help="Without one: a plan of the next steps.")] = None,
    history: History = None,
    attribute: Attributes = None,
    steps: Annotated[int, typer.Option(min=1, help="The length of a plan with no goal.")] = 5,
) -> None:
    """List the steps from where a learner stands to a goal."""
    model, attributes = shared.load(read_options, learner), options.pairs(attribute, "--attribute")
    found = model.path(
        learner, goal, history=_ids(history), attributes=attributes, steps=steps, language=shared.language
    )
    if goal and not found:
        notice(f"Note: {goal!r} is already done.")
    shared.write_results(found, learner)


def _ids(text: str | None) -> list[str]:
    return [item for row in csv.reader((text or "").splitlines(), skipinitialspace=True) for item in row if item]


def _conditions(texts: list[str] | None) -> dict[str, list[str]]:
    conditions: dict[str, list[str]] = {}
    for text in texts or ():
        if not (found := re.fullmatch(r"([^<>=]+)(?:=|(?=[<>]))(.+)", text)):
            raise nl.InputError(f'--where takes level=beginner or "minutes<=30", not {text!r}.')
        conditions.setdefault(found[1], []).append(found[2])
    return conditions
