"""Whom to invite to a course: learners who are likely to come back, and whose history points to it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from nextlesson.batches import in_batches
from nextlesson.data.arrays import NONE, Bools, Floats, Ints
from nextlesson.data.histories import Histories
from nextlesson.days import DAY
from nextlesson.errors import InputError
from nextlesson.models.base import AnyScorer
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.deduplication import deduplicated
from nextlesson.pipeline.explain import Explainer
from nextlesson.pipeline.filter import eligible_items
from nextlesson.pipeline.item_cold_start import NewItems
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.rank import rank
from nextlesson.pipeline.request import Request
from nextlesson.pipeline.retrieve import retrieve
from nextlesson.pipeline.runs import by_course, own_runs
from nextlesson.pipeline.wording import Reason, sentence

LEARNERS_PER_LOAD = 20_000
ACTIVITY_SCALE = 14 * DAY  # a choice this long ago counts for a quarter of one today
MIN_ACTIVITY = 1e-6  # of a learner who has chosen nothing yet
PRIOR = 0.5  # added to the learner's fit, in which 1 is the average learner's
MIN_SIMILARITY = 0.1
RECENTLY = 30 * DAY
_SAY_NOTHING_OF_THE_LEARNER = ("popular", "listed", "new", "rising", "history", "topic")
COLUMNS = pl.Schema({"learner": pl.String(), "rank": pl.Int64(), "score": pl.Float32(), "reason": pl.String()})


def learners_for(
    scorer: AnyScorer, index: CatalogueIndex, ids: Sequence[str], load: Callable[[Sequence[str]], LearnerBatch],
    request: Request, item: int, language: str,
) -> pl.DataFrame:  # fmt: skip
    """The best `request.k` of these learners. The request says what is unavailable and excluded."""
    course = int(index.courses.of_item[item])
    if not by_course(index.courses, ~request.unavailable[None])[0, course]:
        raise InputError(f"{index.catalogue.ids[item]!r} is hidden or closed, so no one can be invited to it.")
    if not request.unavailable[item]:  # the run that was named, and no other
        request = replace(request, excluded=np.arange(len(index.catalogue)) != item)
    by_text = NewItems(
        np.array([course]), index.catalogue, index.popularity, index.content, index.statistics.order_strength
    )
    parts = [
        _measured(scorer, index, load(ids[start : start + LEARNERS_PER_LOAD]), request, by_text)
        for start in range(0, len(ids), LEARNERS_PER_LOAD)
    ]
    is_open, by_model, by_content, activity, last_time = np.concatenate([np.zeros((0, 5)), *parts]).T
    if not (rows := np.flatnonzero(is_open)).size:
        return COLUMNS.to_frame()
    idle = np.fmax.reduce(last_time) - last_time[rows]
    fit = PRIOR + sum(each[rows] / max(each[rows].mean(), 1e-12) for each in (by_model, by_content))
    # With no times, nothing says who is still there.
    returning = 1 if np.isnan(last_time).all() else np.nan_to_num(activity[rows] * _decay(idle)) + MIN_ACTIVITY
    best = np.argsort(-(scores := returning * np.sqrt(fit)), kind="stable")[: request.k]
    invited = [ids[row] for row in rows[best].tolist()]
    reasons = _reasons(scorer, index, load(invited), request, course, idle[best] <= RECENTLY)
    sentences = [sentence(why, index.catalogue, language) for why in reasons]
    return pl.DataFrame([invited, np.arange(1, len(best) + 1), scores[best], sentences], COLUMNS, orient="col")


def _measured(
    scorer: AnyScorer, index: CatalogueIndex, learners: LearnerBatch, request: Request, by_text: NewItems
) -> Floats:
    """A row per learner: whether they may be invited, the course's score and affinity by text, and `_activity`."""
    (distinct, original_rows), [course] = deduplicated(learners), by_text.items

    def measure(rows: slice) -> Floats:
        batch = distinct[rows]
        is_eligible = by_course(index.courses, eligible_items(index, batch, request))
        scores = rank(*retrieve(scorer, index, batch), index, is_eligible, 1).scores[:, course]
        owners, at = batch.recorded.flat()
        is_taken = np.bincount(owners, index.courses.of_item[batch.recorded.events.items[at]] == course, len(batch)) > 0
        choices = batch.queries.histories
        return np.column_stack(
            [is_eligible[:, course] & ~is_taken, scores.clip(min=0), by_text.affinity(choices), *_activity(choices)]
        )

    return np.concatenate(list(in_batches(measure, len(distinct), len(index.catalogue))))[original_rows]


def _decay(seconds: Floats) -> Floats:
    return (1 + seconds / ACTIVITY_SCALE) ** -2


def _activity(histories: Histories) -> tuple[Floats, Floats]:
    """For each learner: their choices, decayed as of the last one; and its time, or NaN."""
    rows, at = histories.first_touches()
    times, last_time = histories.events.times[at], np.full(len(histories), np.nan)
    np.fmax.at(last_time, rows, times)
    decayed = np.bincount(rows, np.nan_to_num(_decay(last_time[rows] - times)), len(histories))
    return decayed.astype(np.float64), last_time


def _reasons(
    scorer: AnyScorer, index: CatalogueIndex, learners: LearnerBatch, request: Request, course: int, is_active: Bools
) -> list[Reason]:
    """The reason that the learner's own list would give; or else a similar course of theirs; or else their activity."""
    explainer = Explainer(scorer, index, ())

    def explained(rows: slice) -> list[tuple[int, int]]:
        batch = learners[rows]
        ranking = rank(*retrieve(scorer, index, batch), index, np.ones((1, len(index.catalogue)), np.bool_), 1)
        codes = explainer.explain(replace(ranking, items=np.full((len(batch), 1), course, np.int32)), batch, request)
        is_visible = index.rules.visible(batch, request.unavailable)
        alike = own_runs(
            index.courses, _most_similar(index, batch.queries.histories, course), is_visible, batch.recorded
        )
        return list(zip(codes[:, 0].tolist(), alike[:, 0].tolist(), strict=True))

    reasons = []
    found = (each for part in in_batches(explained, len(learners), len(index.catalogue)) for each in part)
    for (code, alike), active in zip(found, is_active, strict=True):
        reason = explainer.reason(code)
        if reason.kind in _SAY_NOTHING_OF_THE_LEARNER and alike != NONE:
            reason = Reason("similar", index.catalogue.ids[alike])
        elif reason.kind in _SAY_NOTHING_OF_THE_LEARNER:
            reason = Reason("active" if active else "eligible")
        reasons.append(reason)
    return reasons


def _most_similar(index: CatalogueIndex, histories: Histories, course: int) -> Ints:
    """A column with each history's course whose text is most like this one's, or NONE."""
    rows, at = histories.first_touches()
    items, found = histories.events.items[at], np.full((len(histories), 1), NONE, np.int32)
    similarity = index.content.between(np.array([course]), items)[0]
    order = np.argsort(similarity, kind="stable")
    order = order[similarity[order] >= MIN_SIMILARITY]
    found[rows[order], 0] = items[order]  # the last of a row's assignments stays
    return found
