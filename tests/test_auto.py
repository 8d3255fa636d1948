import numpy as np
import polars as pl
import pytest
from logs import accuracy, events_of, items, two_groups

import nextlesson as nl
from nextlesson.data.validation_split import validation_splits


def test_it_beats_popular_on_the_academy(academy_model):
    assert academy_model.quality.ndcg > 1.5 * academy_model.quality.popular_ndcg
    assert academy_model.recommend(history=["sales-1", "sales-2"])[0].item == "sales-3"


def test_it_is_sound_on_twenty_learners():
    events = events_of({f"u{n}": [f"{'ab'[n % 2]}{step}" for step in range(2 + n % 5)] for n in range(20)})
    model = nl.train(nl.read(events))
    assert [model.recommend(history=[f"{track}0", f"{track}1"])[0].item for track in "ab"] == ["a2", "b2"]


def test_lists_that_lose_to_popular_are_not_served():
    """In this log a history says nothing, so which one wins is down to the seed."""
    random, chances = np.random.default_rng(0), 0.85 ** np.arange(40)
    taken = {f"u{n}": [f"i{item}" for item in random.choice(40, 4, False, chances / chances.sum())] for n in range(150)}
    data = nl.read(events_of(taken))
    popular = nl.train(data, "popular").recommend_all()
    models = [nl.train(data, seed=seed) for seed in range(4)]
    assert any(model.quality.serves_popular for model in models)
    for model in models:
        assert model.recommend_all().equals(popular) == (model.quality.ndcg < model.quality.popular_ndcg)


@pytest.mark.slow
def test_a_coarse_attribute_costs_no_accuracy():
    """On a log of this size, chance moves the ratio by about 0.2%."""
    data = two_groups(3000)
    assert accuracy(data) > 0.995 * accuracy(nl.Dataset(data.events, data.items))


def test_the_outcome_of_the_last_item_matters():
    rows = [
        row
        for n in range(300)
        for outcome, following in [(("pass", "advanced"), ("fail", "revision"))[n % 2]]
        for row in ((f"u{n}", "exam", outcome), (f"u{n}", following, "view"))
    ]
    model = nl.train(nl.read(pl.DataFrame(rows, schema=["learner", "item", "type"], orient="row")))
    later = model.with_events(pl.DataFrame({"learner": ["ana", "bo"], "item": "exam", "type": ["pass", "fail"]}))
    assert [later.recommend(who)[0].item for who in ("ana", "bo")] == ["advanced", "revision"]


def test_an_item_with_no_events_is_similar_by_its_text(academy):
    extra = pl.DataFrame(
        {"item": ["fresh", "zh-1", "zh-2"], "title": ["SQL Joins Revisited", "数据结构基础", "高级数据结构"]}
    )
    model = nl.train(nl.read(academy.events, items=pl.concat([academy.items, extra], how="diagonal")))
    assert model.similar("fresh")[0].title == "SQL Joins"
    assert model.similar("zh-1")[0].item == "zh-2"


def test_every_item_of_a_large_catalogue_is_reachable_once():
    random = np.random.default_rng(0)
    events = events_of(
        {f"u{n}": [f"i{(n * 3 + step) % 900}" for step in range(random.integers(3, 8))] for n in range(300)}
    )
    model = nl.train(nl.read(events))
    whole = items(model.recommend("u1", k=900))
    assert sorted(whole + model.history("u1")) == sorted(f"i{n}" for n in range(900))
    assert items(model.recommend("u1", k=60)) == whole[:60]


def test_the_rankers_answers_are_hidden_from_what_it_learns_from(academy_data):
    log = academy_data.encoded()
    for split in validation_splits(log, np.random.default_rng(0)):
        known, questions = log.until(split.ends).histories, split.validation
        assert len(questions.answers) > 100
        for row, (learner, answers) in enumerate(zip(questions.learners, questions.answers, strict=True)):
            for histories, at in ((known, learner), (questions.queries.histories, row)):
                assert not set(answers) & set(histories.events.items[histories.starts[at] : histories.ends[at]])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("learners", "later"), [(120, 1), (120, 40), (1, 2)])
def test_a_bulk_import_with_a_few_later_events(learners, later, seed):
    events = events_of({f"u{n}": [f"i{(n + step) % 30}" for step in range(4)] for n in range(learners)})
    time = 1_700_000_000 + 1000 * (pl.int_range(pl.len()) - (len(events) - later - 1)).clip(lower_bound=0)
    assert nl.train(nl.read(events.with_columns(time=time)), seed=seed).recommend(history=["i0"])


def test_noise_is_not_reported_as_a_gain():
    random = np.random.default_rng(0)
    logs = [
        events_of({f"u{n}": [f"i{each}" for each in random.choice(40, 4, False)] for n in range(60)}) for _ in range(5)
    ]
    assert sum("no clear difference" in str(nl.train(nl.read(log)).quality) for log in logs) >= 4
