"""A trained model with later events, or a changed catalogue, learners or prerequisites. Nothing is refitted."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl

from nextlesson.data.catalogue import updated_rows
from nextlesson.data.dataset import Dataset, events_in, histories_of, positions
from nextlesson.errors import InputError
from nextlesson.models.top_k import NONE
from nextlesson.sources.reading import Sides
from nextlesson.training.fit import Trained, check_rules

logger = logging.getLogger(__name__)


def with_events(trained: Trained, later: Dataset) -> Trained:
    added, catalogue = later.events, trained.shelf.catalogue.with_hidden(later.items)
    if unknown := positions(added["item"], catalogue.ids).null_count():
        logger.warning("Left out %s events on items that the model lacks. Give a catalogue that has them.", unknown)
    stored = events_in(trained.log, trained.roster["learner"], catalogue)
    merged = pl.concat([stored, _without_overlap(added, stored)])
    in_order = merged.sort(pl.col("time").forward_fill().over("learner"), maintain_order=True)
    roster = Dataset(merged, learners=trained.roster).roster()
    log = histories_of(in_order, roster["learner"], catalogue, trained.weights)
    return replace(
        trained, log=log, roster=roster, shelf=replace(trained.shelf, catalogue=catalogue)
    ).with_fresh_usage()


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


def with_sides(trained: Trained, sides: Sides) -> Trained:
    shelf, log, roster = trained.shelf, trained.log, trained.roster
    if sides.items is not None:
        catalogue = shelf.catalogue.updated(sides.items)
        added = catalogue.table[len(shelf.catalogue) :]
        if shelf.catalogue.column("title").count() and len(untitled := added.filter(pl.col("title").is_null())):
            raise InputError(
                f"The model has no item {untitled['item'][0]!r}. Check the id, or give it a title to add it."
            )
        sentences = shelf.sentences and shelf.sentences.updated(shelf.catalogue, catalogue)
        shelf = replace(shelf, catalogue=catalogue, sentences=sentences)
    if sides.learners is not None:
        roster = updated_rows(roster, sides.learners)
        rows = np.arange(len(roster))
        log = log.select(np.where(rows < len(log), rows, NONE))
    shelf = replace(shelf, prerequisites=sides.prerequisites_over(shelf.prerequisites, shelf.catalogue.table))
    changed = replace(trained, shelf=shelf, log=log, roster=roster).with_fresh_usage()
    check_rules(changed.shelf, roster)
    return changed
