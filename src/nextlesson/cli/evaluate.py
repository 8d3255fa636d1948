"""`nextlesson evaluate` and `nextlesson tune`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import nextlesson as nl
from nextlesson.cli import options
from nextlesson.cli.inputs import Inputs, ReadOptions
from nextlesson.cli.inspect import read_and_report
from nextlesson.cli.terminal import notice, progress_bar

Protocol = Annotated[
    str | None,
    typer.Option(
        help="replay (the default with times), last (without), future, cold, new-items, new-items-full, "
        "or the papers' prefixes, sampled, cold-25, cold-50."
    ),
]


def evaluate(
    inputs: Inputs,
    read_options: ReadOptions,
    models: Annotated[
        str | None, typer.Option(metavar="A,B", help="Models to compare, or `all`. Default: auto.")
    ] = None,
    config: Annotated[list[Path] | None, typer.Option(help="Also a model with these settings. Repeatable.")] = None,
    protocol: Protocol = None,
    k: options.Length = 10,
    seed: options.Seed = 0,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report to this file.")] = None,
    variety: options.Variety = 0,
    text_model: options.TextModel = None,
    as_json: options.Json = False,
) -> None:
    """Measure whether the lists beat "most popular", on a hidden part of the log."""
    from nextlesson.cli.config import read_config

    options.check_output(report, *inputs.paths, *(config or ()))
    settings = {each.model: each.settings for each in map(read_config, config or ())}
    if len(settings) < len(config or ()):
        raise nl.InputError("Two configs are for the same model. Evaluate them in separate runs.")
    named = [name.strip() for name in (models or "").split(",") if name.strip()]
    data = read_and_report(inputs, read_options)
    with progress_bar() as progress:
        evaluation = nl.evaluate(
            data,
            [*named, *settings] or ["auto"],
            protocol=protocol,
            k=k,
            seed=seed,
            settings=settings,
            variety=variety,
            text_model=text_model,
            progress=progress,
        )
    if report:
        evaluation.write_report(report)
        notice(f"Wrote {report}.")
    if as_json:
        print(json.dumps(evaluation.to_dict(), indent=2))
    else:
        _show(evaluation)


def _show(evaluation: "nl.Evaluation") -> None:
    import polars as pl

    from nextlesson.cli.results import show_table

    k, results = evaluation.k, evaluation.results
    print(
        f"{evaluation.verdict} {evaluation.caveat}\nProtocol {evaluation.protocol}, {evaluation.learners:,} learners.\n"
    )
    scores = [result.metrics["ndcg"] for result in results]
    table = evaluation.to_frame().select(
        "model",
        f"ndcg@{k}",
        pl.Series("±95%", [None if each.high is None else each.high - each.value for each in scores]),
        f"^(recall@{k}|mae)$",
        pl.Series("vs popular", ["" if each is evaluation.baseline else evaluation.outcome(each) for each in results]),
        pl.col("empty_lists").alias("no list"),
    )
    show_table(table.sort(f"ndcg@{k}", descending=True))


def tune(
    inputs: Inputs,
    read_options: ReadOptions,
    model: Annotated[str, typer.Option(help="The model whose settings to search.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The config to write, for `train --config`.")],
    seconds: Annotated[float, typer.Option(min=0.1, help="The time budget.")] = 300,
    protocol: Protocol = None,
    seed: options.Seed = 0,
) -> None:
    """Search a model's settings on validation data, and write the best as a config."""
    from nextlesson.cli.config import Config
    from nextlesson.evaluation import tuning
    from nextlesson.files import write_atomically

    options.check_output(output, *inputs.paths)
    data = read_and_report(inputs, read_options)
    with progress_bar() as progress:
        found = tuning.tune(data, model, seconds, protocol, seed, progress)
    with write_atomically(output) as file:
        file.write(f"{Config(model=model, settings=found.settings).model_dump_json(indent=2)}\n".encode())
    notice(f"Validation NDCG@10: {found.ndcg:.3f} after {found.trials} trials, {found.default_ndcg:.3f} by default.")
    notice(f"Wrote {output}. The best of many flatters: check it with `nextlesson evaluate --config`.")
