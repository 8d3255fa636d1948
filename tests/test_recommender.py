import polars as pl
import pytest
from logs import events_of

import nextlesson as nl


def test_public_names_all_exist():
    assert all(getattr(nl, name).__name__ == name for name in nl.__all__)


def test_everyone_in_either_table_gets_a_ranked_list(academy, academy_model):
    lists = academy_model.recommend_all(k=3)
    assert lists.columns[:6] == ["learner", "item", "rank", "score", "title", "reason"]
    assert set(lists["learner"]) == set(academy.learners["learner"])
    assert lists["rank"].to_list() == [1, 2, 3] * len(academy.learners)


def test_later_events_take_their_place_in_time():
    model = nl.train(
        nl.read(events_of({"ana": "a c", "bo": "b d"}).with_columns(time=pl.Series([10, 30, 5, 6]))), "popular"
    )
    later = model.with_events(events_of({"ana": "d b", "cy": "a gone"}).with_columns(time=pl.Series([40, 20, 1, 2])))
    assert later.history("ana") == ["a", "b", "c", "d"]
    assert later.history("cy") == ["a"]
    assert later.with_events(events_of({"bo": "c a"})).history("bo") == ["b", "d", "c", "a"]


def test_events_that_were_already_trained_on_change_nothing(academy, academy_model):
    assert academy_model.with_events(academy.events).recommend_all().equals(academy_model.recommend_all())


def test_given_attributes_take_the_place_of_stored_ones(academy, academy_model):
    company = academy.learners.filter(learner="learner-20")["company"][0]
    asked = academy_model.recommend("learner-20", attributes={"job": "manager"})
    assert asked == academy_model.recommend(attributes={"Job": "manager", "company": company})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.recommend(k=0), "1 or more"),
        (lambda model: model.recommend_all(k=2.5), "whole number"),
        (lambda model: model.recommend(history="data-1"), "list of ids"),
        (lambda model: model.similar("nothing"), "no item 'nothing'"),
        (lambda model: nl.train("events.csv"), "nextlesson.read"),
        (lambda model: nl.train("events.csv", start_from="old.model"), "nextlesson.load"),
        (lambda model: model.recommend(interests=["sql"]), "one text"),
        (lambda model: nl.read({"learner": []}), "path"),
    ],
)
def test_bad_arguments_are_explained(academy_model, call, message):
    with pytest.raises(nl.InputError, match=message):
        call(academy_model)


def test_an_overlap_without_times_also_changes_nothing(groups):
    events = groups.events.drop("time")
    model = nl.train(nl.read(events), "svd")
    assert model.with_events(events).recommend_all().equals(model.recommend_all())


def test_a_log_that_weighs_nothing_is_refused():
    with pytest.raises(nl.InputError, match="weight 0"):
        nl.train(nl.read(events_of({"ana": "a"}), weights={"view": 0}))
