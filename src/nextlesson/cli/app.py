"""The `nextlesson` command."""

import atexit
import gc
import logging
import sys
from typing import Annotated

import typer

import nextlesson as nl
from nextlesson.cli import imports, keys, pull
from nextlesson.cli.connect import connect, disconnect, sync
from nextlesson.cli.demo import demo
from nextlesson.cli.evaluate import evaluate, tune
from nextlesson.cli.inputs import expand_groups
from nextlesson.cli.inspect import inspect
from nextlesson.cli.recommend import learners_for, path, recommend, similar, unfinished
from nextlesson.cli.serve import serve
from nextlesson.cli.stored import backup, export, restore
from nextlesson.cli.suggest import suggest_prerequisites
from nextlesson.cli.terminal import Notices, notice
from nextlesson.cli.train import train

BAD_INPUT = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    demo,
    inspect,
    train,
    recommend,
    path,
    evaluate,
    tune,
    suggest_prerequisites,
    serve,
    connect,
    sync,
    disconnect,
    export,
    backup,
    restore,
):
    app.command()(expand_groups(command))
app.command("continue")(expand_groups(unfinished))
app.command("import")(expand_groups(imports.import_files))
app.add_typer(pull.app, name="pull")
app.add_typer(imports.app, name="imports")
app.add_typer(keys.app, name="keys")
# An item's id may be a negative number, which would otherwise be read as an option.
for on_item in (similar, learners_for):
    app.command(context_settings={"ignore_unknown_options": True})(expand_groups(on_item))


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"nextlesson {nl.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """What should this learner take next, and why?"""


def main() -> None:
    gc.set_threshold(50_000)  # most objects are the libraries' own, made once on import
    atexit.register(gc.freeze)  # and need not be walked again on the way out
    logging.getLogger("nextlesson").addHandler(Notices())
    try:
        app(prog_name="nextlesson")
    except nl.NextlessonError as error:
        notice(f"Error: {error}")
        sys.exit(BAD_INPUT)
