"""`nextlesson train`."""

import time
from pathlib import Path
from typing import Annotated

import typer

import nextlesson as nl
from nextlesson.cli import options
from nextlesson.cli.inputs import Hints, Inputs
from nextlesson.cli.inspect import read_aloud
from nextlesson.cli.terminal import notice, progress_bar
from nextlesson.ranking.registry import MODELS


def train(
    inputs: Inputs,
    hints: Hints,
    output: Annotated[Path, typer.Option("-o", "--output", help="The model file to write.")],
    model: Annotated[str | None, typer.Option(help=f"One of: {', '.join(MODELS)}. Default: auto.")] = None,
    config: Annotated[Path | None, typer.Option(help="A model and its settings, as `nextlesson tune` writes.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting. Repeatable.")
    ] = None,
    seed: options.Seed = 0,
    text_model: options.TextModel = None,
) -> None:
    """Learn from a log of who took what, and write a model file."""
    from nextlesson.cli.config import chosen

    options.check_output(output, *inputs.paths, config)
    choice = chosen(model, config, options.pairs(changes, "--set"))
    started = time.perf_counter()
    data = read_aloud(inputs, hints)
    with progress_bar() as progress:
        trained = nl.train(
            data, choice.model, seed=seed, settings=choice.settings, text_model=text_model, progress=progress
        )
    trained.save(output)
    if data.learners is not None:
        kept = "used" if trained.attributes else "kept for audiences only"
        notice(f"Attributes {kept}: {', '.join(data.learners.columns[1:]) or 'none'}.")
    notice(f"Trained {trained.name} in {time.perf_counter() - started:.1f} s and wrote {output}.")
    notice(str(trained.quality))
