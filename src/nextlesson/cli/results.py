"""Results, which go to standard output or to a file."""

import sys
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from nextlesson.cli.terminal import notice, printable
from nextlesson.files import OWNER_ONLY, write_atomically
from nextlesson.plurals import counted
from nextlesson.spreadsheets import without_formulas

MAX_ROWS_AS_TABLE = 200
MAX_ROWS_PER_SHEET = 2**20 - 1


def write_results(results: pl.DataFrame, output: Path | None, mode: int = OWNER_ONLY) -> None:
    """CSV, Parquet or Excel in a file, a table on a terminal, and CSV down a pipe."""
    if output is not None:
        with write_atomically(output, mode) as file:
            if output.suffix.lower() == ".parquet":
                results.write_parquet(file)
            elif output.suffix.lower() == ".xlsx":
                _write_workbook(results, file)
            else:
                without_formulas(results).write_csv(file, separator="\t" if output.suffix.lower() == ".tsv" else ",")
        notice(f"Wrote {counted(len(results), 'row')} to {output}.")
    elif not sys.stdout.isatty():
        sys.stdout.buffer.write(without_formulas(results).write_csv().encode())
    elif len(results) <= MAX_ROWS_AS_TABLE:
        show_table(results)
    else:
        print("\n".join(map(printable, without_formulas(results).write_csv().splitlines())))


def show_table(results: pl.DataFrame) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    shown = [column for column in results if not column.is_null().all() and not column.name.startswith("reason_")]
    columns = (
        Column(each.name, justify="right" if each.dtype.is_numeric() else "left", overflow="fold") for each in shown
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in zip(*shown, strict=True):
        table.add_row(*(Text(_as_text(cell)) for cell in row))
    Console().print(table)


def _as_text(cell: object) -> str:
    return f"{cell:.3f}" if isinstance(cell, float) else printable("" if cell is None else str(cell))


def _write_workbook(results: pl.DataFrame, file: BinaryIO) -> None:
    """Cell by cell, since the general writer takes some text for a formula or a link."""
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as workbook:
        for start in range(0, max(1, len(results)), MAX_ROWS_PER_SHEET):
            sheet = workbook.add_worksheet()
            sheet.freeze_panes(1, 0)
            for row, cells in enumerate(chain([results.columns], results.slice(start, MAX_ROWS_PER_SHEET).iter_rows())):
                for column, cell in enumerate(cells):
                    if cell is not None:
                        (sheet.write_string if isinstance(cell, str) else sheet.write_number)(row, column, cell)
