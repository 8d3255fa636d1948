"""The pipeline's lists, and the forms in which callers get them: objects for a few learners, a frame for many."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import TypeVar

import numpy as np
import polars as pl

from nextlesson.data.arrays import NONE, Floats, Ints
from nextlesson.data.catalogue import Catalogue
from nextlesson.pipeline.wording import Reason, sentence

T = TypeVar("T")
Worded = dict[int, tuple[str, Reason]]  # by code, a reason's sentence and its fields
MAX_WORDED = 50_000
REASON_COLUMNS = ("reason", "reason_kind", "reason_item", "reason_attribute", "reason_value")
_cells = attrgetter(*(field.name for field in fields(Reason)))  # `astuple` copies deeply, and is many times slower


@dataclass(frozen=True, slots=True)
class Recommendation:
    item: str
    score: float
    title: str
    reason: str
    why: Reason  # the reason as fields
    url: str | None = None


@dataclass(frozen=True)
class Lists:
    """A row per learner, best first. A list that runs out of eligible items ends in NONE."""

    items: Ints
    scores: Floats
    reason_codes: Ints
    reason_of: Callable[[int], Reason]

    @classmethod
    def of_one(cls, items: Sequence[int], scores: Sequence[float], reasons: Sequence[Reason]) -> "Lists":
        return cls(np.array([items], np.int32), np.array([scores]), np.arange(len(items))[None], reasons.__getitem__)

    def as_objects(self, catalogue: Catalogue, language: str) -> list[list[Recommendation]]:
        return self.build(Recommendation, catalogue, language, {})

    def build(self, make: Callable[..., T], catalogue: Catalogue, language: str, worded: Worded) -> list[list[T]]:
        """`make` takes the fields of `Recommendation`. `worded` is a cache, which this adds to."""
        codes, labels = self.reason_codes.tolist(), catalogue.labels
        if len(worded) > MAX_WORDED:
            worded.clear()
        for code in set().union(*codes).difference(worded):
            worded[code] = sentence(why := self.reason_of(code), catalogue, language), why
        return [
            [
                make(labels[item][0], score, labels[item][1], *worded[code], labels[item][2])
                for item, score, code in zip(*row, strict=True)
                if item != NONE
            ]
            for row in zip(self.items.tolist(), self.scores.tolist(), codes, strict=True)
        ]

    def as_frame(self, learners: pl.Series, catalogue: Catalogue, language: str) -> pl.DataFrame:
        is_listed = self.items != NONE
        (rows, places), items, codes = (
            np.nonzero(is_listed),
            pl.Series(self.items[is_listed]),
            self.reason_codes[is_listed],
        )
        used = pl.Series(codes).unique()
        worded = [(sentence(why, catalogue, language), *_cells(why)) for why in map(self.reason_of, used.to_list())]
        reasons = pl.DataFrame(worded, dict.fromkeys(REASON_COLUMNS, pl.String), orient="row")
        columns = {
            "learner": learners.gather(rows),
            "item": catalogue.ids.gather(items),
            "rank": places + 1,
            "score": self.scores[is_listed],
            "title": catalogue.titles.gather(items),
            **reasons[
                pl.Series(codes).replace_strict(used, pl.int_range(len(used), eager=True), return_dtype=pl.Int64)
            ].to_dict(),
        }
        return pl.DataFrame(columns | ({"url": catalogue.urls.gather(items)} if catalogue.urls.count() else {}))


def frame_of_one(found: Iterable[Recommendation], learner: str | None) -> pl.DataFrame:
    """With the columns of `Lists.as_frame`."""
    schema = {"learner": str, "item": str, "rank": int, "score": pl.Float32, "title": str}
    rows = [
        (learner, each.item, rank, each.score, each.title, each.reason, *_cells(each.why), each.url)
        for rank, each in enumerate(found, 1)
    ]
    frame = pl.DataFrame(rows, schema | dict.fromkeys((*REASON_COLUMNS, "url"), str), orient="row")
    return frame if frame["url"].count() else frame.drop("url")
