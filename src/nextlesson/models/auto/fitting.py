"""Training `auto`. The ranker learns from choices that were hidden from the network and the signals."""

from collections.abc import Collection
from concurrent.futures import Future

import numpy as np

from nextlesson.data.arrays import Arrays, nested, unnested
from nextlesson.data.log import Log
from nextlesson.data.validation_split import Holdout, holdouts
from nextlesson.models.auto.candidates import SIGNALS, Sources
from nextlesson.models.auto.ranker_training import Hearing, hear, judge
from nextlesson.models.base import Run, Settings
from nextlesson.models.neural.devices import half_of_the_cores
from nextlesson.models.neural.wide_sequence import WideSequence, WideSettings
from nextlesson.models.neural.wide_trainer import Schooling, Start
from nextlesson.models.signals.base import Signal


def learn(log: Log, run: Run, settings: WideSettings, without: Collection[str], *, is_narrowed: bool) -> Arrays:
    """The network is trained once: it goes on to each holdout while its copy is asked about it on the side."""
    hidden, quiet = holdouts(log, run.random()), Run(run.seed)  # progress is told from the caller's thread only
    parts = [np.min([each.ends for each in hidden[number:]], axis=0) for number in range(len(hidden))]
    parts.append(log.histories.ends)
    marks = np.linspace(0.6, 1, len(parts))

    def signals_of(known: Log) -> dict[str, Signal]:
        names = (name for name in SIGNALS if name not in without)
        return {
            name: texts[name].result() if name in texts else SIGNALS[name].fit(known, Settings(), quiet)
            for name in names
        }

    def hearing(network: WideSequence, holdout: Holdout) -> Hearing:
        known = log.until(holdout.ends)
        return hear(Sources(network, signals_of(known), is_narrowed), known, holdout.questions)

    def verdict() -> Arrays:
        return judge(log, [each.result() for each in hearings], quiet, has_ranker="ranker" not in without)

    hearings: list[Future[Hearing]] = []
    with log.team.sideline() as aside:
        # The texts are the same for every holdout, and are worked on while PyTorch loads.
        texts = {name: aside.submit(SIGNALS[name].fit, log, Settings(), quiet) for name in {"content"} - {*without}}
        schooling = Schooling(log, settings, run, parts[0])
        network = schooling.extend(parts[0], run.part(0, marks[0]))
        with half_of_the_cores():
            for number, holdout in enumerate(hidden):
                hearings.append(aside.submit(hearing, network, holdout))
                if len(hearings) == len(hidden):
                    judged = aside.submit(verdict)
                network = schooling.extend(parts[number + 1], run.part(marks[number], marks[number + 1]))
            arrays = judged.result() | nested("network", network.arrays)
    for name, signal in signals_of(log).items():
        arrays |= nested(name, signal.arrays)
    return arrays | {"popularity": log.popularity}


def go_on(log: Log, run: Run, settings: WideSettings, earlier: Arrays, start: Start) -> Arrays:
    """The network learns what is new, and the signals are counted afresh. The ranker and its verdict are kept."""
    arrays = {name: array for name, array in earlier.items() if name.partition("/")[0] not in ("network", *SIGNALS)}
    with log.team.sideline() as aside:
        counted = {
            name: aside.submit(SIGNALS[name].learn, log, Settings(), run) for name in SIGNALS if unnested(name, earlier)
        }
        schooling = Schooling(log, settings, run, start.ends, start)
        with half_of_the_cores():
            arrays |= nested("network", schooling.extend(log.histories.ends, run).arrays)
    for name, signal in counted.items():
        arrays |= nested(name, signal.result())
    return arrays | {"popularity": log.popularity}
