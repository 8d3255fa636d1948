"""Whom to invite to a course."""

import polars as pl
import pytest

import nextlesson as nl


@pytest.fixture(scope="module")
def model(academy, academy_model):
    return academy_model.with_tables(items=academy.new_items, prerequisites=academy.prerequisites)


def test_they_may_join_and_have_not_taken_it(academy, model):
    found = model.learners_for("data-4", 400)
    assert found.columns == ["learner", "rank", "score", "reason"]
    assert (found["rank"].to_list(), found["score"].is_sorted(descending=True)) == ([*range(1, len(found) + 1)], True)
    assert set(found["learner"]) == set(model.recommend_all(100).filter(item="data-4")["learner"])
    assert model.learners_for("data-4", 3).equals(found[:3])
    at_the_bank = academy.learners.filter(company="Example Bank")["learner"]
    assert set(model.learners_for("compliance-1")["learner"]) < set(at_the_bank)


def test_the_next_step_and_being_active_both_count(model):
    day = pl.datetime(2026, 6, 1)
    rows = [("near", "web-2", 0), ("elsewhere", "sales-2", 0), ("gone", "web-2", 400)]
    events = pl.DataFrame(rows, schema=["learner", "item", "ago"], orient="row")
    later = model.with_events(
        events.select("learner", "item", time=day - pl.duration(days="ago"), type=pl.lit("complete"))
    )
    found = later.learners_for("web-3", learners=["gone", "elsewhere", "near", "stranger"])
    assert found.select("learner", "reason").rows() == [
        ("near", "Often taken after JavaScript Basics"),
        ("elsewhere", "Has been choosing courses lately"),
        ("gone", "Often taken after JavaScript Basics"),
        ("stranger", "May join, and has not taken it"),
    ]


def test_a_course_with_no_events_that_has_yet_to_open_goes_by_its_text(model):
    coming = model.with_tables(items=pl.DataFrame({"item": ["data-9"], "opens": ["2099-01-01"]}))
    found = coming.learners_for("data-9", 10)
    assert found["reason"].str.contains("Similar to .*SQL").sum() >= 3


@pytest.mark.parametrize(("item", "problem"), [("web-8", "hidden or closed"), ("nothing", "no item")])
def test_a_closed_or_unknown_course_is_refused(model, item, problem):
    with pytest.raises(nl.InputError, match=problem):
        model.learners_for(item)


def test_the_command(model, command, tmp_path):
    model.save(tmp_path / "model")
    command("learners-for", "model", "data-2", "-k", 7, "-o", "invite.csv")
    assert pl.read_csv(tmp_path / "invite.csv")["learner"].equals(model.learners_for("data-2", 7)["learner"])
