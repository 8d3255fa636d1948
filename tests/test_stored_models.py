"""A model file that a release wrote opens in every later one, and gives the lists that it gave.

Run this file to store the models of a new format version. Never rewrite an earlier version's.
"""

import json
from pathlib import Path

import polars as pl
import pytest

import nextlesson as nl
from nextlesson.demo.academy import generate_academy
from nextlesson.models.registry import MODELS
from nextlesson.persistence import FORMAT_VERSION

STORED = Path(__file__).with_name("stored")
ASKED = ["learner-1", "learner-2", "learner-20", "stranger"]
KINDS = {name: (name, {}) for name in MODELS} | {"auto-narrowed": ("auto", {"narrowed": True})}


def answers(model):
    return [[each.score for each in model.recommend(learner, k=4)] for learner in ASKED], model.history(ASKED[0])


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.model")), ids=lambda path: f"{path.parent.name} {path.stem}")
def test_it_opens_and_answers_as_it_did(path):
    scores, history, first = json.loads(path.with_name("answers.json").read_text())[path.stem]
    model = nl.load(path)
    found_scores, found_history = answers(model)
    assert (found_history, model.recommend(ASKED[0])[0].item) == (history, first)
    for found, stored in zip(found_scores, scores, strict=True):
        assert found == pytest.approx(stored, rel=2e-3, abs=1e-5)


def test_every_model_is_stored_in_the_current_format():
    assert {path.stem for path in STORED.glob(f"format-{FORMAT_VERSION}/*.model")} == set(KINDS)


if __name__ == "__main__":
    academy, folder = generate_academy(learners=120), STORED / f"format-{FORMAT_VERSION}"
    in_use = pl.col("item").str.contains("^(data|web|compliance)")
    data = nl.read(
        academy.events.filter(in_use),
        items=academy.items.filter(in_use),
        learners=academy.learners,
        prerequisites=academy.prerequisites.filter(in_use),
    )
    folder.mkdir(exist_ok=True)
    index = folder / "answers.json"
    stored = json.loads(index.read_text()) if index.exists() else {}
    for name, (kind, settings) in KINDS.items():
        if name not in stored:
            (model := nl.train(data, kind, settings=settings)).save(folder / f"{name}.model")
            stored[name] = [*answers(model), model.recommend(ASKED[0])[0].item]
    index.write_text(json.dumps(stored) + "\n")
