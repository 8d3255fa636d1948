"""Only a choice says what someone wants: assignments, stated or inferred, and dislikes."""

from dataclasses import replace

import altered_logs
import numpy as np
import polars as pl
import pytest
from altered_logs import COURSE, DAY
from logs import items

import nextlesson as nl

START = 1_600_000_000


@pytest.fixture(scope="module")
def chosen():
    """Over two years, 300 learners each walk a stretch of one row of 40 courses."""
    random, rows = np.random.default_rng(0), []
    for number in range(300):
        time, first = START + random.uniform(0, 700 * DAY), random.integers(40)
        for step in range(random.integers(3, 8)):
            time += random.exponential(5 * DAY)
            rows.append((f"u{number}", f"c{(first + step) % 40}", time, "complete"))
    return pl.DataFrame(rows, schema=["learner", "item", "time", "type"], orient="row").sort("time")


PEOPLE = pl.DataFrame({"learner": [f"u{number}" for number in range(300)], "department": ["a", "b", "c"] * 100})
DEPARTMENT = PEOPLE.filter(department="a")["learner"]


def stated(events):
    learners = altered_logs.some_learners(events, 0.5)
    times = events["time"].max() - np.random.default_rng(0).uniform(0, 500 * DAY, len(learners))
    assigned = altered_logs.with_course(events, learners, times, "Assigned")
    return altered_logs.with_course(assigned, learners, times + DAY, "complete")


def for_those_still_there(events):
    current = events.filter(pl.col("time") > events["time"].max() - 400 * DAY)["learner"]
    return altered_logs.in_the_same_weeks(events, DEPARTMENT.filter(DEPARTMENT.is_in(current.implode())))


def at_sign_up(events):
    firsts = events.unique("learner", keep="first", maintain_order=True)
    return altered_logs.with_course(events, firsts["learner"], firsts["time"].to_numpy() - 5, "enrol")


def with_looks_between(events):
    retakes = (events := altered_logs.yearly(events)).filter(item=COURSE)
    return altered_logs.with_course(events, retakes["learner"], retakes["time"].to_numpy() - 180 * DAY, "view")


ALTERED = {
    "stated": (stated, []),
    "bulk": (altered_logs.bulk, ["bulk"]),
    "bulk for a few": (lambda events: altered_logs.bulk(events, 0.1), ["bulk"]),
    "department": (lambda events: altered_logs.in_the_same_weeks(events, DEPARTMENT), ["group"]),
    "a department less its leavers": (for_those_still_there, ["group"]),
    "at sign-up": (at_sign_up, ["group"]),
    "yearly, with looks between": (with_looks_between, ["yearly"]),
    "yearly": (altered_logs.yearly, ["yearly"]),
    "yearly for a third": (lambda events: altered_logs.yearly(events, 1 / 3), ["yearly"]),
}


def read(events, **tables):
    catalogue = pl.DataFrame({"item": [*(f"c{number}" for number in range(40)), COURSE]})
    return nl.read(events, **{"items": catalogue, "learners": PEOPLE, **tables})


def lists(model):
    return (
        model.recommend_all(3, exclude=[COURSE])
        .select("learner", "item", "reason")
        .sort("learner", maintain_order=True)
    )


@pytest.mark.parametrize("name", ALTERED)
def test_an_assignment_changes_no_list_reason_or_figure(chosen, name):
    alter, kinds = ALTERED[name]
    data = read(alter(chosen))
    assert [each["kind"] for each in nl.inspect(data)["assignments"]] == kinds
    clean, model = nl.train(read(chosen), "transitions"), nl.train(data, "transitions")
    assert lists(model).equals(lists(clean.with_tables(items=pl.DataFrame({"item": [COURSE], "hidden": [True]}))))
    assert COURSE not in items(model.recommend(k=20))
    assert model.quality.ndcg == pytest.approx(clean.quality.ndcg, abs=0.06)
    results = [nl.evaluate(each, "transitions", protocol="last").primary for each in (data, read(chosen))]
    assert results[0].metrics["ndcg"].value == pytest.approx(results[1].metrics["ndcg"].value, abs=0.01)


