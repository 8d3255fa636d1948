"""Everyone's current lists, as a table."""

import polars as pl

from nextlesson.pipeline.rank import MAX_QUERIES_PER_BATCH
from nextlesson.service.serving.model_manager import ModelManager
from nextlesson.store import learners
from nextlesson.store.database import Store

K = 10
_COLUMNS = {"learner": str, "item": str, "rank": int, "score": pl.Float32, "title": str, "reason": str, "url": str}


def all_lists(store: Store) -> pl.DataFrame:
    snapshot = ModelManager(store).follow()
    with store.reading() as connection:
        everyone = learners.everyone(connection)
    parts = [pl.DataFrame(schema=_COLUMNS)]
    for start in range(0, len(everyone), 8 * MAX_QUERIES_PER_BATCH):
        some = everyone[start : start + 8 * MAX_QUERIES_PER_BATCH]
        rows = [
            (learner, each.item, rank, each.score, each.title, each.reason, each.url)
            for learner, answer in zip(some, snapshot.answers(some, K, "en"), strict=True)
            for rank, each in enumerate(answer.items, 1)
        ]
        parts.append(pl.DataFrame(rows, _COLUMNS, orient="row"))
    return pl.concat(parts)
