"""The prerequisites as drawings: each connected group in columns, with what comes first on the left."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nextlesson.data.prerequisites import PrerequisiteGroups

WIDTH, HEIGHT, GAP_ACROSS, GAP_DOWN = 180, 34, 48, 12
MAX_NODES = 150


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    nodes: dict[int, tuple[int, int]]  # by item, the top left corner
    edges: list[tuple[str, bool]]  # an SVG path, and whether it is one of several of which any will do


def groups_of(needs: PrerequisiteGroups) -> list[list[int]]:
    """Largest first, each with an item after those that it needs. A huge one is cut into parts."""
    pairs = [(item, each) for item, groups in needs.items() for group in groups for each in group]
    if not pairs:
        return []
    size = int(np.max(pairs)) + 1
    labels = connected_components(
        coo_array((np.ones(len(pairs)), tuple(np.array(pairs).T)), (size, size)), directed=False
    )[1]
    found: dict[int, list[int]] = {}
    for item in dict.fromkeys(each for later, earlier in pairs for each in (earlier, later)):
        found.setdefault(labels[item], []).append(item)
    whole = sorted(found.values(), key=len, reverse=True)
    return [items[start : start + MAX_NODES] for items in whole for start in range(0, len(items), MAX_NODES)]


def drawn(items: list[int], needs: PrerequisiteGroups) -> Drawing:
    links = [
        (each, item, len(group) > 1) for item in needs.keys() & set(items) for group in needs[item] for each in group
    ]
    columns = dict.fromkeys([each for each, _, _ in links] + items, 0)  # with what a part needs of the part before
    for item in (each for each in needs if each in items):
        columns[item] = 1 + max(columns[each] for group in needs[item] for each in group)
    nodes: dict[int, tuple[int, int]] = {}
    filled: dict[int, int] = {}
    for item in sorted(columns, key=lambda each: (columns[each], each)):
        filled[columns[item]] = row = filled.get(columns[item], -1) + 1
        nodes[item] = 1 + columns[item] * (WIDTH + GAP_ACROSS), 1 + row * (HEIGHT + GAP_DOWN)
    width, height = (
        max(corner[axis] for corner in nodes.values()) + side + 1 for axis, side in enumerate((WIDTH, HEIGHT))
    )
    return Drawing(width, height, nodes, [(_curve(nodes[start], nodes[end]), is_any) for start, end, is_any in links])


def _curve(start: tuple[int, int], end: tuple[int, int]) -> str:
    x, y, to_x, to_y = start[0] + WIDTH, start[1] + HEIGHT // 2, end[0], end[1] + HEIGHT // 2
    bend = to_x - GAP_ACROSS // 2
    return f"M{x} {y}H{to_x - GAP_ACROSS}C{bend} {y} {bend} {to_y} {to_x - 2} {to_y}m-6 -4l6 4l-6 4"
