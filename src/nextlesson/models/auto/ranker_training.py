"""Asking the network and the signals about hidden choices. Their answers train the ranker, and give the verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextlesson.data.arrays import Arrays, Floats, Ints, nested
from nextlesson.data.log import Log
from nextlesson.data.validation_split import ValidationQueries
from nextlesson.models.auto import ranker
from nextlesson.models.auto.candidates import BLEND, SHORTLIST, CandidateGenerator, Retrievers
from nextlesson.models.base import Run
from nextlesson.models.top_k import NONE, best_eligible
from nextlesson.pipeline.rank import in_batches
from nextlesson.training.validation import MIN_QUERIES, Quality, hits, ndcg, popular_ndcg_of

RANKER_WEIGHTS = (1.0, 0.5, 0.0)  # how much of the ranker's correction to apply


@dataclass(frozen=True)
class RankerExamples:
    questions: ValidationQueries
    batches: list[tuple[Ints, Floats, Floats]]  # candidates, their features, and the context
    popular_ndcgs: Floats


def ranker_examples(sources: Retrievers, known: Log, questions: ValidationQueries) -> RankerExamples:
    popularity = known.popularity

    def describe(rows: slice) -> tuple[Ints, Floats, Floats]:
        queries = questions.queries[rows]
        generator = CandidateGenerator(sources, queries)
        candidates = best_eligible(generator.blend, popularity, queries, min(sources.width, known.item_count))[0]
        shortlist = generator.score_candidates(candidates).shortlist()
        return shortlist.items, *generator.describe(shortlist)

    batches = list(in_batches(describe, len(questions.queries), known.item_count))
    return RankerExamples(questions, batches, popular_ndcg_of(known, questions))


def fit_ranker(log: Log, parts_examples: Sequence[RankerExamples], run: Run, *, has_ranker: bool) -> Arrays:
    """Empties the hearings' batches, so that the features are held once."""

    def of_all(parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """The questions are few, so every member of a team gets them all, and trains the same ranker."""
        return log.process_group.all_gather(np.concatenate(list(parts)))

    candidates, features, context = map(
        of_all, zip(*(part for each in parts_examples for part in each.batches), strict=True)
    )
    for examples_of in parts_examples:
        examples_of.batches.clear()
    asked = [each.questions for each in parts_examples]
    folds = run.random().spawn(1)[0].integers(ranker.ENSEMBLE_SIZE, size=len(log.histories))  # apart from who was asked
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
    scored: Arrays = {}
    added = np.zeros(candidates.shape, np.float32)
    if has_ranker and np.count_nonzero(examples.weights * examples.is_answer.any(axis=1)) >= MIN_QUERIES:
        scored = ranker.learn(examples, run)
        parts = in_batches(lambda rows: ranker.unseen_corrections(scored, examples, rows), len(added), SHORTLIST)
        added = np.concatenate(list(parts)) * has_history[:, None]

    popular = of_all(each.popular_ndcgs for each in parts_examples)
    ndcgs = {trust: _ndcg(examples, trust * added, answers) for trust in (RANKER_WEIGHTS if added.any() else (0.0,))}
    qualities = {trust: Quality.of(each, popular, weights) for trust, each in ndcgs.items()}
    # One member tests worse than their average will, so a near tie goes to the ranker.
    trust = max(qualities, key=lambda each: qualities[each].ndcg * (1 + 0.04 * each))
    return nested("ranker", scored) | {
        "trust": np.array([trust]),
        "quality": np.array(astuple(qualities[trust])[:4]),
        "judged_events": log.process_group.sum([log.histories.lengths.sum()]),
    }


def _ndcg(examples: ranker.Examples, added: Floats, answers: Ints) -> Floats:
    scores = np.where(examples.is_padding, -np.inf, examples.features[:, :, BLEND] + added)
    is_hit = np.take_along_axis(examples.is_answer, np.argsort(-scores, axis=1, kind="stable"), axis=1)
    return ndcg(is_hit, (answers != NONE).sum(axis=1))
