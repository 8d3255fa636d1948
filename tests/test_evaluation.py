import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from logs import events_of

import nextlesson as nl
from nextlesson.evaluation.metrics import list_metrics, mean_of
from nextlesson.evaluation.splits import PROTOCOLS
from nextlesson.evaluation.test_set import make_test_set
from nextlesson.models.registry import MODELS

YARDSTICK = Path(__file__).parents[2] / "shared" / "bench" / "yardstick.py"


def test_metrics_against_values_worked_out_on_paper():
    lists, answers = (
        np.array([[5, 7, 9], [1, 2, -1], [-1, -1, -1]]),
        np.array([[7, 9, 4, 3], [1, -1, -1, -1], [2, -1, -1, -1]]),
    )
    found = list_metrics(lists, answers, k=3)
    assert found["ndcg"] == pytest.approx([(0.63093 + 0.5) / (1 + 0.63093 + 0.5), 1, 0], abs=1e-5)
    assert found["precision"] == pytest.approx([2 / 3, 1 / 3, 0])
    assert found["recall"] == pytest.approx([1 / 2, 1, 0])
    assert found["f1"] == pytest.approx([4 / 7, 1 / 2, 0])
    assert found["hit"].tolist() == [1, 1, 0]
    assert found["mrr"] == pytest.approx([1 / 2, 1, 0])


def test_accuracy_over_sampled_items():
    among, lists = np.tile(np.arange(81), (2, 1)), np.array([range(10), range(1, 11)])
    assert list_metrics(lists, np.zeros((2, 1), int), 10, among)["accuracy"] == pytest.approx([72 / 81, 70 / 81])


def test_asking_the_same_learners_again_does_not_narrow_an_interval():
    values, learners = np.array([0.0, 1.0] * 50), np.arange(100)
    once = mean_of(values, learners)
    assert once.high - once.value == pytest.approx(1.9842 * values.std(ddof=1) / 10, rel=1e-4)
    assert mean_of(np.tile(values, 5), np.tile(learners, 5)).high == pytest.approx(once.high)


def test_a_learner_with_no_list_counts_as_a_miss():
    # Only `a` and `b` are left to train on. Ana has both, so she gets no list; Bo's answer heads his.
    result = nl.evaluate(nl.read(events_of({"ana": "a b c", "bo": "a b"})), "popular").to_dict()
    assert (result["protocol"], result["learners"], result["unknown_answers"]) == ("last", 2, 1)
    assert (result["results"][0]["ndcg@10"], result["results"][0]["empty_lists"]) == (0.5, 1)


@pytest.fixture(scope="module")
def everything(groups):
    return nl.evaluate(groups, "all")


def test_changing_only_held_out_events_changes_no_model(groups, everything):
    cut = len(groups.events) * 9 // 10
    late = groups.events[cut:].with_columns(
        pl.col("item").reverse(), pl.col("time") + 10**6, rating=pl.lit(9, pl.Float32)
    )
    other = nl.evaluate(replace(groups, events=pl.concat([groups.events[:cut], late])), "all")
    assert not np.array_equal(other.test_set.answers, everything.test_set.answers)
    for one, two in zip(everything.results, other.results, strict=True):
        np.testing.assert_equal(one.scorer.arrays, two.scorer.arrays, err_msg=one.model)


def test_one_exclusion_rule_for_every_model(everything):
    histories = everything.test_set.batch.queries.histories
    rows, at = histories.flat()
    assert [result.model for result in everything.results] == list(MODELS)
    for result in everything.results:
        assert not (result.items[rows] == histories.events.items[at, None]).any(), result.model
    assert "never offered" in everything.to_dict()["exclusion"]


def test_evaluation_gives_the_lists_that_serving_would(groups):
    evaluation = nl.evaluate(groups, "svd", protocol="future")
    served = nl.train(evaluation.test_set.training, "svd").recommend_all(
        learners=evaluation.test_set.learner_table["learner"]
    )
    assert (
        served["item"].to_list()
        == evaluation.test_set.log.catalogue.ids.gather(evaluation.results[0].items.ravel()).to_list()
    )


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_answer_is_in_the_training_log_or_in_its_own_history(protocol, academy_data):
    test_set = make_test_set(academy_data, protocol, seed=0)
    rows, places = np.nonzero(test_set.answers >= 0)
    answers = test_set.learner_table[rows].select(
        "learner", item=test_set.log.catalogue.ids.gather(test_set.answers[rows, places])
    )
    assert len(answers) >= 25
    assert answers.join(test_set.training.events, on=["learner", "item"]).is_empty()
    chosen = academy_data.events_with_choices().filter("is_choice").select("learner", item="course")
    assert len(answers.join(chosen, on=["learner", "item"], how="semi")) == len(answers)
    rows, at = test_set.batch.queries.histories.flat()
    assert not (test_set.answers[rows] == test_set.batch.queries.histories.events.items[at, None]).any()


def test_the_papers_protocols_hide_what_they_say(groups):
    extra = pl.DataFrame({"item": [f"unused-{n}" for n in range(100)]})
    data = replace(groups, items=pl.concat([groups.items, extra], how="diagonal"))
    test_set, ids = make_test_set(data, "sampled", seed=0), data.encoded().catalogue.ids
    assert len(test_set.answers) == pytest.approx(0.2 * len(data.events), rel=0.05)
    for learner, among in zip(test_set.learner_table["learner"], test_set.batch.allowed_items, strict=True):
        assert len(set(ids.gather(among[1:])) - set(data.events.filter(learner=learner)["item"])) == 80
    assert [len(make_test_set(data, f"cold-{count}", seed=0).learner_table) for count in (25, 50)] == [25, 50]
    assert make_test_set(data, "prefixes", seed=0).batch.queries.histories.lengths.min() == 1


