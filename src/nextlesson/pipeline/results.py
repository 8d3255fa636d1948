"""Lists as callers get them: objects for one person, a frame for many."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from operator import attrgetter

import numpy as np
import polars as pl

from nextlesson.data.arrays import Ints
from nextlesson.data.catalogue import Catalogue
from nextlesson.models.top_k import NONE
from nextlesson.pipeline.rank import Lists
from nextlesson.pipeline.wording import Entry, Reason, sentence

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


def as_objects(entries: Iterable[Entry], catalogue: Catalogue, language: str) -> list[Recommendation]:
    found = ((catalogue.labels[item], score, why) for item, score, why in entries if item != NONE)
    return [
        Recommendation(item, score, title, sentence(why, catalogue, language), why, url)
        for (item, title, url), score, why in found
    ]


def as_frame(
    learners: pl.Series,
    lists: Lists,
    codes: Ints,
    reason_of: Callable[[int], Reason],
    catalogue: Catalogue,
    language: str,
) -> pl.DataFrame:
    is_listed = lists.items != NONE
    (rows, places), items, codes = np.nonzero(is_listed), pl.Series(lists.items[is_listed]), codes[is_listed]
    is_used = np.bincount(codes) > 0
    reasons = [
        (sentence(why, catalogue, language), *_cells(why)) for why in map(reason_of, np.flatnonzero(is_used).tolist())
    ]
    columns = {
        "learner": learners.gather(rows),
        "item": catalogue.ids.gather(items),
        "rank": places + 1,
        "score": lists.scores[is_listed],
        "title": catalogue.titles.gather(items),
        **pl.DataFrame(reasons, dict.fromkeys(REASON_COLUMNS, pl.String), orient="row")[
            (is_used.cumsum() - 1)[codes]
        ].to_dict(),
    }
    return pl.DataFrame(columns | ({"url": catalogue.urls.gather(items)} if catalogue.urls.count() else {}))


def frame_of_one(found: Iterable[Recommendation], learner: str | None) -> pl.DataFrame:
    """With the columns of `as_frame`."""
    schema = {"learner": str, "item": str, "rank": int, "score": pl.Float32, "title": str}
    rows = [
        (learner, each.item, rank, each.score, each.title, each.reason, *_cells(each.why), each.url)
        for rank, each in enumerate(found, 1)
    ]
    frame = pl.DataFrame(rows, schema | dict.fromkeys((*REASON_COLUMNS, "url"), str), orient="row")
    return frame if frame["url"].count() else frame.drop("url")
