"""A trained model with later events, or a changed catalogue, learners or prerequisites. Nothing is refitted."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl

from nextlesson.data.catalogue import updated_rows
from nextlesson.data.dataset import Dataset, events_in, histories_of, positions
from nextlesson.errors import InputError
from nextlesson.models.top_k import NONE
from nextlesson.sources.reading import SideTables
from nextlesson.training.fit import ModelArtifact, check_rules

logger = logging.getLogger(__name__)


def with_events(artifact: ModelArtifact, later: Dataset) -> ModelArtifact:
    added, catalogue = later.events, artifact.index.catalogue.with_hidden(later.items)
    if unknown := positions(added["item"], catalogue.ids).null_count():
        logger.warning("Left out %s events on items that the model lacks. Give a catalogue that has them.", unknown)
    stored = events_in(artifact.log, artifact.learner_table["learner"], catalogue)
    merged = pl.concat([stored, _without_overlap(added, stored)])
    in_order = merged.sort(pl.col("time").forward_fill().over("learner"), maintain_order=True)
    learner_table = Dataset(merged, learners=artifact.learner_table).learner_table()
    log = histories_of(in_order, learner_table["learner"], catalogue, artifact.weights)
    return replace(
        artifact, log=log, learner_table=learner_table, index=replace(artifact.index, catalogue=catalogue)
    ).with_fresh_statistics()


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
    index, log, learner_table = artifact.index, artifact.log, artifact.learner_table
    if sides.items is not None:
        catalogue = index.catalogue.updated(sides.items)
        added = catalogue.table[len(index.catalogue) :]
        if index.catalogue.column("title").count() and len(untitled := added.filter(pl.col("title").is_null())):
            raise InputError(
                f"The model has no item {untitled['item'][0]!r}. Check the id, or give it a title to add it."
            )
        sentences = index.sentences and index.sentences.updated(index.catalogue, catalogue)
        index = replace(index, catalogue=catalogue, sentences=sentences)
    if sides.learners is not None:
        learner_table = updated_rows(learner_table, sides.learners)
        rows = np.arange(len(learner_table))
        log = log.select(np.where(rows < len(log), rows, NONE))
    index = replace(index, prerequisites=sides.prerequisites_over(index.prerequisites, index.catalogue.table))
    changed = replace(artifact, index=index, log=log, learner_table=learner_table).with_fresh_statistics()
    check_rules(changed.index, learner_table)
    return changed
