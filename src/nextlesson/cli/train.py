"""`nextlesson train`."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

import nextlesson as nl
from nextlesson.cli import options
from nextlesson.cli.inputs import Inputs, ReadOptions
from nextlesson.cli.inspect import read_and_report
from nextlesson.cli.terminal import notice, progress_bar
from nextlesson.models.registry import MODELS


def train(
    inputs: Inputs,
    read_options: ReadOptions,
    output: Annotated[Path, typer.Option("-o", "--output", help="The model file to write.")],
    model: Annotated[str | None, typer.Option(help=f"One of: {', '.join(MODELS)}. Default: auto.")] = None,
    config: Annotated[Path | None, typer.Option(help="A model and its settings, as `nextlesson tune` writes.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting. Repeatable.")
    ] = None,
    seed: options.Seed = 0,
    text_model: options.TextModel = None,
    start_from: Annotated[
        Path | None, typer.Option(help="A model of an earlier part of this log, to go on from.")
    ] = None,
    device: options.Device = "cpu",
    cluster: options.Cluster = None,
    workers: Annotated[int | None, typer.Option(min=1, help="With --cluster. Default: one for each node.")] = None,
) -> None:
    """Learn from a log of who took what, and write a model file."""
    from nextlesson.cli.config import chosen

    options.check_output(output, *inputs.paths, config)
    choice = chosen(model, config, options.pairs(changes, "--set"))
    started = time.perf_counter()
    if cluster:
        if choice.model != "auto" or start_from or device != "cpu":
            raise nl.InputError("--cluster trains `auto`, on processors and from the start.")
        options.check_cluster()
        from nextlesson.cluster import training

        sides = {name: options.absolute(vars(inputs)[name]) for name in ("items", "learners", "prerequisites")}
        given = sides | {
            "weights": inputs.weights,
            "use_attributes": inputs.use_attribute or (),
            **read_options.for_cluster(),
        }
        training.train(
            cluster, inputs.events, given, training.TrainingJob(choice.settings, seed, text_model), workers, output
        )
        trained = nl.load(output)
        if inputs.learners:
            notice(f"Attributes used: {', '.join(trained.attributes) or 'none'}.")
    else:
        earlier, data = nl.load(start_from) if start_from else None, read_and_report(inputs, read_options)
        arguments: dict[str, Any] = {"settings": choice.settings, "text_model": text_model, "start_from": earlier}
        with progress_bar() as progress:
            trained = nl.train(data, choice.model, seed=seed, progress=progress, device=device, **arguments)
        trained.save(output)
        if earlier and trained.quality.is_measured and trained.quality == earlier.quality:
            notice(f"Went on from {start_from}. The quality below was measured at its last full training.")
        if data.learners is not None:
            notice(f"Attributes used: {', '.join(trained.attributes) or 'none'}.")
            if unused := [name for name in data.learners.columns[1:] if name not in trained.attributes]:
                notice(f"Attributes kept for audiences only: {', '.join(unused)}.")
    notice(f"Trained {trained.name} in {time.perf_counter() - started:.1f} s and wrote {output}.")
    notice(str(trained.quality))
