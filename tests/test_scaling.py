"""What makes training and answering fast at every size gives the same results as the plain way."""

import logging
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from logs import ART, LAW, accuracy, chains, events_of, items

import nextlesson as nl
from nextlesson.demo.academy import generate_academy
from nextlesson.models.base import Run, Settings
from nextlesson.models.neural.wide_network import WideSettings
from nextlesson.models.neural.wide_sequence import WideSequence
from nextlesson.models.signals import transitions


def follows_the_chain(model, row):
    return np.mean(
        [items(model.recommend(history=row[at : at + 2], k=1)) == [row[at + 2]] for at in range(len(row) - 2)]
    )


@pytest.mark.parametrize(("sampled", "device"), [(True, "cpu"), (False, "cpu:0"), (True, "cpu:0")])
def test_the_sampled_softmax_and_the_path_for_other_devices_learn_the_order(sampled, device, tmp_path):
    """To this code, any device but "cpu" is a GPU."""
    data, row = chains()
    model = nl.train(data, "wide-sequence", settings={"sampled": sampled}, device=device)
    model.save(tmp_path / "model")
    plain = nl.load(tmp_path / "model")
    assert follows_the_chain(plain, row) > 0.9
    there, here = nl.load(tmp_path / "model", device="cpu:0").recommend_all(k=1), plain.recommend_all(k=1)
    assert there["score"].to_numpy() == pytest.approx(here["score"].to_numpy(), rel=1e-3)


@pytest.mark.parametrize("sampled", [False, True])
def test_no_tensor_is_left_behind_on_the_processor(academy_data, sampled):
    """PyTorch's "meta" device refuses to be mixed with others, as CUDA does. It has no values to copy back."""
    done = []
    with pytest.raises(NotImplementedError, match="copy out of meta"):
        WideSequence.learn(
            academy_data.encoded(), WideSettings(sampled=sampled), Run(0, lambda _, share: done.append(share), "meta")
        )
    assert done[-1] > 0.9


def test_the_sampled_softmax_is_corrected_for_what_it_draws():
    random, chances = np.random.default_rng(0), 1 / np.arange(1, 201) / (1 / np.arange(1, 201)).sum()
    log = events_of({f"u{number}": [f"i{item}"] for number, item in enumerate(random.choice(200, 40_000, p=chances))})
    found = {
        each.item: each.score
        for each in nl.train(nl.read(log), "wide-sequence", settings={"sampled": True}).recommend(k=200)
    }
    assert sum(found[f"i{item}"] for item in range(100, 200)) == pytest.approx(chances[100:].sum(), rel=0.25)
    assert found["i0"] == pytest.approx(chances[0], rel=0.25)


@pytest.fixture(scope="module")
def wide():
    """A row of items that is long enough for `auto` to narrow its search by itself."""
    data, row = chains(12_000, 10_500)
    return nl.train(data), row


def test_a_large_catalogue_is_searched_without_the_network_scoring_all_of_it(wide, monkeypatch, tmp_path):
    wide[0].save(tmp_path / "model")
    model, row = nl.load(tmp_path / "model"), wide[1]
    monkeypatch.setattr(WideSequence, "score", lambda *_: pytest.fail("it scored every item"))
    assert follows_the_chain(model, row[:100]) > 0.6
    learners = [f"u{number}" for number in range(60)] + ["newcomer"]
    lists = dict(model.recommend_all(learners=learners).group_by("learner").agg("item").iter_rows())
    assert lists == {learner: items(model.recommend(learner)) for learner in learners}


def test_a_narrowed_search_keeps_lists_full_under_any_filter(wide):
    model, row = wide
    whole = model.recommend(history=row[:2], k=len(row))
    assert len(set(items(whole))) == len(whole) == len(model.recommend(k=len(row))) - 2 > 10_000
    assert [each.score for each in whole] == sorted((each.score for each in whole), reverse=True)
    assert items(model.recommend(history=row[:2], k=200)) == items(whole[:200])
    least_likely = items(whole[-7:])
    assert sorted(items(model.recommend(history=row[:2], only=least_likely))) == sorted(least_likely)


@pytest.mark.slow
def test_narrowing_a_small_catalogue_costs_no_accuracy():
    """On a log of this size, chance moves the ratio by less than 0.1%."""
    academy = generate_academy(learners=2000)
    data = nl.read(academy.events, items=academy.items, learners=academy.learners)
    assert accuracy(data, narrowed=True) > 0.995 * accuracy(data)


def test_training_leaves_pytorch_its_threads():
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        nl.train(chains(20)[0])
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


