"""Finding the staff's rows: from the files, from what a model remembers, and from the administrator's overrules."""

import logging
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from nextlesson.data.staff import EVERYWHERE, UNKNOWN_COURSE, Staff, StaffRule
from nextlesson.errors import InputError, Option
from nextlesson.sources.options import Options
from nextlesson.sources.platform_ids import listed_item

logger = logging.getLogger(__name__)


def overrules(options: Options, platforms: Iterable[str]) -> list[StaffRule]:
    """Those about one course come last, so that they can be exceptions to the others."""
    rules: dict[tuple[str, str], StaffRule] = {}
    for name, is_staff in (("staff", True), ("not_staff", False)):
        given = getattr(options, name)
        for text in map(str, [given] if isinstance(given, str | int) else given):
            person, has_course, course = (each.strip() for each in text.partition("="))
            if not person or (has_course and not course):
                raise InputError(Option(name), f" takes PERSON or PERSON=COURSE, not {text[:60]!r}.")
            rule = overrule(person, course, is_staff, platforms)
            if rules.setdefault(rule[:2], rule) != rule:
                raise InputError(f"{text[:60]!r} is given to both ", Option("staff"), " and ", Option(name), ".")
    return sorted(rules.values(), key=lambda each: each.course != EVERYWHERE)


def overrule(person: str, course: str, is_staff: bool, platforms: Iterable[str]) -> StaffRule:
    """The course may be given in its platform's own form. With none, the rule holds everywhere."""
    for platform in platforms:
        course = listed_item(platform, "course", course)
    return StaffRule(person, course or EVERYWHERE, is_staff, is_overrule=True)


def shown_by(roles: pl.DataFrame, rows: pl.DataFrame) -> list[StaffRule]:
    """In `roles`, a `learner` is staff in a `course`. Beside known courses, an unknown one must bear on some row."""
    learner, is_known = pl.col("learner"), pl.col("course").is_not_null()
    unplaced = rows.select("learner", "course").filter(~is_known)["learner"].unique()
    roles = roles.filter(is_known | ~is_known.any().over(learner) | learner.is_in(unplaced.implode()))
    pairs = roles.select(learner, pl.col("course").fill_null(UNKNOWN_COURSE)).drop_nulls().unique()
    return sorted(StaffRule(*pair) for pair in pairs.iter_rows())


def spelt_as_in(rows: pl.DataFrame, rules: Sequence[StaffRule], *, warns: bool) -> list[StaffRule]:
    """With e-mail addresses in the log's letter case."""
    if not rules:
        return []
    ids = set(rows["learner"].unique())
    addresses = {each.lower(): each for each in ids if "@" in each}
    rules = [each._replace(person=addresses.get(each.person.lower(), each.person)) for each in rules]
    for rule in rules if warns else ():
        if rule.person not in ids:
            logger.warning("No event is by %r, so saying whether they are staff changes nothing here.", rule.person)
        elif rule.course != EVERYWHERE and not (rows["course"] == rule.course).any():
            logger.warning("No event is in %r, so saying who is staff there changes nothing here.", rule.course)
    return rules


def is_by_staff(rows: pl.DataFrame, staff: Staff, item_ids: Mapping[str, str | None]) -> pl.Series:
    """For rows whose courses have not yet been through `item_ids`."""
    keys = ["learner", "course"]
    pairs = rows.select(keys).filter(pl.col("learner").is_in(staff.people)).unique()
    flags = [staff.includes(person, item_ids.get(course) or course) for person, course in pairs.iter_rows()]
    pairs = pairs.with_columns(is_staff=pl.Series(flags, dtype=pl.Boolean))
    joined = rows.select(keys).join(pairs, on=keys, how="left", nulls_equal=True, maintain_order="left")
    return joined["is_staff"].fill_null(False)


def with_ids(
    rules: Iterable[StaffRule], learner_ids: Mapping[str, str | None], item_ids: Mapping[str, str | None]
) -> list[StaffRule]:
    """After an id map."""
    return [
        StaffRule(learner_ids.get(person) or person, item_ids.get(course) or course, *rest)
        for person, course, *rest in rules
    ]
