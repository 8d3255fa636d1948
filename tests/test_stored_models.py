"""A model file that a release wrote opens in every later one, and gives the lists that it gave.

Run this file to store the models of a new format version. Never rewrite an earlier version's.
Those of format 1 were written by release 0.1.0.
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
IN_USE = pl.col("item").str.contains("^(data|web|compliance)")
KINDS = {name: (name, {}) for name in MODELS} | {
    "auto-narrowed": ("auto", {"narrowed": True}),
    "deep-sequence-as-published": ("deep-sequence", {"attributes": "as-published"}),
}


def answers(model):
    """The best items with no rule in the way, and what the stored rules allow."""
    no_rules = pl.DataFrame(schema={"item": str, "requires": str})
    open_to_all = pl.DataFrame(
        {"item": generate_academy(120).items.filter(IN_USE)["item"], "audience": "", "closes": ""}
    )
    best = model.with_tables(items=open_to_all, prerequisites=no_rules).recommend_all(4, learners=ASKED)
    return {
        **best.select("item", "reason", "score").to_dict(as_series=False),
        "eligible": [sorted(each.item for each in model.recommend(learner, k=100)) for learner in ASKED],
        "history": model.history(ASKED[0]),
    }


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.model")), ids=lambda path: f"{path.parent.name} {path.stem}")
def test_it_opens_and_answers_as_it_did(path):
    stored = json.loads(path.with_name("answers.json").read_text())[path.stem]
    found = answers(nl.load(path))
    if path.parent.name == "format-1" and KINDS[path.stem][0] in ("auto", "transitions"):
        # These files do not hold the counts that would show "after" to be true.
        assert not any(" after " in reason for reason in found.pop("reason"))
        del stored["reason"]
    assert found == stored | {"score": pytest.approx(stored["score"], rel=2e-3, abs=1e-5)}


def test_every_model_is_stored_in_the_current_format():
    assert {path.stem for path in STORED.glob(f"format-{FORMAT_VERSION}/*.model")} == set(KINDS)


if __name__ == "__main__":
    academy, folder = generate_academy(learners=120), STORED / f"format-{FORMAT_VERSION}"
    data = nl.read(
        academy.events.filter(IN_USE),
        items=academy.items.filter(IN_USE),
        learners=academy.learners,
        prerequisites=academy.prerequisites.filter(IN_USE),
    )
    folder.mkdir(exist_ok=True)
    index = folder / "answers.json"
    stored = json.loads(index.read_text()) if index.exists() else {}
    for name, (kind, settings) in KINDS.items():
        if name not in stored:
            (model := nl.train(data, kind, settings=settings)).save(folder / f"{name}.model")
            stored[name] = answers(model)
    index.write_text(json.dumps(stored) + "\n")
