"""What is particular to each method that the papers compare with. The shared contract is in test_every_model.py."""

import numpy as np
import polars as pl
import pytest
from logs import ART, LAW, chains, events_of, items
from scipy.sparse import csr_array

import nextlesson as nl
from nextlesson.models.baselines.knn import similarities

RATERS = ["deep-sequence", "youtube", "autorec", "din", "ddpg"]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("deep-sequence", {"start_from": "bpr"}),
        ("deep-sequence", {"activation": "leaky-relu"}),
        ("deep-sequence", {"activation": "sigmoid", "learning_rate": 0.02}),
        ("deep-sequence", {"optimiser": "sgd"}),
        ("hybrid", {"collaborative": "neural-mf"}),
        ("hybrid", {"popularity_weight": 0.2}),
        ("knn", {"by": "learner"}),
        ("knn", {"similarity": "pearson"}),
        ("knn", {"by": "learner", "similarity": "pearson"}),
        ("auto", {"without": ["transitions", "trending", "starters", "content", "series"]}),
    ],
)
def test_each_option_changes_the_model_finds_the_pattern_and_is_saved(name, settings, large_groups, tmp_path):
    nl.train(large_groups, name, settings=settings).save(tmp_path / "model")
    found = nl.load(tmp_path / "model").recommend(history=LAW[2:8])
    assert len(set(items(found)) & set(LAW)) >= 8
    assert found != nl.train(large_groups, name).recommend(history=LAW[2:8])


def test_youtube_is_blind_to_order():
    data, row = chains()
    model = nl.train(data, "youtube")
    forwards, backwards = (model.recommend(history=taken) for taken in (row[3:6], row[3:6][::-1]))
    assert [each.score for each in forwards] == pytest.approx([each.score for each in backwards], abs=1e-5)


def test_a_blend_of_popularity_alone_is_the_popular_list(groups):
    blended = nl.train(groups, "hybrid", settings={"popularity_weight": 1})
    assert items(blended.recommend("u0")) == items(nl.train(groups, "popular").recommend("u0"))


def test_equations_1_and_2_of_the_sequence_paper():
    rows = np.array([[1, 0, 2, 0], [0, 3, 1, 0], [2, 2, 0, 1]], np.float32)
    assert similarities(csr_array(rows), csr_array(rows), "cosine")[0] == pytest.approx([1, 2 / 50**0.5, 2 / 45**0.5])
    assert similarities(csr_array(rows), csr_array(rows), "pearson") == pytest.approx(np.corrcoef(rows), abs=1e-6)


def test_tfidf_reaches_an_item_that_no_one_took():
    catalogue = pl.DataFrame(
        {"item": ["a", "b", "c"], "title": ["Pivot tables", "Giving feedback", "More pivot tables"]}
    )
    model = nl.train(nl.read(events_of({"ana": "a", "bo": "b"}), items=catalogue), "tfidf")
    assert [(each.item, each.reason) for each in model.recommend("ana")] == [
        ("c", "New"),
        ("b", "Popular with other learners"),
    ]


@pytest.fixture(scope="module")
def rated(groups):
    """Odd items get two stars more than even ones, and every third learner gives two more."""
    item, learner = (pl.col(name).str.extract(r"(\d+)").cast(int).fill_null(1) for name in ("item", "learner"))
    return nl.read(groups.events.with_columns(rating=1 + 2 * (item % 2) + 2 * (learner % 3 == 0)))


@pytest.mark.parametrize("name", RATERS)
def test_ratings_follow_the_item_and_the_learner(name, rated, tmp_path):
    nl.train(rated, name).save(tmp_path / "model")
    model = nl.load(tmp_path / "model")
    generous, strict = (
        [list(model.predict_ratings(ART[:2], f"u{n}").values()) for n in range(start, 120, 6)] for start in (0, 2)
    )
    assert np.mean(generous, axis=0) == pytest.approx([3, 5], abs=0.8)
    assert np.mean(strict, axis=0) == pytest.approx([1, 3], abs=0.8)
    assert 1 <= model.predict_ratings(["art-0"])["art-0"] <= 5


def test_a_model_without_ratings_says_so(groups):
    with pytest.raises(nl.InputError, match="predicts no ratings"):
        nl.train(groups, "svd").predict_ratings(["art-0"], "u0")
