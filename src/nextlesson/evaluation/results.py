"""What an evaluation found, as figures and in plain words."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from nextlesson.data.arrays import UNKNOWN
from nextlesson.evaluation.metrics import Estimate, Result, mean_of
from nextlesson.evaluation.slices import Slice
from nextlesson.evaluation.splits import PROTOCOLS
from nextlesson.evaluation.test_set import TestSet
from nextlesson.files import StrPath

BASELINE = "popular"
MIN_LEARNERS = 30
EXCLUSION_RULE = (
    "As when serving, and for every model alike, items in a learner's history are never offered; nor are hidden items, "
    "or those that were not open in the period asked about."
)


@dataclass(frozen=True, repr=False)
class Evaluation:
    protocol: str
    k: int
    test_set: TestSet
    results: Sequence[Result]
    slices: Sequence[Slice]
    rating_baselines: Mapping[str, Mapping[str, Estimate]]

    def __repr__(self) -> str:
        return f"Evaluation({self.protocol!r}: {self.verdict})"

    @property
    def learners(self) -> int:
        return self.test_set.learner_table["learner"].n_unique()

    @property
    def baseline(self) -> Result:
        return next(result for result in self.results if result.model == BASELINE)

    @property
    def primary(self) -> Result:
        """The first model that was named. The best of many would look better than it is."""
        return next((result for result in self.results if result.model != BASELINE), self.baseline)

    def versus_popular(self, result: Result) -> Estimate:
        """The paired difference in NDCG."""
        return mean_of(result.by_query["ndcg"] - self.baseline.by_query["ndcg"], self.test_set.learners, lowest=-1)

    def outcome(self, result: Result) -> str:
        difference = self.versus_popular(result)
        if self.learners < MIN_LEARNERS or difference.low is None or difference.high is None:
            return "too few learners"
        return "better" if difference.low > 0 else "worse" if difference.high < 0 else "no clear difference"

    def in_slice(self, result: Result, group: Slice) -> Estimate:
        return mean_of(result.by_query["ndcg"][group.mask], self.test_set.learners[group.mask])

    @property
    def verdict(self) -> str:
        result = self.primary
        found, popular = (each.by_query["hit"].mean() for each in (result, self.baseline))
        figures = f"A list of {self.k} held something that the learner went on to take {found:.0%} of the time"
        if result is self.baseline:
            return f'Only "most popular" was evaluated. {figures}.'
        opening = {
            "better": f'The lists from {result.model} beat "most popular".',
            "worse": f'The lists from {result.model} are worse than "most popular".',
            "no clear difference": f'The lists from {result.model} are not clearly different from "most popular".',
            "too few learners": f"Only {self.learners} learners could be asked: too few to judge {result.model}.",
        }
        scores = " against ".join(f"{each.metrics['ndcg'].value:.3f}" for each in (result, self.baseline))
        return (
            f'{opening[self.outcome(result)]} {figures}, against {popular:.0%} for "most popular". '
            f"The score, which also rewards a high place, is {scores}."
        )

    @property
    def caveat(self) -> str:
        return PROTOCOLS[self.protocol].caveat

    def to_frame(self) -> pl.DataFrame:
        """A row per model, and a column per metric."""
        return pl.DataFrame([self._figures(result) for result in self.results], infer_schema_length=None)

    def to_dict(self) -> dict[str, Any]:
        """Every figure, in types that JSON has."""
        return {
            "protocol": self.protocol,
            "k": self.k,
            "verdict": self.verdict,
            "caveat": self.caveat or None,
            "exclusion": EXCLUSION_RULE,
            "learners": self.learners,
            "questions": len(self.test_set.answers),
            "unknown_answers": int((self.test_set.answers == UNKNOWN).sum()),
            "results": [self._figures(result) | self._details(result) for result in self.results],
            "rating_baselines": {
                name: {metric: each.value for metric, each in metrics.items()}
                for name, metrics in self.rating_baselines.items()
            },
        }

    def write_report(self, path: StrPath) -> None:
        """One HTML file that opens offline."""
        from nextlesson.evaluation.report import write_report

        context = {"evaluation": self, "facts": self.to_dict(), "protocol": PROTOCOLS[self.protocol]}
        write_report(path, self.test_set, self.results, self.primary, **context)

    def _label(self, metric: str) -> str:
        return metric if metric in ("mae", "rmse") else f"{metric}@{self.k}"

    def _figures(self, result: Result) -> dict[str, Any]:
        return {
            "model": result.model,
            **{self._label(name): estimate.value for name, estimate in result.metrics.items()},
            "empty_lists": result.empty_lists,
            "train_seconds": result.train_seconds,
            "rank_seconds": result.rank_seconds,
        }

    def _details(self, result: Result) -> dict[str, Any]:
        bounded = {name: each for name, each in result.metrics.items() if each.high is not None}
        return {
            "intervals": {self._label(name): [each.low, each.high] for name, each in bounded.items()},
            "vs_popular": asdict(self.versus_popular(result)) | {"outcome": self.outcome(result)},
            "slices": [self._slice_figures(result, group) for group in self.slices],
        }

    def _slice_figures(self, result: Result, group: Slice) -> dict[str, Any]:
        ndcg = self.in_slice(result, group)
        figures = {self._label("ndcg"): ndcg.value, "interval": [ndcg.low, ndcg.high]}
        return {"by": group.by, "name": group.name, "learners": group.learners, **figures}
