"""The popularity and SVD paper."""

from math import log

import numpy as np
import polars as pl
import pytest
from logs import ART, events_of, items

import nextlesson as nl


def scores(found):
    return {each.item: each.score for each in found}


def test_equations_1_and_2():
    events = events_of({"ana": "a a b", "bo": "a b b"}).with_columns(
        type=pl.Series(["VIEW", "COMMENT CREATED", "view", "Snapshot", "view", "view"])
    )
    found = scores(nl.train(nl.read(events), "popular").recommend())
    assert found == pytest.approx({"a": log(2) + log(3.5) + log(2), "b": log(2) + log(3)})


def test_weights_can_be_changed():
    events = events_of({"ana": "a b"}).with_columns(type=pl.Series(["like", "view"]))
    assert items(nl.train(nl.read(events), "popular").recommend()) == ["a", "b"]
    assert items(nl.train(nl.read(events, weights={"Liked": 0.5}), "popular").recommend()) == ["b", "a"]


def test_popularity_is_a_plain_count_over_the_log(groups):
    events = groups.events.select("learner", "item")
    counts = {item: count * log(2) for item, count in events["item"].value_counts().iter_rows()}
    assert scores(nl.train(nl.read(events), "popular").recommend(k=100)) == pytest.approx(counts)


def test_svd_equals_the_truncated_product_and_folds_in_an_unseen_history(groups):
    events = groups.events.select("learner", "item")
    table = events.with_columns(w=log(2)).pivot("item", index="learner", values="w").fill_null(0)
    u, s, vt = np.linalg.svd(table.drop("learner").to_numpy(), full_matrices=False)
    row = table["learner"].to_list().index("u4")
    expected = dict(zip(table.columns[1:], (u[row, :4] * s[:4]) @ vt[:4], strict=True))

    model = nl.train(nl.read(events), "svd", settings={"factors": 4, "damping": 0})
    found = scores(model.recommend("u4"))
    assert found == pytest.approx({item: expected[item] for item in found}, abs=1e-5)
    assert scores(model.recommend(history=model.history("u4"))) == pytest.approx(found)


def test_more_factors_than_the_log_can_hold_are_reduced():
    events = events_of({f"u{n}": [f"i{(n + step) % 10}" for step in range(3)] for n in range(10)})
    found = nl.train(nl.read(events), "svd", settings={"factors": 15}).recommend("u0")
    assert len(found) == 7
    assert np.isfinite([each.score for each in found]).all()
    assert found[0].score > 0.01


def test_hybrid_switches_at_five_items(groups):
    hybrid, popular, svd = (nl.train(groups, name) for name in ("hybrid", "popular", "svd"))
    assert hybrid.recommend(history=ART[:5]) == svd.recommend(history=ART[:5])

    new = hybrid.recommend(history=ART[:4])
    seeds = items(popular.recommend(history=ART[:4], k=5))
    assert items(new) == seeds + items(svd.recommend(history=ART[:4] + seeds, k=5))
    assert [each.reason for each in new] == ["Popular with other learners"] * 5 + ["Based on what you have taken"] * 5


def test_a_filter_removes_seeds_and_moves_nothing_else(groups):
    hybrid = nl.train(groups, "hybrid")
    whole = hybrid.recommend()
    assert hybrid.recommend(exclude=items(whole[:5]), k=5) == whole[5:]
