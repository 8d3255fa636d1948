"""`nextlesson connect`, `sync` and `disconnect`. They work while the service runs."""

import os
import sys
import time
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import nextlesson as nl
from nextlesson.cli.store_options import RetentionDays, StoreOptions, setting
from nextlesson.cli.terminal import notice, progress_bar
from nextlesson.plurals import counted
from nextlesson.service.settings import Settings

if TYPE_CHECKING:
    from nextlesson.store.database import Store

TOKEN_VARIABLE = "NEXTLESSON_PLATFORM_TOKEN"  # no option takes it, since other users can read a command line
SERVICE_SECONDS = 1.5  # a running service starts a requested training within this time
TextModel = Annotated[str | None, setting("text_model", "As for `serve`, if the service is not running.")]


def connect(
    platform: Annotated[Literal["moodle", "canvas"], typer.Argument(case_sensitive=False)],
    address: Annotated[str, typer.Argument(metavar="URL", help="The site, such as https://learn.example.org.")],
    store_options: StoreOptions,
    every_hours: Annotated[
        float | None, typer.Option(min=0, max=8_760, help="How often the service syncs: 1 at first, and 0 for never.")
    ] = None,
    retention_days: RetentionDays = None,
    text_model: TextModel = None,
) -> None:
    """Connect a platform, sync, and train. The token comes from NEXTLESSON_PLATFORM_TOKEN or a prompt."""
    from nextlesson.store import connections
    from nextlesson.store.syncing import running

    name, token = platform.capitalize(), os.environ.get(TOKEN_VARIABLE, "").strip() or _ask_for_token()
    address = running.checked_address(name, address, token)
    notice("The token works.")
    with closing(store_options.open(may_create=True)) as store:
        with store.writing() as connection:
            link = connections.connect(connection, name, address, token, every_hours)
            run = running.claim(connection)
        _sync(store, run, _settings(store_options, retention_days, text_model), None)
    if link.hours:
        notice(f"While `nextlesson serve` runs on this store, it syncs every {link.hours:g} h.")


def sync(store_options: StoreOptions, retention_days: RetentionDays = None, text_model: TextModel = None) -> None:
    """Sync with the connected platform now, with the stored token or NEXTLESSON_PLATFORM_TOKEN."""
    from nextlesson.store import connections
    from nextlesson.store.syncing import running

    with closing(store_options.open()) as store:
        with store.reading() as connection:
            connections.required(connection)
            token = os.environ.get(TOKEN_VARIABLE, "").strip() or connections.token(connection)
        token = token or _ask_for_token()
        with store.writing() as connection:
            run = running.claim(connection)
        _sync(store, run, _settings(store_options, retention_days, text_model), token)


def disconnect(store_options: StoreOptions) -> None:
    """Stop syncing, and delete the stored token. What was synced stays."""
    from nextlesson.store import connections

    with closing(store_options.open()) as store:
        with store.writing() as connection:
            connections.disconnect(connection)
        store.truncate_wal()
    notice("The token is deleted, and syncs have stopped.")


def _ask_for_token() -> str:
    token: str = typer.prompt("Token", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()
    if not token.strip():
        raise nl.InputError(f"Give the token in {TOKEN_VARIABLE}, or run this in a terminal to be asked for it.")
    return token.strip()


def _settings(place: StoreOptions, retention_days: float | None, text_model: str | None) -> Settings:
    return Settings(str(place.data), place.database, retention_days=retention_days, text_model=text_model)


def _sync(store: "Store", run: str, settings: Settings, token: str | None) -> None:
    from nextlesson.store.syncing import running

    with progress_bar() as progress:
        link, changes = running.sync(store, run, settings.oldest(), progress, token)
    notice(f"Synced {', '.join(counted(count, name) for name, count in link.counts.items())}.")
    changed = ", ".join(counted(count, name) for name, count in changes.items() if count)
    notice(f"New or changed: {changed}." if changed else "Nothing has changed.")
    for obstacle, count in sorted(link.obstacles.items()):
        notice(f"Not offered: {counted(count, 'course')}. {obstacle}.")
    _train_if_wanted(store, settings)


def _train_if_wanted(store: "Store", settings: Settings) -> None:
    """A running service gets the first chance, as it has its own settings."""
    from nextlesson.service.retraining.scheduler import TrainingScheduler
    from nextlesson.store import versions
    from nextlesson.store.state import current, state_in

    with store.reading() as connection:
        state, is_running = state_in(connection), versions.running(versions.listed(connection)) is not None
    if not (state.is_training_wanted or is_running):
        if state.model is None:
            notice("There is too little to train on so far, so lists are “most popular”.")
        return
    time.sleep(SERVICE_SECONDS)
    scheduler = TrainingScheduler(store, settings)
    try:
        with progress_bar() as progress:
            while True:
                scheduler.tick()
                with store.reading() as connection:
                    runs = versions.listed(connection)
                if run := versions.running(runs):
                    progress("Training", run.progress)
                elif runs and not current(store).is_training_wanted:
                    break
                time.sleep(0.25)
    finally:
        scheduler.stop()
    notice(f"Training failed. {runs[0].note}" if runs[0].status == versions.FAILED else f"Trained. {runs[0].note}")