def test_auto_neither_learns_from_a_bulk_enrolment_nor_is_judged_on_it(chosen):
    model = nl.train(read(altered_logs.bulk(chosen)))
    assert model.quality.popular_ndcg < 0.3
    assert COURSE not in model.recommend_all()["reason_item"]
    assert items(model.recommend(history=["c5"], k=1)) == ["c6"]
    assert nl.evaluate(read(altered_logs.bulk(chosen)), "popular").primary.metrics["ndcg"].value < 0.4


def test_with_no_times_a_course_that_everyone_has_is_assigned(chosen):
    untimed = chosen.with_columns(time=pl.lit(None, pl.Float64))
    assert list(nl.inspect(read(altered_logs.bulk(untimed).drop("time")))["assigned"]) == [COURSE]
    assert not nl.inspect(read(untimed.drop("time")))["assigned"]


@pytest.mark.parametrize("in_days", [False, True])
def test_a_launch_that_people_chose_is_no_assignment(chosen, in_days):
    events = altered_logs.launch(chosen, 0.6)
    data = read(events.with_columns(pl.col("time") // DAY * DAY) if in_days else events)
    assert not nl.inspect(data)["assigned"]
    assert items(nl.train(data, "popular").recommend(k=1)) == [COURSE]


@pytest.mark.parametrize("hours", [1, 6, 12])
def test_nor_is_a_launch_that_fades_within_hours(chosen, hours):
    times = START + 300 * DAY + np.random.default_rng(0).exponential(hours * 3_600, 120)
    assert not nl.inspect(read(altered_logs.with_course(chosen, PEOPLE["learner"][:120], times, "enrol")))["assigned"]


def test_electives_that_fill_on_a_day_of_registration_are_choices():
    random, chances = np.random.default_rng(0), 1 / np.arange(3, 33)
    rows = [
        (f"u{number}", f"{term}-{course}", START + term * 120 * DAY + random.uniform(0, DAY), "enrol")
        for number in range(300)
        for term in range(4)
        for course in random.choice(30, 3, False, chances / chances.sum())
    ]
    events = pl.DataFrame(rows, schema=["learner", "item", "time", "type"], orient="row")
    assert not nl.inspect(nl.read(events))["assigned"]


def test_frequent_returns_to_a_popular_course_are_no_yearly_retake(chosen):
    random, events = np.random.default_rng(0), chosen
    for _ in range(5):
        events = altered_logs.with_course(
            events, PEOPLE["learner"][:200], START + random.uniform(0, 1_100 * DAY, 200), "view"
        )
    assert not nl.inspect(read(events))["assigned"]


def test_a_bulk_enrolment_among_later_events_steers_no_list(chosen):
    model, everyone = nl.train(read(chosen), "transitions"), PEOPLE["learner"]
    later = model.with_events(
        altered_logs.with_course(chosen.clear(), everyone, chosen["time"].max() + DAY, "enrol", "c0")
    )
    assert later.recommend_all(3).equals(model.recommend_all(3, exclude=["c0"]))


def test_choices_that_are_recorded_once_a_term_are_no_assignments(chosen):
    by_term = chosen.with_columns(pl.col("time") // (240 * DAY) * 240 * DAY, type=pl.lit("enrol"))
    crowded = pl.concat(by_term.with_columns(pl.col("learner") + f"-{copy}") for copy in range(3))
    assert not nl.inspect(nl.read(crowded))["assigned"]


def test_an_assignment_counts_for_progress_and_shows_under_continue(chosen, tmp_path):
    needs = pl.DataFrame({"item": ["c0"], "requires": [COURSE]})
    nl.train(read(altered_logs.bulk(chosen), prerequisites=needs), "transitions").save(tmp_path / "model")
    model, learner = (
        nl.load(tmp_path / "model"),
        next(each for each in PEOPLE["learner"] if "c0" not in chosen.filter(learner=each)["item"]),
    )
    assert [(each.item, each.reason) for each in model.unfinished(learner)] == [(COURSE, "Assigned to you")]
    assert "c0" in items(model.recommend(learner, k=50))
    assert "c0" not in items(model.recommend(k=50))

    before, end = model.recommend(learner, exclude=["c0"]), chosen["time"].max()
    done = model.with_events(
        pl.DataFrame({"learner": [learner], "item": COURSE, "time": end + DAY, "type": "complete"})
    )
    assert (done.unfinished(learner), done.recommend(learner, exclude=["c0"])) == ([], before)
    due = done.with_events(
        pl.DataFrame({"learner": [learner], "item": COURSE, "time": end + 365 * DAY, "type": "assign"})
    )
    assert items(due.unfinished(learner)) == [COURSE]
    assert "c0" in items(due.recommend(learner, k=50))


def test_the_catalogue_overrules_both_ways(chosen):
    catalogue = pl.DataFrame({"item": [COURSE, "c5"], "assigned": ["false", "true"]})
    data = nl.read(altered_logs.bulk(chosen), items=catalogue)
    assert (list(nl.inspect(data)["assigned"]), nl.inspect(data)["assignments"]) == (["c5"], [])
    found = items(nl.train(data, "popular").recommend(k=41))
    assert (found[0], found[-1]) == (COURSE, "c5")


def test_a_school_is_still_learnt_from_and_told_so(chosen, command, tmp_path):
    chosen.with_columns(type=pl.lit("assign")).write_csv(tmp_path / "school.csv")
    assert "Nearly everything is assigned" in command("train", "school.csv", "--model", "transitions", "-o", "m").stderr
    assert items(nl.load(tmp_path / "m").recommend(history=["c5"], k=1)) == ["c6"]


def test_inspect_says_what_was_inferred(chosen, command, tmp_path):
    altered_logs.bulk(chosen).write_csv(tmp_path / "events.csv")
    assert f"({COURSE}): 300 learners were enrolled in bulk on" in command("inspect", "events.csv").stdout


def test_a_warm_start_is_refused_once_learnt_events_prove_assigned(chosen, caplog):
    data = read(chosen)
    marked = replace(data, items=data.items.with_columns(assigned=pl.when(item="c5").then(pl.lit("true"))))
    nl.train(marked, start_from=nl.train(data))
    assert "events that were not choices" in caplog.text


def test_a_dislike_is_not_interest(chosen):
    model = nl.train(read(chosen), "transitions")
    events = pl.DataFrame(
        {
            "learner": ["ana", "ana", "ana", "bo"],
            "item": ["c5", "c20", "c20", "c5"],
            "type": ["view", "view", "disliked", "view"],
        }
    )
    later = model.with_events(events)
    assert later.recommend("ana") == later.recommend("bo", exclude=["c20"])
    assert items(later.unfinished("ana")) == ["c5"]


@pytest.mark.parametrize("name", ["auto", "popular", "svd"])
def test_a_course_that_everyone_rates_one_star_comes_last(chosen, name):
    learners = altered_logs.some_learners(chosen, 0.7)
    firsts = chosen.group_by("learner").agg(pl.min("time") - 60).filter(pl.col("learner").is_in(learners.implode()))
    events = pl.concat(
        [chosen.with_columns(rating=4), firsts.with_columns(item=pl.lit(COURSE), rating=1)], how="diagonal"
    )
    found = (model := nl.train(read(events), name)).recommend(k=41)
    assert (found[-1].item, found[-1].reason) == (COURSE, "Also in the catalogue")
    assert model.recommend(history=[each.item for each in found]) == []
    liked = events.with_columns(rating=pl.col("rating").replace({1: 4, 4: 5}))
    assert items(nl.train(read(liked), name).recommend(k=1)) == [COURSE]
