"""A course is offered once, however many runs it has."""

import altered_logs
import numpy as np
import polars as pl
import pytest
from altered_logs import DAY, YEAR
from logs import events_of, items

import nextlesson as nl

YEAR_2022 = 1_640_995_200


def groups_of(events, catalogue):
    return sorted(sorted(each["items"]) for each in nl.inspect(nl.read(events, items=catalogue))["runs"])


def taken(item, first_day, days=30, who=None, count=12):
    """These many learners begin the item over these days, counted from 2022."""
    learners = [f"{who or item}-{number}" for number in range(count)]
    return pl.DataFrame(
        {"learner": learners, "item": item, "time": YEAR_2022 + np.linspace(first_day, first_day + days, count) * DAY}
    )


@pytest.mark.parametrize(
    ("ids", "titles"),
    [
        (("a", "b"), ("Biology (Spring 2022)", "Biology (Fall 2022)")),
        (("a", "b"), ("Biology", "Biology")),
        (("a", "b"), ("Biologie SoSe 22", "Biologie WS 22/23")),
        (("a", "b"), ("2022-02 Biology", "2022-09 Biology")),
        (("a", "b"), ("生物学(2022春)", "生物学(2022秋)")),
        (("a", "b"), ("Biology S22", "Biology F22")),
        (("a", "b"), ("Biology, 1st Semester 2022", "Biology, 2nd Semester 2022")),
        (("a", "b"), ("Biology, 10 February 2022", "Biology, 8 September 2022")),
        (("Org+Bio+1T2022", "Org+Bio+3T2022"), (None, None)),
        (("BIO101_2022T1", "BIO101_2022T3"), (None, None)),
    ],
)
def test_names_that_differ_only_by_a_term_are_runs_if_they_are_used_in_turn(ids, titles):
    catalogue = pl.DataFrame({"item": ids, "title": pl.Series(titles, dtype=pl.String)})
    assert groups_of(pl.concat([taken(ids[0], 40), taken(ids[1], 250)]), catalogue) == [list(ids)]
    assert groups_of(pl.concat([taken(ids[0], 40, 300), taken(ids[1], 45, 300)]), catalogue) == []


@pytest.mark.parametrize(
    ("columns", "who"),
    [
        ({"title": ["Biology, Part 1", "Biology, Part 2"]}, None),
        ({"title": ["C++ 2022", "C 2022"]}, None),
        ({"title": ["Excel 2013", "Excel 2016"]}, None),
        ({"title": ["Share a file"] * 2, "description": ["In Teams", "In OneDrive"]}, None),
        ({"title": ["Introduction"] * 2, "software": ["Word", "Excel"]}, None),
        ({"title": ["Weekly quiz"] * 2}, "the same class"),
        ({"title": ["Biology"] * 2, "run_of": ["a", None]}, None),
    ],
)
def test_different_courses_are_never_merged(columns, who):
    events = pl.concat([taken("a", 40, who=who), taken("b", 250, who=who)])
    assert groups_of(events, pl.DataFrame({"item": ["a", "b"], **columns})) == []


def test_sections_of_one_term_are_runs_too():
    events = pl.concat([taken("a1", 40), taken("a2", 40), taken("b", 250)])
    catalogue = pl.DataFrame(
        {"item": ["a1", "a2", "b"], "title": ["Biology, Spring 2022"] * 2 + ["Biology, Fall 2022"]}
    )
    assert groups_of(events, catalogue) == [["a1", "a2", "b"]]


def test_a_sequel_is_no_run():
    catalogue = pl.DataFrame({"item": ["a", "b"], "title": ["Algebra Semester 1", "Algebra Semester 2"]})
    assert groups_of(pl.concat([taken("a", 40, who="class"), taken("b", 400, who="class")]), catalogue) == []
    needs, events = pl.DataFrame({"item": ["b"], "requires": ["a"]}), pl.concat([taken("a", 40), taken("b", 400)])
    assert not nl.inspect(nl.read(events, items=catalogue, prerequisites=needs))["runs"]


def test_a_course_s_code_in_the_log_counts_and_is_not_offered():
    catalogue = pl.DataFrame({"item": ["bio-1"], "title": ["Biology"], "run_of": ["BIO"]})
    model = nl.train(nl.read(events_of({"ana": "BIO", "bo": "bio-1"}), items=catalogue, catalogue="changes"), "popular")
    assert (items(model.recommend()), model.recommend("ana")) == (["bio-1"], [])


@pytest.fixture(scope="module")
def walks():
    """Over three years, 400 learners each walk a stretch of one row of 30 courses."""
    random, rows = np.random.default_rng(0), []
    for number in range(400):
        time, first = YEAR_2022 + random.uniform(0, 2.8 * YEAR), random.integers(30)
        rows += [(f"u{number}", f"c{(first + step) % 30}", time + step * 9 * DAY, "complete") for step in range(5)]
    events = pl.DataFrame(rows, schema=["learner", "item", "time", "type"], orient="row").sort("time")
    return events, pl.DataFrame({"item": [f"c{n}" for n in range(30)], "title": [f"Topic {n}" for n in range(30)]})


