"""Whether the item that a reason names is really what raised the recommended one."""

import numpy as np
import polars as pl

import nextlesson as nl


def share_of_true_reasons(model: nl.Recommender, data: nl.Dataset, learners: int) -> tuple[float, int]:
    """How often removing the named item lowers the score more than removing an unnamed one; and of how many.

    Each changed history is asked as a new learner with the same events, less those on the removed item.
    """
    random, counts = np.random.default_rng(0), data.events.group_by("learner").agg(pl.col("item").n_unique())
    asked = counts.filter(pl.col("item") > 1)["learner"].sort().sample(learners, seed=0)
    named = (
        model.recommend_all(learners=asked)
        .drop_nulls("reason_item")
        .select("learner", "item", "reason_item", "reason_value")
    )
    others = [
        random.choice([each for each in model.history(who) if each not in pair] or [None])
        for who, _, *pair in named.rows()
    ]
    cases = named.with_columns(other=pl.Series([each and str(each) for each in others])).drop_nulls("other")

    removals = pl.concat(cases.select("learner", removed=column) for column in ("reason_item", "other")).unique()
    alias = pl.format("{} without {}", "learner", "removed")
    events = removals.join(data.events, on="learner", maintain_order="right").filter(
        pl.col("item") != pl.col("removed")
    )
    changed = model.with_events(events.with_columns(learner=alias).drop("removed"))
    scores = changed.recommend_all(10_000, learners=removals.select(alias).to_series()).select(
        "item", "score", alias="learner"
    )

    def score_without(column: str) -> pl.Series:
        keys = cases.with_columns(removed=column).select("item", alias=alias)
        return keys.join(scores, on=["alias", "item"], how="left", maintain_order="left")["score"].fill_null(-np.inf)

    return (score_without("reason_item") < score_without("other")).mean(), len(cases)