def test_a_device_that_is_not_there_is_refused_and_auto_does_without(groups):
    with pytest.raises(nl.InputError, match="cannot use the device"):
        nl.train(groups, "popular", device="cuda:99")
    assert nl.train(groups, "popular", device="auto").recommend()


def test_counting_in_blocks_changes_nothing(groups, monkeypatch):
    monkeypatch.setattr(transitions, "MAX_NEIGHBOURS", 20)
    whole = transitions.Transitions.learn(groups.encoded(), Settings(), Run())
    monkeypatch.setattr(transitions, "STEPS_PER_BLOCK", 50)
    for name, array in transitions.Transitions.learn(groups.encoded(), Settings(), Run()).items():
        np.testing.assert_array_equal(array, whole[name])
    assert np.diff(whole["offsets"]).max() == 20


def test_learners_who_are_alike_share_a_list_and_no_others_do():
    histories = {f"u{number}": [ART[number % 7], LAW[number % 3]][: 1 + number % 2] for number in range(200)}
    people = pl.DataFrame({"learner": list(histories), "site": ["north", "north", "north", "south", "south"] * 40})
    catalogue = pl.DataFrame({"item": ART[:7] + LAW[:3], "audience": ["site=north"] + [None] * 9})
    model = nl.train(nl.read(events_of(histories), items=catalogue, learners=people))
    lists = dict(model.recommend_all(k=4).group_by("learner").agg("item").iter_rows())
    assert lists == {learner: items(model.recommend(learner, k=4)) for learner in histories}


@pytest.fixture(scope="module")
def earlier():
    data, row = chains(2_000)
    return nl.train(data), data.events.select("learner", "item"), row


def test_training_goes_on_from_an_earlier_model_and_learns_a_new_item(earlier, caplog, tmp_path):
    model, events, row = earlier
    model.save(tmp_path / "model")
    later = events_of({f"new{number}": [row[0], "a-new-item", row[9]] for number in range(130)})
    steps = set()
    grown = nl.train(
        nl.read(pl.concat([events, later])),
        start_from=nl.load(tmp_path / "model"),
        progress=lambda step, _: steps.add(step),
    )
    assert (steps, caplog.text) == ({"Training the network"}, "")
    assert follows_the_chain(grown, row) > 0.9
    assert items(grown.recommend(history=[row[0], "a-new-item"], k=1)) == [row[9]]


def test_a_warm_start_learns_the_events_that_were_only_added_to_the_histories(earlier, caplog, tmp_path):
    model, events, row = earlier
    later = events_of({f"new{number}": [row[0], row[15], row[9]] for number in range(130)})
    model.with_events(later[:90]).with_events(later[90:]).save(tmp_path / "model")
    data = nl.read(pl.concat([events, later]))
    direct, updated = (nl.train(data, start_from=each).recommend_all() for each in (model, nl.load(tmp_path / "model")))
    assert (updated.equals(direct), caplog.text) == (True, "")


@pytest.mark.parametrize("change", ["lacks events", "grown by over a quarter"])
def test_it_starts_afresh_where_going_on_would_be_wrong(earlier, caplog, change):
    model, events, _ = earlier
    more = pl.concat([events, events[:3_000].with_columns(learner="other " + pl.col("learner"))])
    data = nl.read(events.filter(pl.col("learner") != "u5") if change == "lacks events" else more)
    with caplog.at_level(logging.WARNING):
        again = nl.train(data, start_from=model)
    assert change in caplog.text
    assert again.quality != model.quality


def test_a_model_that_cannot_fit_says_so_before_it_starts():
    ids = pl.int_range(1_000_000, eager=True)
    data, settings = nl.read(pl.DataFrame({"learner": ids // 2, "item": ids})), {"batch": 10**6}
    with pytest.raises(nl.InputError, match=r"needs at least [\d,.]+ GiB of memory"):
        nl.train(data, "youtube", settings=settings, progress=lambda *_: pytest.fail("it started"))


def test_one_answer_from_the_command_line_needs_no_compiler_and_is_the_same(academy_model, command, tmp_path):
    academy_model.save(tmp_path / "model")
    line = [sys.executable, "-X", "importtime", "-m", "nextlesson", "recommend", "model", "--learner", "learner-3"]
    result = subprocess.run(line, capture_output=True, text=True, cwd=tmp_path, check=True)
    assert not {"numba", "torch"} & {each.rpartition("|")[2].strip() for each in result.stderr.splitlines()}
    assert "Warning" not in result.stderr
    found = pl.read_csv(result.stdout.encode())
    assert found.select("item", "reason").rows() == [
        (each.item, each.reason) for each in academy_model.recommend("learner-3")
    ]
