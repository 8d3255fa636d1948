"""Who is staff, and where. What staff do in their own courses says nothing about learners."""

from collections.abc import Iterable
from typing import Any, NamedTuple

EVERYWHERE = "*"
UNKNOWN_COURSE = "?"  # stands for every resource whose course is not known


class StaffRule(NamedTuple):
    person: str
    course: str
    is_staff: bool = True
    is_overrule: bool = False  # an administrator said so, and not the platform's records


def spelling_of(learner: str) -> str:
    """An e-mail address is the same in any letter case."""
    return learner.lower() if "@" in learner else learner


class Staff:
    """An overrule beats what the records show. Of two overrules, the later one counts."""

    def __init__(self, rules: Iterable[StaffRule]) -> None:
        self._rules: dict[str, dict[str, StaffRule]] = {}
        for rule in sorted(rules, key=lambda each: each.is_overrule):
            if rule.is_overrule and rule.course == EVERYWHERE:
                self._rules[spelling_of(rule.person)] = {}
            self._rules.setdefault(spelling_of(rule.person), {})[rule.course] = rule

    def __contains__(self, person: str) -> bool:
        """Whether any rule is about them."""
        return spelling_of(person) in self._rules

    @property
    def people(self) -> list[str]:
        return [*{rule.person for own in self._rules.values() for rule in own.values()}]

    def in_force(self) -> list[StaffRule]:
        """Without the courses of someone whom the records show to be staff everywhere."""
        rules = (
            rule
            for own in self._rules.values()
            for rule in own.values()
            if rule.is_overrule or rule.course == EVERYWHERE or EVERYWHERE not in own
        )
        return sorted(rules, key=lambda each: (each.person, each.course != EVERYWHERE, each.course))

    def includes(self, person: str, course: str | None, *, by_default: bool = False) -> bool:
        own = self._rules.get(spelling_of(person), {})
        rules = [own[each] for each in (course or UNKNOWN_COURSE, EVERYWHERE) if each in own]
        return max(rules, key=lambda each: each.is_overrule).is_staff if rules else by_default


def summary(rules: Iterable[StaffRule]) -> list[dict[str, Any]]:
    """The rules in force, as JSON shows them."""
    return [each._asdict() for each in Staff(rules).in_force()]


def in_words(rules: Iterable[StaffRule], most: int = 10) -> str:
    """The first few people, each with their first few courses."""
    places: dict[str, list[str]] = {}
    for rule in Staff(rules).in_force():
        place = {EVERYWHERE: "everywhere", UNKNOWN_COURSE: "in an unknown course"}.get(rule.course, f"in {rule.course}")
        places.setdefault(rule.person, []).append(place if rule.is_staff else f"not {place}")
    shown = [
        f"{person} {', '.join(own[:3])}" + f" and {len(own) - 3:,} more" * (len(own) > 3)
        for person, own in list(places.items())[:most]
    ]
    return "; ".join(shown) + f"; and {len(places) - most:,} more" * (len(places) > most)