@pytest.mark.parametrize("name", ["auto", "svd"])
def test_a_log_cut_into_runs_gives_the_uncut_log_s_lists(walks, name, tmp_path):
    events, runs, course_of = altered_logs.cut_into_runs(*walks)
    nl.train(nl.read(events, items=runs), name).save(tmp_path / "model")
    cut, uncut = nl.load(tmp_path / "model"), nl.train(nl.read(walks[0], items=walks[1]), name)
    found = cut.recommend_all(5)
    assert set(found["item"]) <= set(runs.filter(~pl.col("hidden"))["item"])
    columns = "learner", "item", "reason"
    assert (
        found.with_columns(pl.col("item").replace(course_of))
        .select(columns)
        .equals(uncut.recommend_all(5).select(columns))
    )
    assert cut.quality == uncut.quality


def test_evaluation_counts_any_run_as_a_hit(walks):
    events, runs, _ = altered_logs.cut_into_runs(*walks)
    logs = nl.read(events, items=runs), nl.read(walks[0], items=walks[1])
    cut, uncut = (nl.evaluate(each, "transitions").primary.metrics["ndcg"].value for each in logs)
    assert cut == pytest.approx(uncut)


def test_next_term_s_run_is_no_cold_item(walks):
    events, runs, course_of = altered_logs.cut_into_runs(*walks)
    grown = nl.train(nl.read(events, items=runs), "transitions").with_tables(
        items=pl.DataFrame({"item": ["next"], "title": ["Topic 6"]})
    )
    [first] = grown.recommend(history=[next(run for run, course in course_of.items() if course == "c5")], k=1)
    assert (first.item, first.reason) == ("next", "Often taken after Topic 5")


@pytest.fixture(scope="module")
def stated():
    catalogue = pl.DataFrame(
        [
            ("py-old", "PY", "2020-06-01", None, None),
            ("py-all", "PY", None, "2021-01-01", None),
            ("py-acme", "PY", None, "2022-01-01", "company=acme"),
            ("py-later", "PY", None, "2099-01-01", None),
            *((item, None, None, None, None) for item in ("intro", "data", "art")),
        ],
        schema=["item", "run_of", "closes", "opens", "audience"],
        orient="row",
    ).with_columns(url="https://learn.example.org/" + pl.col("item"))
    usual = events_of({f"u{number}": "intro py-old data art" for number in range(6)}).with_columns(
        type=pl.lit("complete")
    )
    own = [
        ("done", "py-old", "complete"),
        *(("moved", *each) for each in (("py-old", "enrol"), ("py-all", "enrol"), ("py-old", "withdraw"))),
        ("failed", "py-old", "fail"),
        *(("suspended", *each) for each in (("py-old", "view"), ("py-all", "enrol"), ("py-all", "suspend"))),
        *(("again", *each) for each in (("py-old", "complete"), ("py-all", "enrol"))),
        *(("passed later", *each) for each in (("py-all", "enrol"), ("py-old", "complete"))),
    ]
    events = pl.concat([usual, pl.DataFrame(own, schema=usual.columns, orient="row")])
    needs = pl.DataFrame({"item": ["data"], "requires": ["PY"]})
    return nl.train(nl.read(events, items=catalogue, prerequisites=needs), "transitions")


def runs_in(found):
    return [item for item in items(found) if item.startswith("py")]


def test_the_newest_run_that_can_be_joined_is_offered_with_its_link(stated):
    [first] = stated.recommend(history=["intro"], k=1)
    assert (first.item, first.url) == ("py-all", "https://learn.example.org/py-all")
    assert runs_in(stated.recommend(attributes={"company": "acme"})) == ["py-acme"]
    assert runs_in(stated.similar("intro")) == ["py-all"]
    assert runs_in(stated.similar("py-old")) == []
    assert items(stated.path(goal="data")) == ["py-all", "data"]


def test_filters_take_a_run_or_its_course(stated):
    assert runs_in(stated.recommend(exclude=["py-old"])) == []
    assert items(stated.recommend(only=["PY"])) == ["py-all"]
    assert items(stated.recommend(only=["py-old"])) == []
    assert "data" in items(stated.recommend(history=["PY"]))


def test_any_run_counts_and_leaving_an_old_one_is_no_withdrawal(stated):
    offered = {who: items(stated.recommend(who)) for who in ("done", "moved", "failed", "again")}
    assert not any(item.startswith("py") for own in offered.values() for item in own)
    assert [who for who, own in offered.items() if "data" in own] == ["done", "again"]
    unfinished = {
        who: [(each.item, each.why.kind) for each in stated.unfinished(who)] for who in (*offered, "passed later")
    }
    enrolled = [("py-all", "enrolled")]
    assert unfinished == {
        "done": [],
        "moved": enrolled,
        "failed": [("py-all", "failed")],
        "again": enrolled,
        "passed later": [],
    }


def test_an_old_run_does_not_undo_a_suspension(stated):
    assert stated.unfinished("suspended") == []


def test_prerequisites_that_changed_direction_between_runs_still_give_a_path():
    catalogue = pl.DataFrame({"item": ["a1", "a2", "b1", "b2"], "run_of": ["a", "a", "b", "b"]})
    needs = pl.DataFrame({"item": ["a1", "b2", "a2"], "requires": ["b1", "a2", "a1"]})
    model = nl.train(nl.read(events_of({"u": "a1 b1"}), items=catalogue, prerequisites=needs), "popular")
    assert items(model.path(goal="b"))[-1] == "b2"
