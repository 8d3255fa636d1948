"""What the console shows of a model and would be too slow to work out for a page. Training works it out."""

from dataclasses import asdict
from typing import Any

import numpy as np

from nextlesson.data.dataset import Dataset
from nextlesson.evaluation.item_map import item_map
from nextlesson.recommender import Recommender
from nextlesson.training.fit import Trained
from nextlesson.training.suggested_prerequisites import suggest_prerequisites

MOST_MAPPED = 600
MOST_SUGGESTIONS = 1_000
MOST_SCORES = 200_000_000  # bounds the learners whose lists are counted


def insights_of(trained: Trained, data: Dataset) -> dict[str, Any]:
    everyone, shelf = trained.roster["learner"], trained.shelf
    asked = everyone.sample(min(len(everyone), MOST_SCORES // len(shelf.catalogue)), seed=0)
    offered = Recommender(trained).recommend_all(learners=asked)["item"].value_counts()
    takers = np.bincount(trained.log.events.items[trained.log.events.is_first], minlength=len(shelf.catalogue))
    return {
        "map": [asdict(point) for point in item_map(trained.scorer, shelf, MOST_MAPPED)],
        "suggestions": suggest_prerequisites(data).head(MOST_SUGGESTIONS).to_dicts(),
        "reach": {
            "asked": len(asked),
            "of": len(everyone),
            "offered": dict(offered.iter_rows()),
            "takers": dict(zip(shelf.catalogue.ids, takers.tolist(), strict=True)),
        },
    }
