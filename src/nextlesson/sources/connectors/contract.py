"""What a connector must do. It reports how a platform stands now, and the store works out what has changed."""

from collections.abc import Callable, Set
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

Progress = Callable[[str, float], None]  # the step, and the share of the whole sync that is done
Pair = tuple[str, str]  # a learner and a course
State = Literal["active", "suspended", "ended"]
COHORT = "cohort"  # the attribute that a course's `cohorts` are looked up in
# Learners see these in their own profiles. A cohort or a custom field may be meant for staff alone, as "At risk" is.
VISIBLE_ATTRIBUTES = ("department", "institution", "language")


@dataclass
class Course:
    item: str  # as in the platform's logs
    title: str | None
    url: str
    description: str | None = None
    image: str | None = None
    category: str | None = None
    tags: list[str] = field(default_factory=list)
    run_of: str | None = None
    is_hidden: bool = False
    closes: float | None = None
    obstacle: str | None = None  # why no student can join it unaided, as in "is full"
    cohorts: list[str] = field(default_factory=list)  # if any, only their members can join
    requires: list[str] = field(default_factory=list)  # suggested as prerequisites


class Enrolment(NamedTuple):
    """A student may have several in one course."""

    learner: str
    item: str
    began: float | None
    is_assigned: bool
    state: State
    changed: float | None = None  # when it was suspended or ended, if the platform says


@dataclass(frozen=True)
class Known:
    """What the store holds already, so that a connector can save requests."""

    since: float | None = None  # when the last successful sync began
    learners: Set[str] = frozenset()
    completed: Set[Pair] = frozenset()


@dataclass
class Snapshot:
    """Courses, learners, staff and enrolments are complete: whatever is absent is no longer on the platform."""

    courses: list[Course]
    learners: dict[str, dict[str, str | None]]  # their attributes, with no name or address among them
    staff: set[Pair] = field(default_factory=set)
    enrolments: list[Enrolment] = field(default_factory=list)
    completions: dict[Pair, float | None] = field(default_factory=dict)  # those that are known may be left out
    deleted: set[str] = field(default_factory=set)  # only those that the platform says are deleted


class Connector(Protocol):
    """Both methods raise an `InputError` that says what to do, and neither ever returns a part of its answer."""

    def __init__(self, address: str, token: str, timeout: float) -> None: ...

    def check(self) -> None:
        """Whether the token may read all that a sync needs."""

    def fetch(self, known: Known, progress: Progress) -> Snapshot: ...
