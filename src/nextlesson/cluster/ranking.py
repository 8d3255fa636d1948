"""Batch recommendation on Ray: one task for each shard of learners, and one Parquet file from each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import ray.data

from nextlesson import persistence
from nextlesson.cluster.connection import connected
from nextlesson.cluster.shards import Shards, parquet_files, sharded, write_atomic_parquet
from nextlesson.errors import InputError
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.recommender import Recommender
from nextlesson.sources.reading import SideTables, read, read_changes
from nextlesson.training.updates import with_events, with_side_tables

MAX_EVENTS_PER_TASK = 2_000_000
TASKS_PER_NODE = 4


def recommend_all(
    address: str, model: Path, sources: Sequence[str], tables: Mapping[str, Any], options: Mapping[str, Any],
    request: Mapping[str, Any], output: Path,
) -> int:  # fmt: skip
    """Write lists for every learner in `sources`, and return the row count. The folder appears atomically."""
    if output.exists() or not output.resolve().parent.is_dir():
        raise InputError(f"Cannot make the folder {output}. Give a new name, in a folder that exists.")
    files = parquet_files(sources)
    persistence.load(model)  # a bad file should fail before the cluster does any work
    with connected(address) as nodes:
        count = max(TASKS_PER_NODE * nodes, 1 + sum(files.values()) // MAX_EVENTS_PER_TASK)
        with sharded(files, count, output) as shards:
            model = model.resolve()
            if any(tables.values()):
                ray.data.range(1).map(_apply_side_tables, fn_args=(shards, model, tables, options)).materialize()
                model = shards.folder / "model"
            tasks = ray.data.range(count, override_num_blocks=count)
            done = tasks.map(_rank_shard, fn_args=(shards, model, options, request)).take_all()
            for leftover in (shards.folder / "lists").glob("*.part"):
                leftover.unlink()
            (shards.folder / "lists").rename(output)
    return sum(each["rows"] for each in done)


def _apply_side_tables(
    task: dict[str, int], shards: Shards, model: Path, tables: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, int]:
    """Read the side tables once: save the model with the items and prerequisites, and shard the learners."""
    artifact = persistence.load(model)
    given = tables["items"], tables["learners"], tables["prerequisites"]
    sides = read_changes(
        *given, artifact.index.catalogue.table, artifact.learner_table, {**artifact.reading, **options}
    )
    shards.write_learners(sides.learners)
    persistence.save(with_side_tables(artifact, replace(sides, learners=None)), shards.folder / "model")
    return task


def _rank_shard(
    task: dict[str, int], shards: Shards, model: Path, options: Mapping[str, Any], request: Mapping[str, Any]
) -> dict[str, int]:
    if (events := shards.events(task["id"])).is_empty():
        return {"rows": 0}
    artifact = _loaded(model)
    if (learners := shards.learners(task["id"])) is not None:
        artifact = with_side_tables(artifact, SideTables(None, learners, None))
    data = read(events, **{**artifact.reading, **options})
    own = data.events["learner"].unique(maintain_order=True)
    lists = Recommender(with_events(artifact, data)).recommend_all(learners=own, **request)
    write_atomic_parquet(lists, shards.folder / "lists" / f"part-{task['id']:05}.parquet")
    return {"rows": len(lists)}


@lru_cache(maxsize=1)
def _loaded(model: Path) -> ModelArtifact:
    """Cached, since a worker process handles several shards."""
    return persistence.load(model)
