"""Everything that training produces, and training itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nextlesson.data.arrays import Floats
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.dataset import Dataset
from nextlesson.data.histories import Histories
from nextlesson.errors import InputError, TrainingError
from nextlesson.models.contract import AnyScorer, Run
from nextlesson.ranking.auto.scorer import Auto
from nextlesson.ranking.quality import Quality, check
from nextlesson.ranking.registry import scorer_type, settings_of


@dataclass(frozen=True)
class Trained:
    name: str
    scorer: AnyScorer
    popularity: Floats
    catalogue: Catalogue
    roster: pl.DataFrame  # the learners' ids and attributes
    histories: Histories  # a row per learner of the roster
    weights: Mapping[str, float]
    quality: Quality | None


def fit(data: Dataset, name: str, changes: Mapping[str, Any] | None, run: Run, *, checked: bool = True) -> Trained:
    kind, settings = scorer_type(name), settings_of(name, changes)
    if not isinstance(run.seed, int) or run.seed < 0:
        raise InputError(f"The seed is {run.seed!r}. Give a whole number, 0 or more.")
    if data.events.is_empty():
        raise InputError("There are no events to train on.")
    log = data.encoded()
    needs_check = checked and kind is not Auto  # `auto` checks itself as it trains
    quality = check(kind, settings, log, run.part(0, 0.5)) if needs_check else None
    scorer = kind.fit(log, settings, run.part(0.5 if needs_check else 0, 1))
    for label, array in scorer.arrays.items():
        if not np.isfinite(array).all():
            raise TrainingError(f"Training {name!r} diverged: {label!r} is not finite. Try a lower learning rate.")
    if isinstance(scorer, Auto):
        quality = scorer.quality
    return Trained(name, scorer, log.popularity, log.catalogue, data.roster(), log.histories, data.weights, quality)
