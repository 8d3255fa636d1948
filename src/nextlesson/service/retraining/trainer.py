"""One training run, as a process of its own."""

import sys
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import polars as pl

from nextlesson.data.dataset import Dataset
from nextlesson.errors import NextlessonError
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.service.jobs import received_job
from nextlesson.service.logs import log_failure
from nextlesson.service.retraining import challenger
from nextlesson.service.retraining.insights import insights_of
from nextlesson.service.settings import Settings
from nextlesson.sources.connectors.contract import VISIBLE_ATTRIBUTES
from nextlesson.store import catalogue, connections, identities, import_records, reading, schema, versions
from nextlesson.store.database import Store, address_of
from nextlesson.store.import_records import REPLACED, UNDONE
from nextlesson.store.state import state_in
from nextlesson.training.fit import fit, new_run
from nextlesson.training.warm_start import PreviousModel, protects_small_groups

PROGRESS_SECONDS = 1


def train(store: Store, number: int, settings: Settings) -> None:
    with store.reading() as connection:
        [run] = versions.listed(connection, schema.models.c.id == number)
        live = versions.find(connection, state_in(connection).model)
        is_synced = connections.find(connection) is not None
        erased_at = max(
            identities.latest_erasure(connection), import_records.latest_withdrawal(connection, UNDONE, REPLACED)
        )
    with store.writing() as connection:
        if not reading.is_enough_to_train(connection):
            versions.withdraw(connection)
    with store.reading() as connection:
        reading.check_enough_to_train(connection)
    data = reading.dataset(store, run.last_seq)
    # A model that has learnt from what is now erased, undone or turned off has to go, whatever takes its place.
    champion = live if live and live.started > erased_at else None
    live_model = champion and versions.load(store, champion.id)
    if live_model and not _uses_only_allowed_attributes(live_model, data):
        champion = live_model = None
    known, held_out = challenger.split(data, champion.last_seq if champion else run.last_seq, number)
    earlier = None
    if champion and live_model and run.cause != "requested" and champion.erasures == run.erasures:
        seen = known.events.filter(pl.col("seq") <= champion.last_seq)["learner"].value_counts(name="events")
        earlier = PreviousModel(live_model, seen)
    artifact = fit(known, "auto", None, settings.text_model, new_run(known, 0, _reporter(store, number)), earlier)
    if is_synced:
        artifact = _naming_only_visible_attributes(artifact)
    until = known.events["time"].quantile(0.999)  # not the latest, which may be a wrong date
    figures: dict[str, Any] = {
        "events": len(known.events),
        "learners": int((artifact.histories.lengths > 0).sum()),
        "items": len(artifact.index.catalogue),
        "steps": artifact.index.statistics.step_count,
        "until": until and min(until, run.started),
        "quality": asdict(artifact.quality),
    }
    status, note = versions.KEPT, str(artifact.quality)
    if live_model and len(held_out):
        with store.reading() as connection:
            listing = catalogue.listing(connection)
        comparison = challenger.compare(artifact, live_model, known, held_out, listing)
        figures["trial"] = asdict(comparison)
        if comparison.is_clearly_worse:
            status, note = versions.REJECTED, str(comparison)
    versions.save(store, number, artifact)
    found = insights_of(artifact, known)
    with store.writing() as connection:
        versions.save_insights(connection, number, found)
        versions.finish(connection, number, status, note, figures)


def _naming_only_visible_attributes(model: ModelArtifact) -> ModelArtifact:
    """The others still steer lists, but no reason quotes them."""
    statistics = model.index.statistics
    groups = [
        value if attribute in VISIBLE_ATTRIBUTES else None
        for (attribute, _), value in zip(model.index.schema.tokens, statistics.groups, strict=True)
    ]
    return replace(model, index=replace(model.index, statistics=replace(statistics, groups=groups)))


def _uses_only_allowed_attributes(model: ModelArtifact, data: Dataset) -> bool:
    allowed = set() if data.learners is None else set(data.learners.columns) - set(data.gate_only)
    return {each.name for each in model.scorer.schema.attributes} <= allowed and protects_small_groups(model)


def _reporter(store: Store, number: int) -> Callable[[str, float], None]:
    last = 0.0

    def report(step: str, done: float) -> None:
        nonlocal last
        if time.monotonic() - last > PROGRESS_SECONDS:
            with store.writing() as connection:
                versions.update_run(connection, number, progress=float(done), note=step)
            last = time.monotonic()

    return report


def main() -> None:
    """On failure, standard output says why."""
    number, settings = received_job()
    try:
        train(Store(address_of(settings.data, settings.database)), number, settings)
    except Exception as error:
        log_failure("training failed", error)
        print(
            error
            if isinstance(error, NextlessonError)
            else f"It stopped with {type(error).__name__}; the log says where."
        )
        sys.exit(1)


if __name__ == "__main__":
    main()
