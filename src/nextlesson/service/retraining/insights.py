"""What the console shows of a model and would be too slow to work out for a page. Training works it out."""

from dataclasses import asdict
from typing import Any

import numpy as np

from nextlesson.data.dataset import Dataset
from nextlesson.evaluation.item_map import item_map
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.recommender import Recommender
from nextlesson.training.suggested_prerequisites import suggest_prerequisites

MAX_MAPPED = 600
MAX_SUGGESTIONS = 1_000
MAX_SCORES = 200_000_000  # bounds the learners whose lists are counted


def insights_of(artifact: ModelArtifact, data: Dataset) -> dict[str, Any]:
    everyone, index = artifact.learner_table["learner"], artifact.index
    asked = everyone.sample(min(len(everyone), MAX_SCORES // len(index.catalogue)), seed=0)
    offered = Recommender(artifact).recommend_all(learners=asked)["item"].value_counts()
    takers = np.bincount(
        artifact.histories.events.items[artifact.histories.events.is_first], minlength=len(index.catalogue)
    )
    return {
        "map": [asdict(point) for point in item_map(artifact.scorer, index, MAX_MAPPED)],
        "suggestions": suggest_prerequisites(data).head(MAX_SUGGESTIONS).to_dicts(),
        "reach": {
            "asked": len(asked),
            "of": len(everyone),
            "offered": dict(offered.iter_rows()),
            "takers": dict(zip(index.catalogue.ids, takers.tolist(), strict=True)),
        },
    }
