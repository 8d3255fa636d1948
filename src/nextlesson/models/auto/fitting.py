"""Training `auto`. The ranker learns from events that were held out from the network and the signals."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import astuple

import numpy as np

from nextlesson.data.arrays import Arrays, nested, unnested
from nextlesson.data.log import Log
from nextlesson.data.validation_split import ValidationSplit, validation_splits
from nextlesson.models.auto import ranker
from nextlesson.models.auto.candidates import SIGNALS, Retrievers
from nextlesson.models.auto.ranker_training import FeatureBatch, candidate_features, fit_ranker
from nextlesson.models.base import AnyScorer, Checkpoint, Run, Settings
from nextlesson.models.neural.devices import half_of_the_cores
from nextlesson.models.neural.wide_network import WideSettings
from nextlesson.models.neural.wide_sequence import WideSequence
from nextlesson.models.neural.wide_trainer import WarmStart, WideTrainer


def _learn_signals(log: Log, names: Collection[str], run: Run) -> Arrays:
    learnt = (nested(name, SIGNALS[name].learn(log, Settings(), run)) for name in names)
    return {name: array for arrays in learnt for name, array in arrays.items()}


def learn(
    log: Log, run: Run, settings: WideSettings, without: Collection[str], is_narrowed: bool,
    scorer_of: Callable[[Arrays], AnyScorer],
) -> Arrays:  # fmt: skip
    """The network is trained once. While it trains on a validation split, a second thread scores that split with the
    checkpoint from before it, to build the ranker's training set.
    """
    splits, quiet = validation_splits(log, run.random()), Run(run.seed)  # only the caller's thread reports progress
    ends = [np.min([each.ends for each in splits[number:]], axis=0) for number in range(len(splits))]
    ends.append(log.histories.ends)
    folds = run.random().spawn(1)[0].integers(ranker.ENSEMBLE_SIZE, size=len(log.histories))
    done, batches = np.linspace(0.6, 1, len(ends)), list[FeatureBatch]()

    def first_stage(known: Log, network: Arrays) -> Arrays:
        signals = _learn_signals(known, [name for name in SIGNALS if name not in ("content", *without)], quiet)
        fixed = {"popularity": known.popularity, "is_narrowed": np.array([is_narrowed]), "trust": np.zeros(1)}
        return content.result() | signals | nested("network", network) | fixed

    def score_split(split: ValidationSplit, network: Arrays) -> Arrays:
        arrays = first_stage(log.until(split.ends), network)
        if "ranker" not in without:
            retrievers = Retrievers.of(arrays, settings, log.schema, run.device)
            batches.extend(candidate_features(retrievers, split.validation.queries))
        return arrays

    def second_stage() -> Arrays:
        first_stages = [each.result() for each in scored]
        arrays = fit_ranker(log, [each.validation for each in splits], batches, folds, quiet) if batches else {}

        def out_of_fold(split: ValidationSplit, first: Arrays) -> Iterator[Checkpoint]:
            for fold in range(ranker.ENSEMBLE_SIZE):
                scorer = scorer_of(first | arrays | nested("ranker", ranker.member(unnested("ranker", arrays), fold)))
                rows = np.flatnonzero(folds[split.validation.learners] == fold)
                yield Checkpoint(scorer, first["popularity"], split.validation[rows])

        quality = run.validate([each for pair in zip(splits, first_stages, strict=True) for each in out_of_fold(*pair)])
        events = log.process_group.sum([log.histories.lengths.sum()])
        return arrays | {"quality": np.array(astuple(quality)[:4]), "judged_events": events}

    with log.process_group.side_executor() as side:
        # The same for every split, and done while PyTorch loads.
        content = side.submit(_learn_signals, log, {"content"}.difference(without), quiet)
        trainer, scored = WideTrainer(WideSequence, log, settings, run, ends[0]), []
        network = trainer.train_until(ends[0], run.part(0, done[0]))
        with half_of_the_cores():
            for number, split in enumerate(splits[:-1]):
                scored.append(side.submit(score_split, split, network))
                network = trainer.train_until(ends[number + 1], run.part(*done[number : number + 2]))
            scored.append(side.submit(score_split, splits[-1], network))
            ranked = side.submit(second_stage)
            network = trainer.train_until(ends[-1], run.part(*done[-2:]))
            second = ranked.result()
    scored.clear()
    return first_stage(log, network) | second


def warm_start(log: Log, run: Run, settings: WideSettings, earlier: Arrays, start: WarmStart) -> Arrays:
    """The network learns the new events, and the signals are counted again. The ranker and the quality are kept."""
    arrays = {name: array for name, array in earlier.items() if name.partition("/")[0] not in ("network", *SIGNALS)}
    with log.process_group.side_executor() as side:
        signals = side.submit(_learn_signals, log, [name for name in SIGNALS if unnested(name, earlier)], run)
        trainer = WideTrainer(WideSequence, log, settings, run, start)
        with half_of_the_cores():
            arrays |= nested("network", trainer.train_until(log.histories.ends, run))
    return arrays | signals.result() | {"popularity": log.popularity}
