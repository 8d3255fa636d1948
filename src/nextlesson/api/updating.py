"""A trained model with later events, or a changed catalogue, learners or prerequisites. Nothing is refitted."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl

from nextlesson.api.trained import Trained, check_rules
from nextlesson.data.catalogue import updated_rows
from nextlesson.data.dataset import Dataset, events_in, histories_of, positions
from nextlesson.ranking.candidates import NONE
from nextlesson.sources.reading import Sides

logger = logging.getLogger(__name__)


def with_events(trained: Trained, later: Dataset) -> Trained:
    added, catalogue = later.events, trained.shelf.catalogue.with_hidden(later.items)
    if unknown := positions(added["item"], catalogue.ids).null_count():
        logger.warning("Left out %s events on items that the model lacks. Give a catalogue that has them.", unknown)
    stored = events_in(trained.shelf.log, trained.roster["learner"], catalogue)
    # An export that overlaps the training log must not count its events twice.
    added, known = (each.with_columns(copy=pl.int_range(pl.len()).over(stored.columns)) for each in (added, stored))
    added = added.join(known, on=known.columns, how="anti", nulls_equal=True, maintain_order="left")
    merged = pl.concat([stored, added.drop("copy")])
    in_order = merged.sort(pl.col("time").forward_fill().over("learner"), maintain_order=True)
    roster = Dataset(merged, learners=trained.roster).roster()
    log = histories_of(in_order, roster["learner"], catalogue, trained.weights)
    return replace(trained, roster=roster, shelf=replace(trained.shelf, catalogue=catalogue, log=log))


def with_sides(trained: Trained, sides: Sides) -> Trained:
    shelf, roster = trained.shelf, trained.roster
    if sides.items is not None:
        catalogue = shelf.catalogue.updated(sides.items)
        sentences = shelf.sentences and shelf.sentences.updated(shelf.catalogue, catalogue)
        shelf = replace(shelf, catalogue=catalogue, sentences=sentences)
    if sides.learners is not None:
        roster = updated_rows(roster, sides.learners)
        rows = np.arange(len(roster))
        shelf = replace(shelf, log=shelf.log.select(np.where(rows < len(shelf.log), rows, NONE)))
    shelf = replace(shelf, prerequisites=sides.prerequisites_over(shelf.prerequisites))
    check_rules(shelf, roster)
    return replace(trained, roster=roster, shelf=shelf)
