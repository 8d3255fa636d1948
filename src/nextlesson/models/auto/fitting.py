"""Training `auto`. The ranker learns from choices that were hidden from the network and the signals."""

from collections.abc import Collection
from concurrent.futures import Future

import numpy as np

from nextlesson.data.arrays import Arrays, nested, unnested
from nextlesson.data.log import Log
from nextlesson.data.validation_split import ValidationSplit, validation_splits
from nextlesson.models.auto.candidates import SIGNALS, Retrievers
from nextlesson.models.auto.ranker_training import RankerExamples, fit_ranker, ranker_examples
from nextlesson.models.base import Run, Settings
from nextlesson.models.neural.devices import half_of_the_cores
from nextlesson.models.neural.wide_sequence import WideSequence, WideSettings
from nextlesson.models.neural.wide_trainer import WarmStart, WideTrainer
from nextlesson.models.signals.base import Signal


def learn(log: Log, run: Run, settings: WideSettings, without: Collection[str], *, is_narrowed: bool) -> Arrays:
    """The network is trained once: it goes on to each holdout while its copy is asked about it on the side."""
    hidden, quiet = (
        validation_splits(log, run.random()),
        Run(run.seed),
    )  # progress is told from the caller's thread only
    parts = [np.min([each.ends for each in hidden[number:]], axis=0) for number in range(len(hidden))]
    parts.append(log.histories.ends)
    marks = np.linspace(0.6, 1, len(parts))

    def signals_of(known: Log) -> dict[str, Signal]:
        names = (name for name in SIGNALS if name not in without)
        return {
            name: texts[name].result() if name in texts else SIGNALS[name].fit(known, Settings(), quiet)
            for name in names
        }

    def examples_of(network: WideSequence, split: ValidationSplit) -> RankerExamples:
        known = log.until(split.ends)
        return ranker_examples(Retrievers(network, signals_of(known), is_narrowed), known, split.questions)

    def train_ranker() -> Arrays:
        return fit_ranker(log, [each.result() for each in parts_examples], quiet, has_ranker="ranker" not in without)

    parts_examples: list[Future[RankerExamples]] = []
    with log.process_group.side_executor() as aside:
        # The texts are the same for every holdout, and are worked on while PyTorch loads.
        texts = {name: aside.submit(SIGNALS[name].fit, log, Settings(), quiet) for name in {"content"} - {*without}}
        trainer = WideTrainer(log, settings, run, parts[0])
        network = trainer.extend(parts[0], run.part(0, marks[0]))
        with half_of_the_cores():
            for number, split in enumerate(hidden):
                parts_examples.append(aside.submit(examples_of, network, split))
                if len(parts_examples) == len(hidden):
                    fitted = aside.submit(train_ranker)
                network = trainer.extend(parts[number + 1], run.part(marks[number], marks[number + 1]))
            arrays = fitted.result() | nested("network", network.arrays)
    for name, signal in signals_of(log).items():
        arrays |= nested(name, signal.arrays)
    return arrays | {"popularity": log.popularity}


def warm_start(log: Log, run: Run, settings: WideSettings, earlier: Arrays, start: WarmStart) -> Arrays:
    """The network learns what is new, and the signals are counted afresh. The ranker and its verdict are kept."""
    arrays = {name: array for name, array in earlier.items() if name.partition("/")[0] not in ("network", *SIGNALS)}
    with log.process_group.side_executor() as aside:
        counted = {
            name: aside.submit(SIGNALS[name].learn, log, Settings(), run) for name in SIGNALS if unnested(name, earlier)
        }
        trainer = WideTrainer(log, settings, run, start.ends, start)
        with half_of_the_cores():
            arrays |= nested("network", trainer.extend(log.histories.ends, run).arrays)
    for name, signal in counted.items():
        arrays |= nested(name, signal.result())
    return arrays | {"popularity": log.popularity}
