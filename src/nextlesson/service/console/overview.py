"""Is it working?"""

import time
from collections.abc import Iterator, Sequence
from typing import Annotated

import sqlalchemy as sa
from fastapi import Form, Response

from nextlesson.data.quality import Quality
from nextlesson.days import DAY
from nextlesson.service.console.session import SignedIn, back_to, section
from nextlesson.service.pages.rendering import ago
from nextlesson.service.retraining.scheduler import ask_for_training
from nextlesson.sources.inspection import MIN_ITEMS, MIN_LEARNERS
from nextlesson.store import activity, connections, import_records, versions
from nextlesson.store.import_records import INTERRUPTED, ImportRecord
from nextlesson.store.state import State, state_in

router = section()
DAYS_CHARTED, QUIET_DAYS, RUNS_SHOWN = 60, 3, 10
NOTICE_DAYS = 7
SOURCES = {"api": "The events API", activity.IMPORTS: "Imported files"}


@router.get("/")
def overview(console: SignedIn) -> Response:
    with console.worker.store.reading() as connection:
        state, runs, sources = state_in(connection), versions.listed(connection), activity.sources(connection)
        live, days = versions.find(connection, state.model), activity.events_per_day(connection, DAYS_CHARTED)
        linked, records = connections.find(connection), import_records.listed(connection, limit=2)
    last_import = next((each for each in records if not linked or each.id != linked.id), None)
    if not (state.last_seq or last_import or linked) and not len(console.worker.models.now().engine.catalogue):
        return back_to("/import")
    quality = Quality(**live.figures["quality"]) if live else None
    running, index = versions.running(runs), console.worker.models.now().engine.index
    names = SOURCES | ({activity.IMPORTS: "Syncs and imported files"} if linked else {})
    return console.page(
        "overview",
        live=live,
        linked=linked,
        quality=quality,
        running=running,
        is_busy=bool(running or state.is_training_wanted or state.is_importing),
        concerns=list(_concerns(live, quality, runs, sources)),
        interrupted=last_import if last_import and _was_interrupted(last_import, state) else None,
        unlisted=len(console.worker.models.now().unlisted),
        blocked=index.hidden_prerequisites(time.time()),
        index=index,
        is_streamed=linked or any(each["source"] != activity.IMPORTS for each in sources),
        sources=[{**each, "source": names.get(each["source"], each["source"])} for each in sources],
        days=days,
        runs=[(run, Quality(**run.figures["quality"]) if run.figures else None) for run in runs[:RUNS_SHOWN]],
    )


@router.post("/retrain")
def retrain(console: SignedIn) -> Response:
    with console.worker.store.writing() as connection:
        ask_for_training(connection)
    return back_to("/")


@router.post("/rollback")
def roll_back(console: SignedIn, model: Annotated[int, Form(ge=1, lt=2**31)]) -> Response:
    with console.worker.store.writing() as connection:
        versions.roll_back(connection, model)
    console.worker.models.follow()
    return back_to("/", done="rollback")


def _was_interrupted(record: ImportRecord, state: State) -> bool:
    """Lately. One whose process has died shows as running until a worker has discarded it."""
    is_dead = record.id == state.importing and state.importing_until < time.time()
    return (record.status == INTERRUPTED or is_dead) and time.time() - record.started < NOTICE_DAYS * DAY


def _concerns(
    live: versions.Version | None,
    quality: Quality | None,
    runs: list[versions.Version],
    sources: Sequence[sa.RowMapping],
) -> Iterator[str]:
    if runs and runs[0].status == versions.FAILED:
        yield f"The last training failed. {runs[0].note}"
    elif live is None and not runs:
        yield (
            f"Lists are “most popular” for now. Personal ones need {MIN_LEARNERS} learners "
            f"who have each taken two items, out of {MIN_ITEMS} or more."
        )
    if quality and quality.serves_popular:
        yield "Personal lists did worse than “most popular” on this log, so learners get “most popular” until it grows."
    for each in sources:
        if each["source"] != activity.IMPORTS and time.time() - each["latest"] > QUIET_DAYS * DAY:
            yield f"{SOURCES.get(each['source'], each['source'])} last sent events {ago(each['latest'])}."
