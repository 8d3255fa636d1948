"""Which of a learner's events are choices. Only a choice says what someone wants, so scorers see nothing else."""

from collections.abc import Sequence

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import NONE, Bools, Floats, Ints, offsets_of
from nextlesson.data.assignments import Assignment
from nextlesson.data.attributes import AttributeSchema, AttributeValues
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.courses import Courses
from nextlesson.data.event_types import EVENT_TYPES
from nextlesson.data.histories import Histories
from nextlesson.data.log import Queries

CHOSEN, ASSIGNED, UNWANTED = range(3)
_ASSIGN, _LIKE, _DISLIKE, _SUSPEND = map(EVENT_TYPES.index, ("assign", "like", "dislike", "suspend"))
_IS_NO_CHOICE = np.isin(np.arange(len(EVENT_TYPES)), (_ASSIGN, _DISLIKE, _SUSPEND))


class ChoiceFilter:
    """From an assignment on, a learner's events on that course are assigned. All those on a disliked one are unwanted.

    The catalogue's column `assigned` overrules both the events and the inferred assignments.
    """

    def __init__(
        self, catalogue: Catalogue, courses: Courses, schema: AttributeSchema, inferred: Sequence[Assignment],
        keeps_assigned: bool = False,
    ) -> None:  # fmt: skip
        self._courses, self._last_kept = courses, ASSIGNED if keeps_assigned else CHOSEN
        always, self._is_never_assigned = (
            courses.in_any_run(catalogue.column("assigned").eq_missing(flag).to_numpy()) for flag in ("true", "false")
        )
        self._is_never_assigned = self._is_never_assigned & ~always
        rules = [(course, NONE, -np.inf, np.inf) for course in np.flatnonzero(always & courses.is_first_run).tolist()]
        rules += [
            (
                courses.of_item[catalogue.numbers[each.item]],
                NONE if each.attribute is None or each.value is None else schema.tokens[each.attribute, each.value],
                -np.inf if each.start is None else each.start,
                np.inf if each.end is None else each.end,
            )
            for each in inferred
            if each.item in catalogue.numbers
        ]
        table = np.array(sorted(rules), np.float64).reshape(-1, 4)
        offsets = offsets_of(np.bincount(table[:, 0].astype(np.int64), minlength=len(catalogue)))
        self._rules, self._is_plain = (offsets, table), not rules and not courses.has_runs

    def marks(self, recorded: Queries) -> Ints:
        """CHOSEN, ASSIGNED or UNWANTED for every event, in the order of `Histories.flat`."""
        histories, events = recorded.histories, recorded.histories.events
        return _marks(
            histories.starts, histories.ends, events.items, events.times, events.types, recorded.attributes.tokens,
            self._courses.of_item, self._is_never_assigned, *self._rules,
        )  # fmt: skip

    def is_kept(self, recorded: Queries) -> Bools:
        """For every event, whether scorers see it."""
        return self.marks(recorded) <= self._last_kept

    def are_surely_kept(self, histories: Histories) -> Bools:
        """As `is_kept`, for learners who may be in any group."""
        tokens = np.unique(self._rules[1][:, 1]).astype(np.int32)
        attributes = AttributeValues(np.tile(tokens, (len(histories), 1)), np.zeros((len(histories), 0), np.float32))
        return self.is_kept(Queries(histories, attributes))

    def __call__(self, recorded: Queries) -> Queries:
        """The learners as scorers see them: their choices, on courses and not on runs."""
        histories = recorded.histories
        if self._is_plain and _are_all_choices(histories.starts, histories.ends, histories.events.types):
            return recorded
        return Queries(histories.where(self.is_kept(recorded), self._courses.of_item), recorded.attributes)


@compiled
def _are_all_choices(starts: Ints, ends: Ints, types: Ints) -> bool:
    for row in range(len(starts)):
        for at in range(starts[row], ends[row]):
            if _IS_NO_CHOICE[types[at]]:
                return False
    return True


@compiled
def _marks(
    starts: Ints, ends: Ints, items: Ints, times: Floats, types: Ints, tokens: Ints,
    courses: Ints, is_never_assigned: Bools, offsets: Ints, rules: Floats,
) -> Ints:  # fmt: skip
    """A rule is a row of course, token, start and end."""
    marks, done = np.full((ends - starts).sum(), CHOSEN, np.uint8), 0
    assigned_to, disliked_by = np.full(len(courses), NONE, np.int32), np.full(len(courses), NONE, np.int32)
    for row in range(len(starts)):
        for at in range(starts[row], ends[row]):
            if types[at] == _DISLIKE or types[at] == _LIKE:
                disliked_by[courses[items[at]]] = row if types[at] == _DISLIKE else NONE
        for at in range(starts[row], ends[row]):
            course, is_assigned = courses[items[at]], types[at] == _ASSIGN
            for rule in range(offsets[course], offsets[course + 1]):
                token, start, end = rules[rule, 1], rules[rule, 2], rules[rule, 3]
                if start == -np.inf or start <= times[at] <= end:
                    is_assigned |= token == NONE or (tokens[row] == token).any()
            if is_assigned and not is_never_assigned[course]:
                assigned_to[course] = row
            if assigned_to[course] == row:
                marks[done] = ASSIGNED
            elif disliked_by[course] == row or types[at] == _SUSPEND:
                marks[done] = UNWANTED
            done += 1
    return marks
