"""Asking the network and the signals about hidden choices. Their answers train the ranker, and give the verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextlesson.data.arrays import Arrays, Floats, Ints, nested
from nextlesson.data.log import Log
from nextlesson.data.validation_split import Questions
from nextlesson.models.auto import ranker
from nextlesson.models.auto.candidates import MIX, SHORTLIST, Evidence, Sources
from nextlesson.models.base import Run
from nextlesson.models.top_k import NONE, best_eligible
from nextlesson.pipeline.rank import in_batches
from nextlesson.training.validation import FEWEST_QUESTIONS, Quality, hits, ndcg, popular_ndcg_of

TRUSTS = (1.0, 0.5, 0.0)  # how much of the ranker's correction to apply


@dataclass(frozen=True)
class Hearing:
    questions: Questions
    batches: list[tuple[Ints, Floats, Floats]]  # candidates, their features, and the context
    popular_ndcgs: Floats


def hear(sources: Sources, known: Log, questions: Questions) -> Hearing:
    popularity = known.popularity

    def describe(rows: slice) -> tuple[Ints, Floats, Floats]:
        queries = questions.queries[rows]
        evidence = Evidence(sources, queries)
        candidates = best_eligible(evidence.mix, popularity, queries, min(sources.width, known.item_count))[0]
        shortlist = evidence.weigh(candidates).shortlist()
        return shortlist.items, *evidence.describe(shortlist)

    batches = list(in_batches(describe, len(questions.queries), known.item_count))
    return Hearing(questions, batches, popular_ndcg_of(known, questions))


def judge(log: Log, hearings: Sequence[Hearing], run: Run, *, has_ranker: bool) -> Arrays:
    """Empties the hearings' batches, so that the features are held once."""

    def of_all(parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """The questions are few, so every member of a team gets them all, and trains the same ranker."""
        return log.team.joined(np.concatenate(list(parts)))

    candidates, features, context = map(of_all, zip(*(part for each in hearings for part in each.batches), strict=True))
    for hearing in hearings:
        hearing.batches.clear()
    asked = [each.questions for each in hearings]
    folds = run.random().spawn(1)[0].integers(ranker.MEMBERS, size=len(log.histories))  # apart from who was asked
    answers, weights = of_all(each.answers for each in asked), of_all(each.weights for each in asked)
    has_history = of_all(each.queries.histories.lengths > 0 for each in asked)
    examples = ranker.Examples(
        features,
        context,
        is_padding=candidates == NONE,
        is_answer=hits(candidates, answers),
        weights=weights * has_history,  # a newcomer's list is not the ranker's
        folds=of_all(folds[each.learners] for each in asked),
    )
    weighed: Arrays = {}
    added = np.zeros(candidates.shape, np.float32)
    if has_ranker and np.count_nonzero(examples.weights * examples.is_answer.any(axis=1)) >= FEWEST_QUESTIONS:
        weighed = ranker.learn(examples, run)
        parts = in_batches(lambda rows: ranker.unseen_corrections(weighed, examples, rows), len(added), SHORTLIST)
        added = np.concatenate(list(parts)) * has_history[:, None]

    popular = of_all(each.popular_ndcgs for each in hearings)
    ndcgs = {trust: _ndcg(examples, trust * added, answers) for trust in (TRUSTS if added.any() else (0.0,))}
    qualities = {trust: Quality.of(each, popular, weights) for trust, each in ndcgs.items()}
    # One member tests worse than their average will, so a near tie goes to the ranker.
    trust = max(qualities, key=lambda each: qualities[each].ndcg * (1 + 0.04 * each))
    return nested("ranker", weighed) | {
        "trust": np.array([trust]),
        "quality": np.array(astuple(qualities[trust])[:4]),
        "judged_events": log.team.sum([log.histories.lengths.sum()]),
    }


def _ndcg(examples: ranker.Examples, added: Floats, answers: Ints) -> Floats:
    scores = np.where(examples.is_padding, -np.inf, examples.features[:, :, MIX] + added)
    is_hit = np.take_along_axis(examples.is_answer, np.argsort(-scores, axis=1, kind="stable"), axis=1)
    return ndcg(is_hit, (answers != NONE).sum(axis=1))
