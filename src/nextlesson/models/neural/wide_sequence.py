"""The wide network as a model of its own."""

from nextlesson.data.arrays import Arrays
from nextlesson.data.log import Log
from nextlesson.models.base import Run
from nextlesson.models.neural.wide_network import WideNetwork, WideSettings
from nextlesson.models.neural.wide_trainer import WideTrainer


class WideSequence(WideNetwork):
    @classmethod
    def learn(cls, log: Log, settings: WideSettings, run: Run) -> Arrays:
        return WideTrainer(cls, log, settings, run, log.histories.ends).train_until(log.histories.ends, run)
