"""Stage 5: items that match interests stated in words."""

import re
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from nextlesson.data.arrays import NONE
from nextlesson.data.histories import Histories
from nextlesson.models.top_k import top_k
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.filter import dismissed_items
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.paths import Router
from nextlesson.pipeline.rank import Ranking
from nextlesson.pipeline.request import Request
from nextlesson.pipeline.runs import by_course

MAX_TOPICS = 10
MIN_MATCH = 0.45  # of the best match's strength
NEWCOMER_ITEMS = 3  # saved interests shape a list until the learner has chosen this many courses


class Match(NamedTuple):
    item: int
    topic: str = ""
    goal: int = NONE  # the locked match that it leads to


def add_interests(ranking: Ranking, index: CatalogueIndex, learners: LearnerBatch, request: Request) -> Ranking:
    """The topics take turns. Their matches lead a list with no history, and alternate with the items of any other."""
    if not (topics_by_row := _topics_by_row(learners, request)):
        return ranking
    items, topics, goals = ranking.items.copy(), dict(ranking.topics), dict(ranking.goals)
    for row, own in topics_by_row.items():
        matches = _matches(ranking, index, learners[row : row + 1], request, row, own)
        others = [Match(item) for item in items[row].tolist() if item != NONE]
        in_turn = [each for pair in zip_longest(matches, others) for each in pair if each]
        chosen: dict[int, Match] = {}
        for each in in_turn if learners.queries.histories.lengths[row] else matches + others:
            chosen.setdefault(each.item, each)
        items[row, : len(others)] = list(chosen)[: len(others)]
        topics |= {(row, item): each.topic for item, each in chosen.items() if each.topic}
        goals |= {(row, item): each.goal for item, each in chosen.items() if each.goal != NONE}
    return replace(ranking, items=items, topics=topics, goals=goals)


def _matches(
    ranking: Ranking, index: CatalogueIndex, learner: LearnerBatch, request: Request, row: int, topics: list[str]
) -> list[Match]:
    """In place of a match that is locked, the first step towards it."""
    scores, popularity = ranking.scores[row], np.log1p(index.popularity_of_all)
    boost = 1 + popularity / max(popularity.max(initial=0), 1e-9)  # popular matches are the usual way into a subject
    is_open = ranking.is_eligible[row % len(ranking.is_eligible)] & (scores > -np.inf)
    is_visible = index.rules.visible(learner, request.unavailable)
    is_wanted = by_course(index.courses, is_visible & ~dismissed_items(index, learner))[0] & (scores > -np.inf)
    is_locked = is_wanted & index.rules.locked(learner)[0] if index.rules.needs else False
    router = Router(index, learner, is_visible, scores) if index.rules.needs else None
    strengths = np.array([index.content.to_words(topic) for topic in topics])
    best = top_k(strengths * boost, ranking.items.shape[1], (is_open | is_locked) & (strengths >= MIN_MATCH))
    found = []
    for turn in best.T.tolist():
        for item, topic in zip(turn, topics, strict=True):
            if item != NONE and is_open[item]:
                found.append(Match(item, topic))
            elif item != NONE and router:
                found += [Match(step, goal=item) for step in router.steps_to(item) or () if is_open[step]][:1]
    # A step that is a match itself keeps that as its reason.
    matched = {each.item: each for each in found[::-1] if each.topic}
    return [matched.get(each.item, each) for each in found]


def is_newcomer(choices: Histories) -> bool:
    return len(choices.first_touches()[0]) < NEWCOMER_ITEMS


def all_topics(learners: LearnerBatch, request: Request) -> list[str]:
    return sorted({topic for topics in _topics_by_row(learners, request).values() for topic in topics})


def _topics_by_row(learners: LearnerBatch, request: Request) -> dict[int, list[str]]:
    if request.interests is not None:
        stated = dict.fromkeys(range(len(learners)), request.interests)
    else:
        stated = {
            row: own.interests
            for row, own in enumerate(learners.preferences)
            if own.interests and is_newcomer(learners.queries.histories[row : row + 1])
        }
    split = ((row, map(str.strip, re.split(r"[,;，、]", text))) for row, text in stated.items())  # noqa: RUF001
    return {row: topics for row, parts in split if (topics := [each for each in parts if each][:MAX_TOPICS])}
