"""The contract: each test runs on every model in the registry."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logs import ART, LAW, events_of, items
from polars.testing import assert_frame_equal

import nextlesson as nl
from nextlesson.models.registry import MODELS

EVERYTHING = [*ART, *LAW, "new"]
IMPERSONAL = {"popular", "trending", "starters"}
some_items = st.lists(st.sampled_from(EVERYTHING), max_size=90)


def test_excluding_three_still_gives_exactly_five(model):
    best = items(model.recommend("u0", k=8))
    found = items(model.recommend("u0", k=5, exclude=best[:3]))
    assert len(found) == 5
    assert not set(found) & set(best[:3])


def test_list_is_full_when_the_best_items_are_taken(model):
    found = items(model.recommend(history=ART + LAW[:30], k=10))
    assert len(found) == 10
    assert set(found) <= {*LAW[30:], "new"}


def test_allow_list_gives_only_its_untaken_items(model):
    found = model.recommend(history=["art-1"], only=["art-1", "law-39", "new"], k=10)
    assert sorted(items(found)) == ["law-39", "new"]


def test_empty_allow_list_gives_an_empty_list(model):
    assert model.recommend("u0", only=[]) == []


@settings(max_examples=25, derandomize=True, deadline=None)
@given(history=some_items, exclude=some_items, only=st.none() | some_items, k=st.integers(1, 100))
def test_any_list_is_full_sorted_distinct_and_a_prefix_of_a_longer_one(model, history, exclude, only, k):
    eligible = set(EVERYTHING if only is None else only) - set(history) - set(exclude)
    found = model.recommend(history=history, exclude=exclude, only=only, k=k)
    whole = model.recommend(history=history, exclude=exclude, only=only, k=1000)
    scores = [each.score for each in whole]
    assert sorted(items(whole)) == sorted(eligible)
    assert found == whole[:k]
    assert np.isfinite(scores).all()
    assert scores == sorted(scores, reverse=True)


def test_a_score_belongs_to_its_learner_and_item_whatever_is_asked(model):
    grown = model.with_tables(items=pl.DataFrame({"item": ["fresh"], "title": ["Painting colour"]}))
    hidden = grown.with_tables(
        items=pl.DataFrame({"item": ART[:20], "hidden": True}),
        prerequisites=pl.DataFrame({"item": ART[20:30], "requires": "new"}),
    )
    for learner in ("u0", "u1", "stranger"):
        whole = {each.item: each.score for each in grown.recommend(learner, k=1000)}
        assert list(whole.values()) == sorted(whole.values(), reverse=True)
        for found in (
            *(grown.recommend(learner, only=[item]) for item in ("fresh", "new", *list(whole)[:70:23])),
            grown.recommend(learner, exclude=list(whole)[:30]),
            grown.recommend(learner, where={"title": "painting colour"}),
            grown.recommend(learner, variety=1),
            grown.recommend(learner, interests="contract, painting"),
            hidden.recommend(learner),
        ):
            assert found
            assert [each.score for each in found] == [whole[each.item] for each in found]


def test_one_items_scores_tell_learners_apart(model):
    scores = model.recommend_all(1, only=["art-30"])
    art, law = (
        scores.filter(pl.col("learner").str.contains(ends))["score"].median() for ends in ("[02468]$", "[13579]$")
    )
    assert art > law or model.name in IMPERSONAL


def test_no_one_is_offered_what_they_took(model, groups):
    assert model.recommend_all(k=20).join(groups.events, on=["learner", "item"]).is_empty()


def test_an_item_leaves_the_list_as_soon_as_it_is_taken(model):
    first = model.recommend("u0")[0].item
    later = model.with_events(pl.DataFrame({"learner": ["u0"], "item": [first], "type": ["complete"]}))
    assert first not in items(later.recommend("u0", k=100))
    assert first not in items(model.recommend("u0", history=[first], k=100))
    assert model.recommend("u0")[0].item == first


def test_unknown_learner_gets_a_list_that_says_it_is_popular(model):
    found = model.recommend("stranger")
    assert len(found) == 10
    assert found == model.recommend()
    assert {each.reason for each in found} == {"Popular with other learners"}


def test_unknown_item_in_a_history_is_left_out_with_a_notice(model, caplog):
    assert model.recommend(history=["art-1", "typo"]) == model.recommend(history=["art-1"])
    assert "typo" in caplog.text


def test_account_with_nothing_left_does_not_spoil_a_batch(model):
    full = model.with_events(events_of({"crawler": "new"}))
    lists = full.recommend_all(learners=["u0", "crawler", "stranger"])
    assert dict(lists["learner"].value_counts().iter_rows()) == {"u0": 10, "stranger": 10}


def test_asking_for_no_one_gives_an_empty_frame(model):
    assert model.recommend_all(learners=[]).columns == model.recommend_all(learners=["u0"]).columns
    assert model.recommend_all(learners=[]).is_empty()


def test_one_learner_is_a_batch_of_one(model):
    lists = model.recommend_all()
    for learner in ("u0", "u1", "u298"):
        alone = [each.score for each in model.recommend(learner)]
        assert lists.filter(learner=learner)["score"].to_list() == pytest.approx(alone, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_each_group_gets_its_own_items_from_history_alone(name, large_groups):
    model = nl.train(large_groups, name)
    art, law = model.recommend(history=ART[2:8]), model.recommend(history=LAW[2:8])
    if model.name in IMPERSONAL:
        assert {each.why.kind for each in art} == {"popular"}
    else:
        assert len(set(items(art)) & set(ART)) >= 8
        assert len(set(items(law)) & set(LAW)) >= 8
        assert art[0].why.kind in ("history", "after", "together", "similar")


def test_a_shared_attribute_does_not_make_lists_alike(model):
    art, law = (model.recommend(history=taken[2:8], attributes={"country": "fr"}) for taken in (ART, LAW))
    assert (len(set(items(art)) & set(items(law))) <= 2) == (model.name not in IMPERSONAL)


def test_similar_items_come_from_the_same_group_or_say_that_they_are_popular(model):
    found = model.similar("art-3", k=5)
    assert len(found) == 5
    assert "art-3" not in items(found)
    alike = [each.item for each in found if each.reason == "Similar to Painting colour a3"]
    assert len(alike) == (0 if model.name in IMPERSONAL else 5)
    assert len(set(alike) - set(ART)) <= 1


def test_same_data_and_seed_give_the_same_lists(model, groups):
    assert_frame_equal(nl.train(groups, model.name).recommend_all(), model.recommend_all(), check_exact=True)


def test_reload_keeps_lists_and_quality(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = nl.load(tmp_path / "model")
    assert_frame_equal(loaded.recommend_all(), model.recommend_all(), check_exact=True)
    assert loaded.similar("art-1") == model.similar("art-1")
    assert loaded.quality == model.quality


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "histories",
    [
        {"ana": "a"},
        {"ana": "a a a", "bo": "a"},
        {"ana": "a", "bo": "b", "cy": "c"},
        {f"u{n}": [f"i{(n + step) % 10}" for step in (0, 1, 1, 2)] for n in range(10)},
    ],
    ids=["one event", "one item", "no overlap", "ten by ten with repeats"],
)
@pytest.mark.parametrize("timed", [False, True])
def test_tiny_logs_give_sound_lists(name, histories, timed):
    events = events_of(histories)
    events = events.with_columns(time=pl.int_range(pl.len()) + 1_700_000_000) if timed else events
    lists = nl.train(nl.read(events), name).recommend_all(k=100)
    assert len(lists) == len(histories) * events["item"].n_unique() - events.select("learner", "item").n_unique()
    assert lists["score"].is_finite().all()


@pytest.mark.parametrize("name", MODELS)
def test_misspelt_setting_is_an_error(name, groups):
    with pytest.raises(nl.InputError, match="epohcs"):
        nl.train(groups, name, settings={"epohcs": 3})
