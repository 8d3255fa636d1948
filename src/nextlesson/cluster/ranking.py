"""Everyone's lists, a share of the learners to a task, as a folder of Parquet files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import ray.data

from nextlesson import persistence
from nextlesson.cluster.connection import connected
from nextlesson.cluster.shards import Shares, dealt, parquet_files, write_whole
from nextlesson.errors import InputError
from nextlesson.recommender import Recommender
from nextlesson.sources.reading import Sides, read, read_changes
from nextlesson.training.fit import Trained
from nextlesson.training.updates import with_events, with_sides

MOST_EVENTS_PER_TASK = 2_000_000
TASKS_PER_NODE = 4


def recommend_all(
    address: str, model: Path, sources: Sequence[str], tables: Mapping[str, Any], options: Mapping[str, Any],
    request: Mapping[str, Any], output: Path,
) -> int:  # fmt: skip
    """For everyone in `sources`, from their events there. The folder appears whole or not at all."""
    if output.exists() or not output.resolve().parent.is_dir():
        raise InputError(f"Cannot make the folder {output}. Give a new name, in a folder that exists.")
    files = parquet_files(sources)
    persistence.load(model)
    with connected(address) as nodes:
        count = max(TASKS_PER_NODE * nodes, 1 + sum(files.values()) // MOST_EVENTS_PER_TASK)
        with dealt(files, count, output) as shares:
            ray.data.range(1).map(_prepare, fn_args=(shares, model.resolve(), tables, options)).materialize()
            tasks = ray.data.range(count, override_num_blocks=count)
            done = tasks.map(_rank_share, fn_args=(shares, options, request)).take_all()
            for leftover in (shares.folder / "lists").glob("*.part"):
                leftover.unlink()
            (shares.folder / "lists").rename(output)
    return sum(each["rows"] for each in done)


def _prepare(
    task: dict[str, int], shares: Shares, model: Path, tables: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, int]:
    """The side tables are read once: the model takes in the items and prerequisites, and the learners are dealt out."""
    trained = persistence.load(model)
    if any(tables.values()):
        given = tables["items"], tables["learners"], tables["prerequisites"]
        sides = read_changes(*given, trained.shelf.catalogue.table, trained.roster, {**trained.reading, **options})
        shares.deal_learners(sides.learners)
        trained = with_sides(trained, replace(sides, learners=None))
    persistence.save(trained, shares.folder / "model")
    return task


def _rank_share(
    task: dict[str, int], shares: Shares, options: Mapping[str, Any], request: Mapping[str, Any]
) -> dict[str, int]:
    if (events := shares.events(task["id"])).is_empty():
        return {"rows": 0}
    trained = _loaded(shares.folder / "model")
    if (learners := shares.learners(task["id"])) is not None:
        trained = with_sides(trained, Sides(None, learners, None))
    data = read(events, **{**trained.reading, **options})
    own = data.events["learner"].unique(maintain_order=True)
    lists = Recommender(with_events(trained, data)).recommend_all(learners=own, **request)
    write_whole(lists, shares.folder / "lists" / f"part-{task['id']:05}.parquet")
    return {"rows": len(lists)}


@lru_cache(maxsize=1)
def _loaded(model: Path) -> Trained:
    """A worker process takes one share after another."""
    return persistence.load(model)
