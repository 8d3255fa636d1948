"""The assignments and runs that `inspect` found, in words."""

from typing import Any

from nextlesson.plurals import counted

MAX_SHOWN = 5


def course_lines(found: dict[str, Any]) -> list[tuple[str, str]]:
    """Pairs of a label and a sentence."""
    lines, inferred, runs = [], found["assignments"], found["runs"]
    if found["learns_from_assigned"]:
        return [
            ("Assigned", "Nearly everything is assigned, so lists follow the order in which courses are given."),
            *_runs(runs),
        ]
    if assigned := found["assigned"]:
        enrolments = counted(sum(assigned.values()), "enrolment")
        lines.append(("Assigned", f"{enrolments} in {counted(len(assigned), 'course')} will not steer lists."))
    lines += [("  Inferred", f"{each['title']} ({each['item']}): {each['evidence']}.") for each in inferred[:MAX_SHOWN]]
    if inferred:
        lines.append(("", f"{_more(inferred)}To overrule one, write false in the catalogue's column `assigned`."))
    return lines + _runs(runs)


def _runs(groups: list[dict[str, Any]]) -> list[tuple[str, str]]:
    if not groups:
        return []
    count, inferred = sum(len(each["items"]) for each in groups), [each for each in groups if each["is_inferred"]]
    lines = [("Runs", f"{count:,} items are runs of {counted(len(groups), 'course')}.")]
    for each in inferred[:MAX_SHOWN]:
        ids = ", ".join(each["items"][:MAX_SHOWN]) + ", ..." * (len(each["items"]) > MAX_SHOWN)
        lines.append(("  Inferred", f"{each['title']}: {ids}"))
    advice = f"{_more(inferred)}To keep an item apart, write its own id in the catalogue's column `run_of`."
    return lines + [("", advice)] * bool(inferred)


def _more(found: list[Any]) -> str:
    return f"`inspect --json` lists all {len(found):,}. " if len(found) > MAX_SHOWN else ""
