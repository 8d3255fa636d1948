"""`nextlesson recommend` and `nextlesson similar`."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import nextlesson as nl
from nextlesson.cli import options
from nextlesson.cli.inputs import Hints
from nextlesson.cli.terminal import notice

if TYPE_CHECKING:
    import polars as pl


def recommend(
    model: options.ModelFile,
    hints: Hints,
    learner: Annotated[str | None, typer.Option(metavar="ID", help="One learner, known or not.")] = None,
    ask: Annotated[Path | None, typer.Option(help="Everyone in this table's `learner` column.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Everyone that the model knows.")] = False,
    history: Annotated[str | None, typer.Option(metavar="A,B", help="Someone who took these, oldest first.")] = None,
    attribute: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Someone with this attribute. Repeatable.")
    ] = None,
    events: Annotated[list[str] | None, typer.Option(help="Events that came after training. Repeatable.")] = None,
    k: options.Length = 10,
    output: options.Output = None,
) -> None:
    """List what learners should take next."""
    from nextlesson.cli.results import deliver

    is_one = learner is not None or history is not None or bool(attribute)
    if is_one + everyone + (ask is not None) != 1:
        raise nl.InputError("Say whom to recommend for, in one way: --learner ID, --ask FILE, --all or --history A,B.")
    options.check_output(output, model, ask, *map(Path, events or ()))
    recommender = nl.load(model).with_events(events, **hints.given()) if events else nl.load(model)
    if not is_one:
        from nextlesson.sources.reading import read_learner_ids

        deliver(recommender.recommend_all(k, learners=read_learner_ids(ask) if ask else None), output)
        return
    if learner is not None and not recommender.knows(learner):
        notice(f"Note: the model has no learner {learner!r}, so this is a newcomer's list.")
    taken = [item for row in csv.reader((history or "").splitlines(), skipinitialspace=True) for item in row if item]
    found = recommender.recommend(learner, history=taken, attributes=options.pairs(attribute, "--attribute"), k=k)
    deliver(as_frame(found, learner), output)


def similar(
    model: options.ModelFile,
    item: Annotated[str, typer.Argument(help="An item's id.", show_default=False)],
    k: options.Length = 10,
    output: options.Output = None,
) -> None:
    """List the items most like one item."""
    from nextlesson.cli.results import deliver

    options.check_output(output, model)
    deliver(as_frame(nl.load(model).similar(item, k)).drop("learner"), output)


def as_frame(found: "Sequence[nl.Recommendation]", learner: str | None = None) -> "pl.DataFrame":
    import polars as pl

    schema = {"learner": str, "item": str, "rank": int, "score": pl.Float32, "title": str, "reason": str, "url": str}
    rows = [
        (learner, each.item, rank, each.score, each.title, each.reason, each.url) for rank, each in enumerate(found, 1)
    ]
    frame = pl.DataFrame(rows, schema=schema, orient="row")
    return frame if frame["url"].count() else frame.drop("url")
