"""The deep sequence-aware paper, against values worked out on paper."""

import numpy as np
import polars as pl
import pytest
import torch
from logs import chains, events_of, items

import nextlesson as nl
from nextlesson.data.log import Queries
from nextlesson.models.base import Run
from nextlesson.models.neural import training
from nextlesson.models.neural.attribute_inputs import AttributeInputs
from nextlesson.models.neural.backend import NUMPY
from nextlesson.models.neural.deep_sequence import DeepSequence, DeepSequenceSettings, paper_bags
from nextlesson.models.registry import scorer_type, settings_of

# The items a, b and c, and the default embedding.
TABLE = np.array([[12, 0], [0, 24], [6, 6], [5, 7]], np.float32)


def pooled(histories):
    log = nl.read(events_of(histories), items=pl.DataFrame({"item": ["a", "b", "c"]})).encoded()
    return paper_bags(log.histories, 3).pooled(TABLE)


def test_equations_5_to_7():
    # Average: (a + b + c) / 3. Ordered: (a / 4 + b / 3 + c / 2) / 3 = ((3, 0) + (0, 8) + (3, 3)) / 3.
    assert pooled({"ana": "a b c"})[0] == pytest.approx([6, 10, 2, 11 / 3])


def test_order_changes_only_the_second_average():
    # (a / 3 + b / 2) / 2 = (2, 6), and (b / 3 + a / 2) / 2 = (3, 4).
    assert pooled({"ana": "a b", "bo": "b a"}) == pytest.approx(np.array([[6, 12, 2, 6], [6, 12, 3, 4]]))


def test_longer_histories_in_the_batch_and_repeats_change_nothing():
    assert pooled({"ana": "c c", "bo": "a b c"})[0] == pytest.approx([6, 6, 3, 3])


def test_every_prefix_is_an_example_and_the_empty_one_takes_the_default_embedding():
    log = nl.read(events_of({"ana": "a b a c"})).encoded()
    assert log.steps.items.tolist() == [0, 1, 2]
    expected = np.array([[5, 7, 5, 7], [12, 0, 6, 0], [6, 12, 2, 6]])
    assert paper_bags(log.prefixes().histories, 3).pooled(TABLE) == pytest.approx(expected)


def test_published_attributes_are_averaged_one_hot_or_numbers():
    learners = pl.DataFrame(
        {
            "learner": [f"u{number}" for number in range(15)],
            "jobs": ["x|y", "x", "y", "y|x", None] * 3,
            "site": ["north", "north", "south", "south", None] * 3,
            "years": [1.5, 1.5, 3.5, 3.5, None] * 3,
        }
    )
    log = nl.read(events_of({"u0": "a"}), learners=learners, use_attributes=["years"]).encoded()
    inputs = AttributeInputs(log.schema)
    # Rows: x, y, north, south, and "missing" for jobs and for site.
    table = np.array([[2], [10], [0], [0], [-1], [0]], np.float32)
    assert inputs.bags(log.learners.attributes).pooled(table)[:5, 0].tolist() == [6, 2, 10, 6, -1]
    # North, south, site missing, standardised years, years missing.
    assert inputs.plain(log.learners.attributes)[[0, 2, 4]].tolist() == [
        [1, 0, 0, -1, 0],
        [0, 1, 0, 1, 0],
        [0, 0, 1, 0, 1],
    ]


@pytest.fixture(scope="module")
def network(academy_data):
    log = academy_data.encoded()
    return DeepSequence.fit(log, DeepSequenceSettings(), Run()), log


def test_layers_are_64_32_16_and_the_output_is_a_softmax_over_the_items(network):
    scorer, log = network
    assert [len(scorer.arrays[name]) for name in ("layer0", "layer1", "layer2", "output")] == [64, 32, 16, 56]
    assert scorer.score(log.learners).sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_training_stops_three_epochs_after_the_best(network):
    validation = network[0].arrays["losses"][:, 1]
    assert len(validation) - 1 - validation.argmin() == 3


def test_numpy_and_torch_agree(network):
    scorer, log = network
    weights = {name: torch.tensor(array) for name, array in scorer.arrays.items()}
    trained = scorer.logits(training.TorchBackend(None), weights, log.learners).numpy()
    assert trained == pytest.approx(scorer.logits(NUMPY, scorer.arrays, log.learners), abs=1e-4)


