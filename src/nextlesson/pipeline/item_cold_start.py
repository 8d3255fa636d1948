"""Which items are too new to have events, and how well each suits a learner, judged by its text."""

from functools import cached_property

import numpy as np

from nextlesson.data.arrays import Floats, Ints
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.courses import Courses
from nextlesson.data.histories import Histories
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.matrices import as_matrix
from nextlesson.models.features.recency import LAST_VISITED, RECENT, WHOLE, recency_bags
from nextlesson.pipeline.content_similarity import ContentSimilarity
from nextlesson.pipeline.log_statistics import LogStatistics

MIN_AFFINITY = 0.04  # for a new item to suit a learner
FEW_IDLE, FEW_IDLE_SHARE = 5, 0.01
NEARBY = 10
MAX_LINKS = 100  # from each item to new ones
_BLOCK_CELLS = 4_000_000


def find_new(catalogue: Catalogue, courses: Courses, popularity: Floats, statistics: LogStatistics) -> Ints:
    """Of the courses with no events in training: those added since, those that opened lately, or all if they are few.

    Where a catalogue has many courses that no one took, most of those are not new, only unwanted.
    """
    is_idle = ~catalogue.ids.is_in(statistics.usage["item"].implode()).to_numpy()
    is_idle[: len(popularity)] &= popularity == 0
    is_idle, opens = ~courses.in_any_run(~is_idle) & courses.is_first_run, catalogue.opens
    is_new = (np.arange(len(catalogue)) >= len(popularity)) | (is_idle & (opens >= (statistics.lately or -np.inf)))
    is_unexplained = is_idle & ~is_new & np.isnan(opens) & courses.in_any_run(~catalogue.is_hidden)
    is_few = is_unexplained.sum() <= max(FEW_IDLE, FEW_IDLE_SHARE * courses.is_first_run.sum())
    return np.flatnonzero((is_new | (is_unexplained & is_few)) & courses.is_first_run)


class NewItems:
    def __init__(
        self, items: Ints, catalogue: Catalogue, popularity: Floats, content: ContentSimilarity, order_strength: float
    ) -> None:
        self.items, self._catalogue, self._popularity = items, catalogue, popularity
        self._content, self._order_strength = content, order_strength

    def affinity(self, histories: Histories) -> Floats:
        """By history and new item: how closely the item follows from what was taken lately."""
        poolings = recency_bags(histories, len(self._catalogue))
        by_pooling = poolings.weights
        weights = 0.4 * by_pooling[:, LAST_VISITED] + 0.4 * by_pooling[:, RECENT] + 0.1 * by_pooling[:, WHOLE]
        taken = as_matrix(poolings._replace(weights=weights[:, None]), len(self._catalogue) + 1)
        links, prior = self._links
        affinity: Floats = (taken @ as_matrix(links, len(self.items))).toarray() + prior
        return affinity

    @cached_property
    def _links(self) -> tuple[Bags, Floats]:
        """From every item to the new ones; and, to break ties, how popular the items like each new one are."""
        count, step = len(self._catalogue), max(1, _BLOCK_CELLS // len(self.items))
        popularity = np.pad(self._popularity, (0, count - len(self._popularity))) / max(self._popularity.sum(), 1e-9)
        before, strength = self._catalogue.listed_after, self._order_strength
        titles = self._catalogue.column("title")
        is_named = titles.is_not_null().to_numpy()[self.items] | (not titles.count())  # else perhaps a mistyped id
        parts, prior = [], np.zeros(len(self.items), np.float32)
        for start in range(0, count, step):
            rows: Ints = np.arange(start, min(start + step, count))
            links = self._content.between(rows, self.items) ** 2
            prior += popularity[rows] @ links
            before_new, before_rows = self.items, rows
            # The parts of a series are listed together, and mostly taken forwards.
            for distance in range(1, NEARBY + 1):
                before_new, before_rows = before[before_new], before[before_rows]
                is_ahead, is_behind = before_new == rows[:, None], before_rows[:, None] == self.items
                links += strength * 3 / (1 + distance) ** 1.5 * (is_ahead + is_behind / 2)
            links *= is_named
            floor = np.partition(links, -MAX_LINKS, axis=1)[:, -MAX_LINKS, None] if len(self.items) > MAX_LINKS else 0
            found, columns = np.nonzero(links > np.maximum(floor, 1e-4))
            parts.append((rows[found], columns, links[found, columns]))
        rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
        prior *= np.float32(MIN_AFFINITY / 4) / max(prior.max(), 1e-9)
        return Bags.of(rows, columns, values[:, None], count + 1), prior
