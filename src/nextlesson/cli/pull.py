"""`nextlesson pull`."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from nextlesson.cli import options
from nextlesson.cli.terminal import counter, notice

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Fetch statements or a catalogue from a platform.")
Timeout = Annotated[float, typer.Option(min=0.01, help="Seconds to wait for each reply.")]


@app.command()
def xapi(
    endpoint: Annotated[str, typer.Argument(help="The record store's endpoint, such as https://lrs.example.org/xAPI.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The file of JSON lines to make, or to add to.")],
    credentials: Annotated[
        str | None, typer.Option(envvar="NEXTLESSON_LRS_CREDENTIALS", help="USER:PASSWORD, or a bearer token.")
    ] = None,
    overlap_days: Annotated[float, typer.Option(min=0, max=36_500, help="How far to look back for late arrivals.")] = 7,
    timeout: Timeout = 60,
) -> None:
    """Copy a learning record store's statements. Run it again to resume, or to fetch what is new."""
    from nextlesson.sources.connectors.record_store import pull_statements

    options.check_output(output)
    added, malformed = pull_statements(
        endpoint, output, credentials, timedelta(overlap_days), timeout, counter("statements")
    )
    notice(f"Added {added:,} statements to {output}." + f" Left out {malformed:,} malformed ones." * bool(malformed))


@app.command()
def moodle(
    site: Annotated[str, typer.Argument(help="The site's address, such as https://learn.example.org.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The catalogue to write, for --items.")],
    token: Annotated[
        str, typer.Option(envvar="NEXTLESSON_MOODLE_TOKEN", show_envvar=True, help="A web service token.")
    ],
    activities: Annotated[
        bool, typer.Option(help="Also list each course's activities, one request per course.")
    ] = True,
    timeout: Timeout = 60,
) -> None:
    """Fetch Moodle's catalogue, so that hidden and deleted courses are not offered."""
    from nextlesson.cli.results import write_results
    from nextlesson.sources.connectors.moodle.catalogue import pull_catalogue

    options.check_output(output)
    catalogue = pull_catalogue(site, token, activities, timeout, counter("courses"))
    write_results(catalogue, output, 0o666)  # it names no learner
