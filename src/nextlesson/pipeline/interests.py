"""A list that follows interests stated in words."""

import numpy as np

from nextlesson.models.top_k import CandidateFilter
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.eligibility import LearnerBatch
from nextlesson.pipeline.wording import Entry, Reason

MAX_TOPICS = 10
WORTH_A_PLACE = 0.45  # of the best match's strength


def interest_list(
    index: CatalogueIndex, person: LearnerBatch, topics: list[str], usual: list[Entry], limits: CandidateFilter
) -> list[Entry]:
    """The topics take turns. A newcomer's list leads with their matches; others' alternate with the usual list."""
    popularity = np.log1p(index.popularity_of_all)
    sources = []
    for topic in topics[:MAX_TOPICS]:
        match = index.likeness.to_words(topic)
        # Of equal matches, those that many took are the usual way into a subject.
        scores = np.where(match >= WORTH_A_PLACE, match * (1 + popularity / max(popularity.max(), 1e-9)), -np.inf)
        found = index.best_of(scores, person, max(1, len(usual)), limits).items[0]
        sources.append([(item, Reason("interest", value=topic)) for item in found.tolist() if item >= 0])
    matches = [each for place in range(len(usual)) for source in sources for each in source[place : place + 1]]
    others = [(item, why) for item, _, why in usual]
    is_newcomer = not person.queries.histories.lengths[0]
    in_turn = [
        each for place in range(len(usual)) for source in (matches, others) for each in source[place : place + 1]
    ]
    chosen: dict[int, Reason] = {}
    for item, why in [*matches, *others] if is_newcomer else in_turn:
        chosen.setdefault(item, why)
    return [(item, score, why) for (item, why), (_, score, _) in zip(chosen.items(), usual, strict=False)]
