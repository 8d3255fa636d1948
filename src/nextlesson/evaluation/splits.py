"""The protocols that split a log into training data and a test set."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from nextlesson.data.catalogue import Catalogue
from nextlesson.data.dataset import Dataset
from nextlesson.errors import InputError

MAX_ANSWERS = 5
HELD_OUT_SHARE = 0.2
_PAIR = ["learner", "course"]
_N = pl.col("n")  # an event's number in the whole log
_PLACE = pl.int_range(pl.len()).over("learner")  # a row's number among its learner's


@dataclass(frozen=True)
class Split:
    training: pl.DataFrame  # events
    visible: pl.DataFrame  # the events that may appear in a query's history
    # A row per answer: `query`, `learner`, `item`, `rating`, and `stop`, the event before which the history ends.
    answers: pl.DataFrame
    new_items: pl.Series | None = None  # they open only when the training data ends


@dataclass(frozen=True)
class Protocol:
    # From the numbered events and their steps: each learner's first choice of each course, with its final rating.
    split: Callable[[pl.DataFrame, pl.DataFrame, np.random.Generator], Split]
    description: str
    caveat: str = ""
    needs_times: bool = False
    sampled_items: int = 0  # rank each answer among this many others, in place of the whole catalogue
    ranks_new_items_only: bool = False


def _last(events: pl.DataFrame, steps: pl.DataFrame, random: np.random.Generator) -> Split:
    last = steps.filter(pl.col("place") > 0, pl.col("learner").is_last_distinct())
    stops = events.join(last.select("learner", stop=_N), on="learner", how="left", maintain_order="left")
    training = stops.filter(pl.col("stop").is_null() | (pl.col("stop") > _N)).drop("stop")
    return Split(training, training, last.with_columns(query=_N, stop=_N))


def _future(events: pl.DataFrame, steps: pl.DataFrame, random: np.random.Generator) -> Split:
    cut = _late_start(events)
    return Split(events[:cut], events[:cut], _first_few(steps.filter(cut <= _N), cut))


def _replay(events: pl.DataFrame, steps: pl.DataFrame, random: np.random.Generator) -> Split:
    cut = _late_start(events)
    later = steps.filter(cut <= _N)
    drawn = later.filter(pl.lit(_checksums(later)) % pl.len().over("learner") == _PLACE)
    return Split(events[:cut], events, drawn.with_columns(query=_N, stop=_N))


def _cold(events: pl.DataFrame, steps: pl.DataFrame, random: np.random.Generator) -> Split:
    return _without_learners(events, steps.filter(_checksums(steps) % 5 == 0))


def _few_cold(count: int, events: pl.DataFrame, steps: pl.DataFrame, random: np.random.Generator) -> Split:
    learners = steps["learner"].unique(maintain_order=True)
    drawn = learners.gather(random.permutation(len(learners))[:count]).to_frame()
    return _without_learners(events, steps.join(drawn, on="learner", how="semi", maintain_order="left"))


def _prefixes(events: pl.DataFrame, steps: pl.DataFrame, random: np.random.Generator) -> Split:
    drawn = steps.filter(pl.col("place") > 0, pl.Series(random.random(len(steps)) < HELD_OUT_SHARE))
    training = events.join(drawn, on=_PAIR, how="anti", maintain_order="left")
    return Split(training, events, drawn.with_columns(query=_N, stop=_N))


def _sampled(events: pl.DataFrame, steps: pl.DataFrame, random: np.random.Generator) -> Split:
    draws = steps.with_columns(order=pl.Series(random.random(len(steps))), dither=pl.Series(random.random(len(steps))))
    # Rounded up or down at random, so that a learner with few items also loses a fifth of them on average.
    wanted = (pl.len() * HELD_OUT_SHARE + pl.col("dither").first()).floor()
    drawn = steps.filter(draws.select((pl.col("order").rank("ordinal") <= wanted).over("learner")).to_series())
    training = events.join(drawn, on=_PAIR, how="anti", maintain_order="left")
    return Split(training, training, drawn.with_columns(query=_N, stop=len(events)))


def _new_items(events: pl.DataFrame, steps: pl.DataFrame, random: np.random.Generator) -> Split:
    courses = steps["course"].unique(maintain_order=True)
    is_new = pl.col("course").is_in(courses.gather(random.permutation(len(courses))[: len(courses) // 5]).implode())
    new = events.filter(is_new)["item"].unique()
    return Split(events.filter(~is_new), events, steps.filter(is_new).with_columns(query=_N, stop=_N), new)


def _late_start(events: pl.DataFrame) -> int:
    """Where the last tenth of the choices begins."""
    chosen = events["is_choice"].arg_true()
    return int(chosen[len(chosen) * 9 // 10]) if len(chosen) else 0


def _without_learners(events: pl.DataFrame, their_steps: pl.DataFrame) -> Split:
    training = events.join(their_steps, on="learner", how="anti", maintain_order="left")
    return Split(training, training, _first_few(their_steps, 0))


def _first_few(steps: pl.DataFrame, stop: int) -> pl.DataFrame:
    few = steps.filter(_PLACE < MAX_ANSWERS)
    return few.with_columns(query=_N.first().over("learner"), stop=stop)


def _checksums(steps: pl.DataFrame) -> pl.Series:
    """A hash per learner that needs no seed, and stays the same when the log grows."""
    return pl.Series([zlib.crc32(learner.encode()) for learner in steps["learner"].to_list()], dtype=pl.Int64)


_PAPER_NOTE = "This is one of the papers' own protocols, and they flatter: "
PROTOCOLS = {
    "replay": Protocol(
        _replay,
        "Models learnt from the first 90% of the log. Each learner who took something new after that was asked about "
        "one such item, given their history up to it, as in a live service.",
        needs_times=True,
    ),
    "future": Protocol(
        _future,
        "Models learnt from the first 90% of the log, and made one list per learner. It was compared with the next "
        "five new items that the learner took.",
        needs_times=True,
    ),
    "last": Protocol(
        _last,
        "Each learner's last new item was held out, and models were asked for it.",
        "This protocol flatters: models see what other learners did later on.",
    ),
    "cold": Protocol(_cold, "A fifth of the learners were held out, and models were asked for their first five items."),
    "new-items": Protocol(
        _new_items,
        "A fifth of the items lost all their events. Each time a learner took one, it was ranked among those items.",
        "Every model but the TF-IDF ones matches new items in the same way, so `tfidf` is the one to compare with.",
        ranks_new_items_only=True,
    ),
    "new-items-full": Protocol(
        _new_items,
        "A fifth of the items lost all their events. Each time a learner took one, it was sought in their whole list.",
    ),
    "prefixes": Protocol(
        _prefixes,
        "A random fifth of all steps were held out, and each was asked from the history before it.",
        _PAPER_NOTE + "models see what the same learner took afterwards.",
    ),
    "sampled": Protocol(
        _sampled,
        "A random fifth of each learner's items were held out, and each was ranked among 80 untouched ones.",
        _PAPER_NOTE + "81 items are far easier than the catalogue, and models see what the learner took afterwards.",
        sampled_items=80,
    ),
    **{
        f"cold-{count}": Protocol(
            partial(_few_cold, count),
            f"{count} random learners were held out, and models were asked for their first five items.",
            _PAPER_NOTE + "with so few learners, a lucky draw can pass for a good model.",
        )
        for count in (25, 50)
    },
}


def choose_protocol(data: Dataset, name: str | None) -> str:
    has_times = data.events["time"].n_unique() > 1
    if name is None:
        return "replay" if has_times else "last"
    if name not in PROTOCOLS:
        raise InputError(f"There is no protocol named {name!r}. Choose from: {', '.join(PROTOCOLS)}.")
    if PROTOCOLS[name].needs_times and not has_times:
        raise InputError(f"The protocol {name!r} needs times, and this log has none. Use 'last' or 'cold'.")
    return name


def split(data: Dataset, name: str, seed: int) -> tuple[Dataset, Split]:
    """The training data, and the split that it comes from."""
    events = data.events_with_choices().with_row_index("n").cast({"n": pl.Int64})
    pairs = events.group_by(_PAIR, maintain_order=True)
    steps = pairs.agg(pl.first("item", "n", "is_choice"), pl.col("rating").drop_nulls().last()).filter("is_choice")
    steps = steps.with_columns(place=_PLACE)
    found = PROTOCOLS[name].split(events, steps, np.random.default_rng(seed))
    if found.training.is_empty() or found.answers.is_empty():
        lack = "to ask about" if found.answers.is_empty() else "to learn from"
        raise InputError(f"The protocol {name!r} leaves nothing {lack} in this log. Try another, or a longer log.")
    training = replace(data, events=found.training.select(data.events.columns))
    if found.new_items is not None:
        catalogue = Catalogue.of(data.items, data.events["item"])
        is_new = catalogue.ids.is_in(found.new_items.implode())
        opens = catalogue.column("opens").set(is_new, str(found.training["time"].max() or 0))
        training = replace(training, items=catalogue.table.with_columns(opens))
    return training, found
