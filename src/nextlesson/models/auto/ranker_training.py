"""The ranker's training set, from candidates for held-out queries; and the weight of the ranker's correction."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextlesson.batches import in_batches
from nextlesson.data.arrays import NONE, Arrays, Floats, Ints, nested
from nextlesson.data.log import Log, Queries
from nextlesson.data.quality import MIN_QUERIES, hits, ndcg
from nextlesson.data.validation_split import ValidationQueries
from nextlesson.models.auto import ranker
from nextlesson.models.auto.candidates import BLEND, SHORTLIST, CandidateGenerator, Retrievers
from nextlesson.models.base import Run
from nextlesson.models.top_k import exclude_taken, top_k

TRUST_LEVELS = (1.0, 0.5, 0.0)  # how much of the ranker's correction to apply
FeatureBatch = tuple[Ints, Floats, Floats]  # candidates, their features, and the queries' context


def candidate_features(retrievers: Retrievers, queries: Queries) -> list[FeatureBatch]:
    def features_of(rows: slice) -> FeatureBatch:
        generator = CandidateGenerator(retrievers, batch := queries[rows])
        exclude_taken(generator.blend, batch.histories)
        shortlist = generator.score_candidates(top_k(generator.blend, retrievers.width)).shortlist()
        return shortlist.items, *generator.features(shortlist)

    return list(in_batches(features_of, len(queries), retrievers.network.item_count))


def fit_ranker(
    log: Log, validation: Sequence[ValidationQueries], batches: list[FeatureBatch], folds: Ints, run: Run
) -> Arrays:
    """`folds` is by learner. Empties `batches`, so that the features are held once."""

    def gathered(parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """The queries are few, so every process gets them all, and trains the same ranker."""
        return log.process_group.all_gather(np.concatenate(list(parts)))

    candidates, features, context = map(gathered, zip(*batches, strict=True))
    batches.clear()
    answers, weights = gathered(each.answers for each in validation), gathered(each.weights for each in validation)
    has_history = gathered(each.queries.histories.lengths > 0 for each in validation)
    examples = ranker.Examples(
        features,
        context,
        is_padding=candidates == NONE,
        is_answer=hits(candidates, answers),
        weights=weights * has_history,  # the ranker does not order a newcomer's list
        folds=gathered(folds[each.learners] for each in validation),
    )
    if np.count_nonzero(examples.weights * examples.is_answer.any(axis=1)) < MIN_QUERIES:
        return {}
    arrays = ranker.learn(examples, run)
    parts = in_batches(lambda rows: ranker.out_of_fold_corrections(arrays, examples, rows), len(answers), SHORTLIST)
    corrections = np.concatenate(list(parts)) * has_history[:, None]
    # One member tests worse than the ensemble will, so a near tie goes to the ranker.
    ndcgs = {each: _ndcg(examples, each * corrections, answers) @ weights for each in TRUST_LEVELS}
    trust = max(TRUST_LEVELS, key=lambda each: ndcgs[each] * (1 + 0.04 * each))
    return nested("ranker", arrays) | {"trust": np.array([trust])}


def _ndcg(examples: ranker.Examples, corrections: Floats, answers: Ints) -> Floats:
    scores = np.where(examples.is_padding, -np.inf, examples.features[:, :, BLEND] + corrections)
    is_hit = np.take_along_axis(examples.is_answer, np.argsort(-scores, axis=1, kind="stable"), axis=1)
    return ndcg(is_hit, (answers != NONE).sum(axis=1))
