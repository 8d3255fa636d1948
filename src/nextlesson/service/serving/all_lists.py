"""Everyone's current lists, as a table."""

import polars as pl

from nextlesson.service.serving.model_manager import ModelManager
from nextlesson.store import learners
from nextlesson.store.database import Store

K = 10
LEARNERS_PER_QUERY = 2_048
_COLUMNS = {"learner": str, "item": str, "rank": int, "score": pl.Float32, "title": str, "reason": str, "url": str}


def all_lists(store: Store) -> pl.DataFrame:
    snapshot = ModelManager(store).follow()
    with store.reading() as connection:
        everyone = learners.everyone(connection)
    parts = [pl.DataFrame(schema=_COLUMNS)]
    for start in range(0, len(everyone), LEARNERS_PER_QUERY):
        for engine, own in snapshot.by_engine(everyone[start : start + LEARNERS_PER_QUERY]).items():
            parts.append(engine.recommender.recommend_all(K, learners=own))
    return pl.concat(parts, how="diagonal").select(_COLUMNS.keys()).sort("learner", "rank")
