"""The items on a plane, by the first two principal components of a model's item vectors."""

from dataclasses import dataclass

import numpy as np

from nextlesson.models.base import AnyScorer
from nextlesson.pipeline.catalogue_index import CatalogueIndex

MAX_ITEMS = 3_000
NEIGHBOURS = 6


@dataclass(frozen=True)
class MapPoint:
    title: str
    x: float  # from 0 to 1
    y: float
    size: float  # from 0 to 1, by popularity
    neighbours: list[tuple[int, float]]  # other points, as `similar` would give them


def item_map(scorer: AnyScorer, index: CatalogueIndex, most: int = MAX_ITEMS) -> list[MapPoint]:
    """The most popular items that the model knows. Empty if it has no item vectors."""
    vectors = scorer.item_vectors
    if vectors is None or vectors.shape[1] < 2:
        return []
    norms = np.linalg.norm(vectors, axis=1)
    by_popularity = np.argsort(-index.popularity, kind="stable")
    shown = by_popularity[norms[by_popularity] > 1e-6][:most]
    if len(shown) < 3:
        return []
    directions = vectors[shown] / norms[shown, None]
    centred = directions - directions.mean(axis=0)
    plane = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    plane = (plane - plane.min(axis=0)) / np.ptp(plane, axis=0).clip(min=1e-9)
    sizes = np.sqrt(index.popularity[shown] / max(index.popularity.max(), 1e-9))

    cosines = np.nan_to_num([found[shown] for item in shown if (found := scorer.similarity(item)) is not None])
    np.fill_diagonal(cosines, -np.inf)
    nearest = np.argsort(-cosines, axis=1)[:, : min(NEIGHBOURS, len(shown) - 1)]
    points = []
    for at, (title, (x, y)) in enumerate(zip(index.catalogue.titles.gather(shown), plane.tolist(), strict=True)):
        neighbours = [(int(other), round(float(cosines[at, other]), 2)) for other in nearest[at]]
        points.append(MapPoint(title, round(x, 3), round(y, 3), round(float(sizes[at]), 2), neighbours))
    return points