def test_gradients_match_pytorchs_own_operations():
    log = nl.read(events_of({"ana": "a b c", "bo": "c a"})).encoded()
    histories, answers = log.prefixes().histories, log.steps.items
    bags, backend = paper_bags(histories, 3), training.TorchBackend(None)
    table, output = torch.tensor(TABLE / 10, requires_grad=True), torch.arange(12.0).reshape(4, 3).sin()
    ours = backend.next_item_loss(backend.pool(table, bags) @ output, histories, answers)

    dense = torch.tensor(bags.pooled(np.eye(4, dtype=np.float32))).reshape(5, 2, 4)
    logits = ((dense @ table).reshape(5, 4) @ output).masked_fill(dense[:, 0, :3] > 0, -torch.inf)
    theirs = torch.nn.functional.cross_entropy(logits, torch.tensor(answers).long())
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-5)
    torch.testing.assert_close(torch.autograd.grad(ours, table), torch.autograd.grad(theirs, table))


@pytest.mark.parametrize("name", ["deep-sequence", "auto"])
@pytest.mark.parametrize("bfloat16", [False, True])
def test_order_decides_what_comes_next(name, bfloat16, monkeypatch):
    monkeypatch.setattr(training, "USES_BFLOAT16", bfloat16)
    data, row = chains()
    model = nl.train(data, name)
    forwards = [model.recommend(history=row[at : at + 3])[0].item == row[at + 3] for at in range(1, 26)]
    backwards = [model.recommend(history=row[at : at + 3][::-1])[0].item == row[at - 1] for at in range(1, 26)]
    assert np.mean(forwards + backwards) >= 0.85


@pytest.mark.parametrize("name", ["deep-sequence", "auto", "starters"])
def test_a_newcomers_job_shapes_the_first_list(name, academy_data):
    model = nl.train(academy_data, name)
    for job, first in (("Designer", "design-1"), ("salesperson", "sales-1")):
        found = model.recommend(attributes={"job": job}, k=2)
        assert first in items(found)
        assert found[0].why in (nl.Reason("like_you"), nl.Reason("group", None, "job", job.lower()))


@pytest.mark.parametrize(("name", "history_width"), [("deep-sequence", 64), ("youtube", 32)])
@pytest.mark.parametrize("attributes", ["protected", "as-published"])
def test_only_the_published_form_feeds_attributes_to_the_first_layer_and_to_ratings(name, history_width, attributes):
    jobs = {f"u{number}": ("sales", "legal")[number % 2] for number in range(40)}
    events = events_of({learner: f"welcome {job}-1 {job}-2" for learner, job in jobs.items()})
    rated = events.with_columns(rating=pl.col("learner").replace_strict(jobs).replace_strict({"sales": 5, "legal": 1}))
    log = nl.read(rated, learners=pl.DataFrame({"learner": list(jobs), "job": list(jobs.values())})).encoded()
    scorer = scorer_type(name).fit(log, settings_of(name, {"attributes": attributes}), Run())

    is_published = attributes == "as-published"
    assert scorer.arrays["layer0"].shape[1] == history_width + 3 * is_published  # two jobs, and "missing"
    assert ("common_pairs" in scorer.arrays) != is_published
    no_history = log.prefixes().histories[np.zeros(2, np.int64)]
    newcomers = Queries(no_history, log.schema.encode([{"job": "sales"}, {"job": "legal"}]))
    sales, legal = scorer.rate(newcomers, np.full(2, log.catalogue.numbers["welcome"]))
    assert sales > legal + 1 if is_published else sales == pytest.approx(legal)


def test_the_published_form_blanks_all_of_an_attributes_values_together():
    learners = pl.DataFrame({"learner": [f"u{number}" for number in range(200)], "jobs": "x|y"})
    log = nl.read(events_of(dict.fromkeys(learners["learner"], "a")), learners=learners).encoded()
    scorer = DeepSequence.fit(log, DeepSequenceSettings(attributes="as-published", most_epochs=1), Run())
    is_blank = scorer.examples(log, np.arange(200), np.random.default_rng(0)).attributes.tokens < 0
    assert 10 < is_blank.all(axis=1).sum() == is_blank.any(axis=1).sum() < 30


def test_divergence_is_an_error_and_not_a_model(groups):
    with pytest.raises(nl.TrainingError, match="not finite"):
        nl.train(groups, "deep-sequence", settings={"learning_rate": 1e30})
