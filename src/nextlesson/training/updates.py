"""A trained model with later events, or a changed catalogue, learners or prerequisites. Nothing is refitted."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl

from nextlesson.data.arrays import NONE
from nextlesson.data.assignments import Assignment
from nextlesson.data.bulk_enrolments import later_assignments
from nextlesson.data.catalogue import Catalogue, updated_rows
from nextlesson.data.dataset import Dataset, events_in, histories_of, positions
from nextlesson.data.import_report import ABOUT_PEOPLE
from nextlesson.errors import InputError
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.sources.reading import SideTables
from nextlesson.training.fit import warn_of_unreachable_items

logger = logging.getLogger(__name__)


def with_events(artifact: ModelArtifact, later: Dataset) -> ModelArtifact:
    labels = Catalogue.of(later.items, later.events["item"].clear())
    added, catalogue = later.events, artifact.index.catalogue.with_hidden(labels.ids.filter(labels.is_hidden))
    added = added.with_columns(artifact.index.courses.as_items(pl.col("item")))
    if unknown := positions(added["item"], catalogue.ids).null_count():
        logger.warning("Left out %s events on items that the model lacks. Give a catalogue that has them.", unknown)
    stored = events_in(artifact.histories, artifact.learner_table["learner"], catalogue)
    merged = pl.concat([stored, _without_overlap(added, stored)])
    in_order = merged.sort(pl.col("time").forward_fill().over("learner"), maintain_order=True)
    learner_table = Dataset(merged, learners=artifact.learner_table).learner_table()
    histories = histories_of(in_order, learner_table["learner"], catalogue, artifact.weights)
    index = artifact.index.updated(
        catalogue, artifact.index.prerequisites, artifact.index.statistics.with_more(histories, len(catalogue))
    )
    index = index.with_assignments(_bulk_enrolments(artifact, added, stored, learner_table))
    known = {name: value for name, value in later.report.options.items() if name in ABOUT_PEOPLE}
    artifact = replace(artifact, reading={**artifact.reading, **known})
    return replace(
        artifact, index=index, histories=histories, learner_table=learner_table, trained_counts=artifact.event_counts()
    )


def _bulk_enrolments(
    artifact: ModelArtifact, added: pl.DataFrame, stored: pl.DataFrame, everyone: pl.DataFrame
) -> list[Assignment]:
    index, pair = artifact.index, ["learner", "item"]
    steps = added.unique(pair, keep="first").join(stored, on=pair, how="anti").filter(pl.col("type") != "assign")
    steps = steps.with_columns(positions(steps["item"], index.catalogue.ids), pl.col("learner").hash()).drop_nulls(
        "item"
    )
    return later_assignments(steps, index.catalogue.ids, len(everyone), index.statistics.step_count + len(steps))


def _without_overlap(added: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """An export that overlaps the stored log must not count its events twice.

    With no times, only a learner's whole stored history at the start of their rows is an overlap: a retake is not.
    """
    is_timed, columns = pl.col("time").is_not_null(), stored.columns
    number = (
        pl.when(is_timed).then(pl.int_range(pl.len()).over(columns)).otherwise(pl.int_range(pl.len()).over("learner"))
    )
    added, stored = (each.with_columns(number=number) for each in (added, stored))
    known = stored.with_columns(length=pl.len().over("learner"))
    added = added.join(known, on=stored.columns, how="left", nulls_equal=True, maintain_order="left")
    is_whole = pl.col("length").count().over("learner") == pl.col("length")
    return added.filter(pl.col("length").is_null() | ~(is_timed | is_whole)).select(columns)


def with_side_tables(artifact: ModelArtifact, sides: SideTables) -> ModelArtifact:
    index, histories, learner_table = artifact.index, artifact.histories, artifact.learner_table
    catalogue = index.catalogue if sides.items is None else index.catalogue.updated(sides.items)
    if sides.items is not None and sides.is_full_catalogue:
        catalogue = catalogue.with_hidden(catalogue.ids.filter(~catalogue.ids.is_in(sides.items["item"].implode())))
    untitled = catalogue.table[len(index.catalogue) :].filter(pl.col("title").is_null())
    if len(untitled) and index.catalogue.column("title").count():
        raise InputError(f"The model has no item {untitled['item'][0]!r}. Check the id, or give it a title to add it.")
    if sides.learners is not None:
        learner_table = updated_rows(learner_table, sides.learners)
        rows = np.arange(len(learner_table))
        histories = histories.select(np.where(rows < len(histories), rows, NONE))
    prerequisites = sides.prerequisites_over(index.prerequisites, catalogue.table)
    index = index.updated(catalogue, prerequisites, index.statistics.with_more(histories, len(catalogue)))
    warn_of_unreachable_items(index, learner_table)
    return replace(artifact, index=index, histories=histories, learner_table=learner_table)
