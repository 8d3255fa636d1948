"""Data-parallel training with Ray Train: each worker runs the single-machine code on its shard."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import ray.train
import torch
from numpy.typing import ArrayLike, NDArray
from ray.train.torch import TorchTrainer
from torch import distributed

from nextlesson import persistence
from nextlesson.cluster.connection import connected
from nextlesson.cluster.shards import Shards, parquet_files, sharded
from nextlesson.data.attributes import AttributeSchema
from nextlesson.data.dataset import Dataset
from nextlesson.data.process_group import ProcessGroup
from nextlesson.data.training_log import TrainingLog
from nextlesson.errors import InputError, NextlessonError
from nextlesson.files import OWNER_ONLY, write_atomically
from nextlesson.models.registry import settings_of
from nextlesson.sources.reading import read, spelt_as_in
from nextlesson.training.fit import fit_log, new_run

T = TypeVar("T")
MAX_RESTARTS = 3


@dataclass(frozen=True)
class TrainingJob:
    settings: Mapping[str, Any]
    seed: int
    text_model: str | None


class _TorchProcessGroup(ProcessGroup):
    """Collectives over the torch.distributed group that Ray Train has set up."""

    def __init__(self) -> None:
        self.size, self.rank = distributed.get_world_size(), distributed.get_rank()

    def each(self, own: T) -> Iterator[T]:
        for rank in range(self.size):
            distributed.broadcast_object_list(objects := [own], src=rank)
            yield objects[0]

    def sum(self, own: ArrayLike) -> NDArray[Any]:
        total = np.array(own)
        distributed.all_reduce(torch.from_numpy(total.reshape(-1)))
        return total


def train(
    address: str,
    sources: Sequence[str],
    options: Mapping[str, Any],
    job: TrainingJob,
    workers: int | None,
    output: Path,
) -> None:
    """Write an `auto` model that holds no learners. By default there is a worker on each node."""
    files = parquet_files(sources)
    settings_of("auto", job.settings)
    with connected(address) as nodes:
        count, processors = workers or nodes, int(ray.cluster_resources().get("CPU", 0))
        if not 0 < count <= processors:
            raise InputError(f"The cluster has {processors} processors, and {count} workers need one each.")
        each = min(processors // count, *(int(node["Resources"].get("CPU", 0)) or processors for node in ray.nodes()))
        with sharded(files, count, output) as shards:
            TorchTrainer(
                lambda: _train_shard(shards, options, job),
                scaling_config=ray.train.ScalingConfig(num_workers=count, resources_per_worker={"CPU": each}),
                run_config=ray.train.RunConfig(
                    storage_path=str(shards.folder), failure_config=ray.train.FailureConfig(MAX_RESTARTS)
                ),
            ).fit()
            if (error_file := shards.folder / "error").exists():
                raise InputError(error_file.read_text("utf-8"))
            with write_atomically(output, OWNER_ONLY) as file:
                file.write((shards.folder / "model").read_bytes())


def _train_shard(shards: Shards, options: Mapping[str, Any], job: TrainingJob) -> None:
    """Input errors are written to a file, not raised, since Ray would retry the job."""
    process_group, problem = _TorchProcessGroup(), ""
    try:
        data, schema = _read_shard(shards, process_group.rank, options)
        run = new_run(data, job.seed, None)
    except NextlessonError as error:
        problem = str(error)
    try:
        if problem := max(process_group.each(problem)):
            raise InputError(problem)
        schema = next(process_group.each(schema))  # broadcast from rank 0 only
        if (own := shards.learners(process_group.rank)) is not None:
            ids = spelt_as_in(data.events["learner"].unique(), own["learner"])
            data = replace(data, learners=own.with_columns(learner=ids))
        training = TrainingLog.of(data.encoded(schema, process_group), data.prerequisites)
        artifact = fit_log(data, training, data.learner_table(), "auto", job.settings, job.text_model, run)
    except NextlessonError as error:
        (shards.folder / "error").write_text(str(error), "utf-8")
        return
    if process_group.rank == 0:
        persistence.save(artifact.without_learners(), shards.folder / "model")


def _read_shard(shards: Shards, number: int, options: Mapping[str, Any]) -> tuple[Dataset, AttributeSchema]:
    """Rank 0 also reads the learners table, and shards it."""
    if (events := shards.events(number)).is_empty():
        raise InputError("The log has too few learners to be shared out. Train it without --cluster.")
    data = read(events, **{name: given for name, given in options.items() if name != "learners" or number == 0})
    shards.write_learners(data.learners)
    schema = AttributeSchema() if data.learners is None else AttributeSchema.infer(data.learners, data.gate_only)
    return replace(data, learners=None), schema
