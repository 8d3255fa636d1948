"""The way from where a learner stands to a goal, through the prerequisites that they have not met."""

from nextlesson.data.arrays import Bools, Ints
from nextlesson.data.prerequisites import PrerequisiteGroups


def route(
    goal: int, needs: PrerequisiteGroups, is_met: Bools, is_offered: Bools, places: Ints
) -> list[tuple[int, int]] | None:
    """Each step with the item that it is needed for, in order; None if there is no way.

    `places` is each item's place in the learner's own ranking. It decides among alternatives, and orders the steps.
    """
    is_reachable = is_offered | is_met
    for item, groups in needs.items():  # an item comes after those that it needs
        is_reachable[item] &= is_met[item] or all(is_reachable[group].any() for group in groups)
    if not is_reachable[goal]:
        return None

    steps: dict[int, int] = {}
    is_done, pending = is_met.copy(), [(goal, goal)]
    while pending:
        item, purpose = pending[-1]
        groups = [] if is_done[item] else [group for group in needs.get(item, ()) if not is_done[group].any()]
        # What is needed in any case comes first, because it may settle a choice too.
        options = [(len(group) > 1, places[each], each) for group in groups for each in group if is_reachable[each]]
        if options:
            pending.append((min(options)[2], item))
            continue
        if not is_done[pending.pop()[0]]:
            steps[item], is_done[item] = purpose, True
    return list(steps.items())
