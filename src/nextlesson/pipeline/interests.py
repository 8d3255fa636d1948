"""Stage 5: items that match interests stated in words."""

import re
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from nextlesson.data.arrays import NONE
from nextlesson.models.top_k import top_k
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.rank import Ranking
from nextlesson.pipeline.request import Request

MAX_TOPICS = 10
MIN_MATCH = 0.45  # of the best match's strength
NEWCOMER_ITEMS = 3  # saved interests shape a list until the learner has taken this many


def add_interests(ranking: Ranking, index: CatalogueIndex, learners: LearnerBatch, request: Request) -> Ranking:
    """The topics take turns. Their matches lead a list with no history, and alternate with the items of any other."""
    if not (topics_by_row := _topics_by_row(learners, request)):
        return ranking
    items, matched, popularity = ranking.items.copy(), dict(ranking.topics), np.log1p(index.popularity_of_all)
    boost = 1 + popularity / max(popularity.max(initial=0), 1e-9)  # popular matches are the usual way into a subject
    for row, topics in topics_by_row.items():
        is_open = ranking.is_eligible[row % len(ranking.is_eligible)] & (ranking.scores[row] > -np.inf)
        strengths = np.array([index.content.to_words(topic) for topic in topics])
        best = top_k(strengths * boost, items.shape[1], is_open & (strengths >= MIN_MATCH))
        matches = [
            (item, topic) for turn in best.T.tolist() for item, topic in zip(turn, topics, strict=True) if item != NONE
        ]
        others = [(item, "") for item in items[row].tolist() if item != NONE]
        in_turn = [each for pair in zip_longest(matches, others) for each in pair if each]
        chosen: dict[int, str] = {}
        for item, topic in in_turn if learners.queries.histories.lengths[row] else matches + others:
            chosen.setdefault(item, topic)
        items[row, : len(others)] = list(chosen)[: len(others)]
        matched |= {(row, item): topic for item, topic in chosen.items() if topic}
    return replace(ranking, items=items, topics=matched)


def all_topics(learners: LearnerBatch, request: Request) -> list[str]:
    return sorted({topic for topics in _topics_by_row(learners, request).values() for topic in topics})


def _topics_by_row(learners: LearnerBatch, request: Request) -> dict[int, list[str]]:
    if request.interests is not None:
        stated = dict.fromkeys(range(len(learners)), request.interests)
    else:
        stated = {
            row: own.interests
            for row, own in enumerate(learners.preferences)
            if own.interests and len(learners.queries.histories[row : row + 1].first_touches()[0]) < NEWCOMER_ITEMS
        }
    split = ((row, map(str.strip, re.split(r"[,;，、]", text))) for row, text in stated.items())  # noqa: RUF001
    return {row: topics for row, parts in split if (topics := [each for each in parts if each][:MAX_TOPICS])}