def test_verdict_slices_and_ratings(academy_data):
    evaluation = nl.evaluate(academy_data, ["deep-sequence", "trending"], protocol="prefixes", k=5)
    found = json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))
    network = found["results"][0]
    assert evaluation.verdict.startswith('The lists from deep-sequence beat "most popular".')
    assert "flatter" in found["caveat"]
    assert network["intervals"]["ndcg@5"][0] < network["ndcg@5"] < network["intervals"]["ndcg@5"][1]
    assert network["vs_popular"]["value"] == pytest.approx(network["ndcg@5"] - found["results"][2]["ndcg@5"])
    assert {(each["by"], each["name"]) for each in network["slices"]} >= {
        ("history", "1 to 4 events"),
        ("job", "analyst"),
    }
    assert network["mae"] == pytest.approx(found["rating_baselines"]["global mean"]["mae"], abs=0.2)
    assert evaluation.to_frame()["mae"].is_null().to_list() == [False, True, True]


def test_a_few_learners_give_no_verdict(academy_data):
    assert "too few to judge" in nl.evaluate(academy_data, "starters", protocol="cold-25").verdict


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"protocol": "replay"}, "needs times"),
        ({"protocol": "best"}, "Choose from"),
        ({"models": ["svd", "typo"]}, "no model named 'typo'"),
        ({"settings": {"svd": {}}}, "not among the models"),
        ({}, "nothing to ask about"),
    ],
)
def test_impossible_requests_are_explained(arguments, message):
    with pytest.raises(nl.InputError, match=message):
        nl.evaluate(nl.read(events_of({"ana": "a", "bo": "b"})), **arguments)


@pytest.mark.slow
@pytest.mark.skipif(not YARDSTICK.exists(), reason="needs the yardstick and the public data")
@pytest.mark.parametrize(
    ("name", "protocol"), [("auto", "replay"), ("knn", "last"), ("hybrid", "future"), ("starters", "cold")]
)
def test_it_agrees_with_the_yardstick(name, protocol, tmp_path):
    def yardstick(*arguments):
        return subprocess.run([sys.executable, "-B", YARDSTICK, *arguments], check=True, capture_output=True).stdout

    source = YARDSTICK.parents[1] / "data" / "mars-en"
    yardstick("split", source, protocol, tmp_path)
    sides = {"learners": tmp_path / "learners.csv"} | ({"items": tmp_path / "items.csv"} if name != "auto" else {})
    model = nl.train(nl.read(tmp_path / "train.csv", **sides), name)
    model = model.with_events(tmp_path / "recent.csv") if protocol == "replay" else model
    model.recommend_all(learners=pl.read_csv(tmp_path / "ask.csv")["learner"]).write_csv(tmp_path / "recs.csv")
    theirs = json.loads(yardstick("score", tmp_path, tmp_path / "recs.csv"))

    ours = nl.evaluate(nl.read(source / "events.csv.gz", **sides), name, protocol=protocol).to_dict()
    assert ours["learners"] == theirs["learners"]
    for metric in ("ndcg@10", "hit@10"):
        assert ours["results"][0][metric] == pytest.approx(theirs[metric], abs=1e-4)


@pytest.fixture
def log_file(groups, tmp_path):
    groups.events.write_csv(tmp_path / "events.csv")
    return "events.csv"


def test_the_command_prints_json_or_a_table(command, log_file):
    found = json.loads(command("evaluate", log_file, "--models", "svd", "-k", 5, "--json").stdout)
    assert (found["protocol"], [result["model"] for result in found["results"]]) == ("replay", ["svd", "popular"])
    assert f"{found['results'][0]['ndcg@5']:.3f}" in command("evaluate", log_file, "--models", "svd", "-k", 5).stdout


@pytest.mark.parametrize("protocol", ["replay", "cold"])
def test_tune_writes_a_config_that_train_accepts(command, log_file, groups, tmp_path, protocol):
    assert "21 trials" in command("tune", log_file, "--model", "svd", "--protocol", protocol, "-o", "svd.json").stderr
    command("train", log_file, "--config", "svd.json", "-o", "model")
    expected = nl.train(
        nl.read(groups.events), "svd", settings=json.loads((tmp_path / "svd.json").read_text())["settings"]
    )
    assert nl.load(tmp_path / "model").recommend("u0") == expected.recommend("u0")


def test_tuning_never_sees_what_evaluation_hides(groups):
    from nextlesson.evaluation.tuning import tune

    cut = len(groups.events) * 9 // 10
    other = pl.concat([groups.events[:cut], groups.events[cut:].with_columns(pl.col("item").reverse())])
    assert tune(groups, "svd", seconds=600) == tune(replace(groups, events=other), "svd", seconds=600)


def test_tune_explains_what_it_cannot_do(command, log_file):
    assert "no settings to tune" in command("tune", log_file, "--model", "auto", "-o", "out", status=2).stderr
    assert "too short" in command("tune", log_file, "--model", "din", "--seconds", 0.1, "-o", "out", status=2).stderr


def test_hidden_items_are_not_offered_in_evaluation_either(groups):
    data = replace(groups, items=groups.items.with_columns(hidden=pl.col("item").str.starts_with("law").cast(str)))
    evaluation = nl.evaluate(data, ["popular", "knn"])
    assert (
        not evaluation.test_set.log.catalogue.ids.gather(evaluation.primary.items.clip(min=0).ravel())
        .str.starts_with("law")
        .any()
    )
    assert evaluation.verdict.startswith("The lists from knn")
