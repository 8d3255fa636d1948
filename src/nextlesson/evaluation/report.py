"""An evaluation as one HTML file that opens offline."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from nextlesson.data.arrays import NONE, UNKNOWN
from nextlesson.evaluation.item_map import item_map
from nextlesson.evaluation.metrics import Result
from nextlesson.evaluation.test_set import TestSet
from nextlesson.files import OWNER_ONLY, StrPath, write_atomically

SAMPLES = 6
SHOWN_HISTORY = 6
SHOWN_ITEMS = 10


@dataclass(frozen=True)
class Curve:
    """Training and validation loss, as points in a box of 100 by 100."""

    model: str
    training: list[tuple[float, float]]
    validation: list[tuple[float, float]]
    best: int
    lowest: float
    highest: float


@dataclass(frozen=True)
class Sample:
    history: list[str]
    earlier: int
    answers: list[str]
    items: list[tuple[str, bool]]


def write_report(path: StrPath, test_set: TestSet, results: Sequence[Result], primary: Result, **context: Any) -> None:
    """`context` is for the template."""
    mapped = next(((each.model, points) for each in results if (points := item_map(each.scorer, test_set.index))), None)
    loader = ChoiceLoader([PackageLoader(__package__, folder) for folder in ("templates", "static")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.get_template("report.html").render(
        context,
        ranked=sorted(results, key=lambda each: -each.metrics["ndcg"].value),
        scale=max(each.metrics["ndcg"].high or each.metrics["ndcg"].value for each in results) or 1,
        curves=[_curve(each) for each in results if len(each.scorer.arrays.get("losses", ()))],
        map_model=mapped and mapped[0],
        points=[asdict(point) for point in mapped[1]] if mapped else [],
        samples=_samples(test_set, primary),
    )
    with write_atomically(path, OWNER_ONLY) as file:
        file.write(page.encode())


def _curve(result: Result) -> Curve:
    losses = result.scorer.arrays["losses"]
    lowest, highest = float(losses.min()), float(losses.max())
    heights = 100 - 100 * (losses - lowest) / max(highest - lowest, 1e-9)
    xs = np.linspace(0, 100, len(losses)).tolist()
    training, validation = (list(zip(xs, ys, strict=True)) for ys in heights.T.tolist())
    return Curve(result.model, training, validation, int(losses[:, 1].argmin()), lowest, highest)


def _samples(test_set: TestSet, primary: Result) -> list[Sample]:
    """Spread from short histories to long ones, and picked without looking at how the lists did."""
    titles, histories = test_set.index.catalogue.titles, test_set.batch.queries.histories
    one_each = np.unique(test_set.learners, return_index=True)[1]
    by_length = one_each[np.argsort(histories.lengths[one_each], kind="stable")]
    samples = []
    for row in by_length[np.unique(np.linspace(0, 0.95 * (len(by_length) - 1), SAMPLES).round().astype(int))]:
        taken = histories.events.items[histories[row : row + 1].first_touches()[1]]
        answers = [item for item in test_set.answers[row].tolist() if item != NONE]
        listed = [item for item in primary.items[row, :SHOWN_ITEMS].tolist() if item != NONE]
        history, earlier = titles.gather(taken[-SHOWN_HISTORY:]).to_list(), max(0, len(taken) - SHOWN_HISTORY)
        answer_titles = ["(an item that came later)" if item == UNKNOWN else titles[item] for item in answers]
        samples.append(Sample(history, earlier, answer_titles, [(titles[item], item in answers) for item in listed]))
    return samples
