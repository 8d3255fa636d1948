"""Training `auto`. The ranker learns from choices that were hidden from the network and the signals."""

from collections.abc import Collection, Iterable
from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextlesson.data.arrays import Arrays, Floats, Ints, nested, unnested
from nextlesson.data.log import Log
from nextlesson.models.contract import Run, Settings
from nextlesson.models.schooling import Schooling, Start
from nextlesson.models.signal import Signal
from nextlesson.models.wide_sequence import WideSettings
from nextlesson.ranking.auto import ranker
from nextlesson.ranking.auto.evidence import MIX, SIGNALS, Evidence, Sources
from nextlesson.ranking.candidates import NONE, best_eligible
from nextlesson.ranking.holdout import Questions, holdouts
from nextlesson.ranking.path import in_batches
from nextlesson.ranking.quality import FEWEST_QUESTIONS, Quality, hits, ndcg, popular_ndcg_of

SHORTLIST = 50
TRUSTS = (1.0, 0.5, 0.0)  # how much of the ranker's correction to apply


def learn(log: Log, run: Run, settings: WideSettings, without: Collection[str]) -> Arrays:
    random, signal_names = run.random(), [name for name in SIGNALS if name not in without]
    hidden = holdouts(log, random)
    schooling = Schooling(log, settings, run)
    content = {name: SIGNALS[name].fit(log, Settings(), run) for name in signal_names if name == "content"}

    def signals_of(known: Log) -> dict[str, Signal]:
        return {name: content.get(name) or SIGNALS[name].fit(known, Settings(), run) for name in signal_names}

    # The network is trained once: each holdout is handed to it as soon as it has been asked about.
    described, popular_ndcgs, marks = [], [], [0, *np.linspace(0.5, 0.8, len(hidden) + 1)]
    for number, holdout in enumerate(hidden):
        ends = np.min([each.ends for each in hidden[number:]], axis=0)
        network, known = schooling.extend(ends, run.part(marks[number], marks[number + 1])), log.until(holdout.ends)
        described += _describe(Sources(network, signals_of(known)), known, holdout.questions)
        popular_ndcgs.append(popular_ndcg_of(known, holdout.questions))
        del network, known
    arrays = nested("network", schooling.extend(log.histories.ends, run.part(marks[-2], marks[-1])).arrays)
    for name, signal in signals_of(log).items():
        arrays |= nested(name, signal.arrays)

    def of_all(parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """The questions are few, so every member of a team gets them all, and trains the same ranker."""
        return log.team.joined(np.concatenate(list(parts)))

    candidates, features, context = map(of_all, zip(*described, strict=True))
    del described
    asked, folds = [each.questions for each in hidden], random.integers(ranker.MEMBERS, size=len(log.histories))
    answers, weights = of_all(each.answers for each in asked), of_all(each.weights for each in asked)
    has_history, popular = of_all(each.queries.histories.lengths > 0 for each in asked), of_all(popular_ndcgs)
    examples = ranker.Examples(
        features,
        context,
        is_padding=candidates == NONE,
        is_answer=hits(candidates, answers),
        weights=weights * has_history,  # a newcomer's list is not the ranker's
        folds=of_all(folds[each.learners] for each in asked),
    )
    added = np.zeros(candidates.shape, np.float32)
    is_enough = np.count_nonzero(examples.weights * examples.is_answer.any(axis=1)) >= FEWEST_QUESTIONS
    if is_enough and "ranker" not in without:
        weighed = ranker.learn(examples, run.part(0.8, 1))
        arrays |= nested("ranker", weighed)
        parts = in_batches(lambda rows: ranker.unseen_corrections(weighed, examples, rows), len(added), SHORTLIST)
        added = np.concatenate(list(parts)) * has_history[:, None]

    ndcgs = {trust: _ndcg(examples, trust * added, answers) for trust in (TRUSTS if added.any() else (0.0,))}
    qualities = {trust: Quality.of(each, popular, weights) for trust, each in ndcgs.items()}
    # One member tests worse than their average will, so a near tie goes to the ranker.
    trust = max(qualities, key=lambda each: qualities[each].ndcg * (1 + 0.04 * each))
    quality = np.array(astuple(qualities[trust])[:4])
    judged = {
        "trust": np.array([trust]),
        "quality": quality,
        "judged_events": log.team.sum([log.histories.lengths.sum()]),
    }
    return arrays | judged | {"popularity": log.popularity}


def go_on(log: Log, run: Run, settings: WideSettings, earlier: Arrays, start: Start) -> Arrays:
    """The network learns what is new, and the signals are counted afresh. The ranker and its verdict are kept."""
    arrays = {name: array for name, array in earlier.items() if name.partition("/")[0] not in ("network", *SIGNALS)}
    arrays |= nested("network", Schooling(log, settings, run, start).extend(log.histories.ends, run).arrays)
    for name in (name for name in SIGNALS if unnested(name, earlier)):
        arrays |= nested(name, SIGNALS[name].learn(log, Settings(), run))
    return arrays | {"popularity": log.popularity}


def _ndcg(examples: ranker.Examples, added: Floats, answers: Ints) -> Floats:
    scores = np.where(examples.is_padding, -np.inf, examples.features[:, :, MIX] + added)
    is_hit = np.take_along_axis(examples.is_answer, np.argsort(-scores, axis=1, kind="stable"), axis=1)
    return ndcg(is_hit, (answers != NONE).sum(axis=1))


def _describe(sources: Sources, known: Log, questions: Questions) -> list[tuple[Ints, Floats, Floats]]:
    popularity = known.popularity

    def describe_batch(rows: slice) -> tuple[Ints, Floats, Floats]:
        queries = questions.queries[rows]
        evidence = Evidence(sources, queries)
        candidates = best_eligible(evidence.mix, popularity, queries, min(SHORTLIST, known.item_count))[0]
        return candidates, *evidence.describe(candidates)

    return list(in_batches(describe_batch, len(questions.queries), known.item_count))
