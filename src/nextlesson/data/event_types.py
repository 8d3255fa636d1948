"""What a learner can do to an item, and how much interest each act shows."""

import math
import re
from collections.abc import Mapping

import polars as pl

from nextlesson.errors import InputError

# Model files store a type as its position here: add new ones at the end.
DEFAULT_WEIGHTS: Mapping[str, float] = {
    "view": 1.0,
    "like": 2.0,
    "bookmark": 2.5,
    "comment": 2.5,
    "follow": 3.0,
    "enrol": 2.0,
    "start": 2.0,
    "complete": 4.0,
    "pass": 4.0,
    "fail": 1.5,
    "rate": 2.0,
    "withdraw": 0.25,
    "assign": 2.0,  # it counts only where nearly everything is assigned
    "dislike": 0.0,
    "suspend": 0.0,
}
EVENT_TYPES = tuple(DEFAULT_WEIGHTS)
EventType = pl.Enum(EVENT_TYPES)
OUTCOMES = ("complete", "pass", "fail")

_SPELLINGS = {
    "view": "viewed, watched, read, opened, accessed, vu, visto",
    "like": "liked",
    "bookmark": "bookmarked",
    "comment": "commented, comment created",
    "follow": "followed",
    "enrol": "enroll, enrolled, enrolment, enrollment, registered, not started, booked, inscrit, inscrito",
    "start": "started, in progress, inprogress, incomplete, not completed, active, en cours, en curso",
    "complete": "completed, completion, finished, done, attended, certified, terminé, completado",
    "pass": "passed, réussi, aprobado",
    "fail": "failed, not passed",
    "rate": "rated, rating",
    "withdraw": "withdrew, withdrawn, withdrawal, dropped, unenrolled, cancelled, canceled, no show, abandonné",
    "assign": "assigned, mandatory, required, compulsory, assigné, obligatoire, asignado, obligatorio",
    "dislike": "disliked, thumbs down, downvoted",
    "suspend": "suspended, suspendu, suspendido",
}
_TYPE_OF = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others.split(", "))}


def event_type(spelling: str) -> str | None:
    """The type that a word from a log stands for, or None if it is unknown."""
    return _TYPE_OF.get(re.sub(r"[\s_-]+", " ", spelling).strip().casefold())


def event_weights(changes: Mapping[str, float] | None = None) -> dict[str, float]:
    """The default weights with the given ones in their place."""
    weights = dict(DEFAULT_WEIGHTS)
    for spelling, weight in (changes or {}).items():
        name = event_type(spelling)
        if name is None:
            raise InputError(f"Cannot weight the event type {spelling!r}. The types are: {', '.join(EVENT_TYPES)}.")
        if not (isinstance(weight, int | float) and math.isfinite(weight) and 0 <= weight <= 1000):
            raise InputError(f"The weight of {spelling!r} is {weight!r}. Give a number from 0 to 1000.")
        weights[name] = float(weight)
    return weights
