"""Arguments that several commands share."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

import nextlesson as nl

Seed = Annotated[int, typer.Option("--seed", min=0, help="The same data and seed give the same lists.")]
Variety = Annotated[float, typer.Option(min=0, max=1, help="From 0 to 1: keep much-alike items from filling a list.")]
TextModel = Annotated[
    str | None, typer.Option(help="`multilingual` or a sentence-transformers model, for new items and interests.")
]
Device = Annotated[str, typer.Option(help="cpu, cuda, or auto for CUDA where there is one.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Work on this Ray cluster, from Parquet files.")]
Length = Annotated[int, typer.Option("-k", min=1, help="Items per list.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_OTHER_FORMATS = (".json", ".jsonl", ".ndjson", ".xml", ".html", ".xls", ".ods", ".pq", ".arrow", ".gz", ".zip")


def _table_file(path: Path | None) -> Path | None:
    """Reject the suffixes of formats that are not written, since the file would hold CSV."""
    if path and path.suffix.lower() in _OTHER_FORMATS:
        raise nl.InputError(f"Cannot write {path.suffix} files. Name a .csv, .tsv, .parquet or .xlsx file.")
    return path


Output = Annotated[
    Path | None,
    typer.Option("-o", "--output", callback=_table_file, help="Write to this .csv, .tsv, .parquet or .xlsx file."),
]


def pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    found = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise nl.InputError(f"{option} takes NAME=VALUE, and {text!r} has no '='.")
        found[name.strip()] = value.strip()
    return found


def check_cluster() -> None:
    if find_spec("ray") is None:
        raise nl.InputError("--cluster needs Ray. Install nextlesson with the extra [cluster].")


def absolute(path: Path | None) -> Path | None:
    """Cluster tasks have other working directories."""
    return path and path.resolve()


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Before any slow work: the output can be written, and would not destroy an input."""
    from nextlesson.files import check_writable

    if output is not None:
        check_writable(output)
        if output.exists() and any(each and each.exists() and output.samefile(each) for each in inputs):
            raise nl.InputError(f"{output} is one of the inputs. Choose another name for the output.")
