"""Training and ranking on a real Ray cluster of two nodes, beside the same on one machine."""

import subprocess
import sys
from unittest import mock

import numpy as np
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal
from ray_cluster import SETTINGS, two_nodes
from servers import wait_for

import nextlesson as nl
from nextlesson import persistence
from nextlesson.demo.academy import ASSIGNED_ITEM, BULK_ITEM, RUNS, generate_academy


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as found:
        yield found


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The log in three files that split learners, without each learner's last choice."""
    folder, academy = tmp_path_factory.mktemp("cluster"), generate_academy(learners=900)
    events = academy.events.with_row_index()
    chosen = events.filter(~pl.col("item").is_in([BULK_ITEM[0], ASSIGNED_ITEM[0], *(run for run, _, _ in RUNS)]))
    last = chosen.unique(["learner", "item"], keep="first", maintain_order=True).filter(pl.len().over("learner") > 1)
    last = last.unique("learner", keep="last")
    known = events.join(last.select("learner", cut="index"), on="learner", how="left", maintain_order="left")
    known = known.filter(pl.col("cut").is_null() | (pl.col("index") < pl.col("cut"))).drop("index", "cut")
    for number, part in enumerate(known.iter_slices(len(known) // 3 + 1)):
        (folder / "log" / f"part={number}").mkdir(parents=True)
        part.write_parquet(folder / "log" / f"part={number}" / "events.parquet")
    for name, table in (("items", academy.items), ("learners", academy.learners), ("answers", last), ("whole", known)):
        table.write_parquet(folder / f"{name}.parquet")
    return folder


def run(folder, cluster, *arguments, killing=None, status=0):
    """`killing` is part of the title of a worker process, which is killed as soon as it is at work."""
    line = [sys.executable, "-m", "nextlesson", *arguments, "--cluster", cluster.address]
    with subprocess.Popen(line, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        if killing:
            wait_for(lambda: kill_worker(killing) or process.poll() is not None, 200)
            assert process.poll() is None, process.stderr.read()
        said = process.communicate(timeout=400)[1]
    assert (process.returncode, "Traceback" in said) == (status, False), said
    return said


def is_at_work(worker, title):
    """Its compiled loops are loaded."""
    return title in " ".join(worker.cmdline()) and any("llvmlite" in each.path for each in worker.memory_maps())


def kill_worker(title):
    for worker in psutil.Process().children(recursive=True):
        try:
            if is_at_work(worker, title):
                worker.kill()
                return True
        except psutil.Error:
            continue
    return False


@pytest.fixture(scope="module")
def alone(folder):
    data = nl.read(folder / "whole.parquet", items=folder / "items.parquet", learners=folder / "learners.parquet")
    nl.train(data).save(folder / "one.model")
    return persistence.load(folder / "one.model")


@pytest.fixture(scope="module")
def models(alone, folder, cluster):
    """On one machine, and on the cluster with a worker killed while it trains."""

    sides = ("--items", "items.parquet", "--learners", "learners.parquet")
    run(
        folder,
        cluster,
        "train",
        "log",
        *sides,
        "-o",
        "cluster.model",
        killing="RayTrainWorker",
    )
    return alone, persistence.load(folder / "cluster.model")


def train_uncoarsened(rank, sharded, options, kind_of_model):
    """What a worker of the cluster runs, in a process group of the kind that Ray sets up, but saving all it counted."""
    from torch import distributed

    from nextlesson.cluster import training

    distributed.init_process_group("gloo", (sharded.folder / "group").as_uri(), rank=rank, world_size=sharded.count)
    with mock.patch.object(kind_of_model, "without_learners", lambda whole: whole):
        training._train_shard(sharded, options, training.TrainingJob({}, 0, None))
    distributed.destroy_process_group()


def assert_same_counts(one, many):
    counted = [
        name
        for name in one
        if name.startswith(("transitions", "trending", "starters", "series", "content", "popularity"))
    ]
    assert len(counted) > 20
    for name in counted:
        np.testing.assert_allclose(
            many[name].astype(float), one[name].astype(float), rtol=1e-4, atol=1e-7, err_msg=name
        )
    for name in ("trending/times", "trending/items", "trending/born"):  # as a share of a date, 1e-4 is two days
        np.testing.assert_array_equal(many[name], one[name], err_msg=name)


def test_the_counting_signals_are_those_of_one_machine_before_they_are_coarsened(alone, folder, tmp_path, monkeypatch):
    from torch.multiprocessing import spawn

    from nextlesson.cluster import shards

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", SETTINGS["GLOO_SOCKET_IFNAME"])
    sharded = shards.Shards(tmp_path, 2)
    for number, file in enumerate(shards.parquet_files([folder / "log"])):
        shards._shard_events({"number": number, "file": file, "start": 0}, sharded.folder, sharded.count)
    options = {name: folder / f"{name}.parquet" for name in ("items", "learners")}
    spawn(train_uncoarsened, (sharded, options, type(alone)), sharded.count)
    together = persistence.load(tmp_path / "model")
    assert 0 < len(together.histories) < len(alone.histories)  # the first process saw only its shard
    assert (together.scorer.arrays["trending/times"] % 3600).any()
    assert_same_counts(alone.scorer.arrays, together.scorer.arrays)


def test_the_counting_signals_are_those_of_one_machine(models):
    assert_same_counts(models[0].without_learners().scorer.arrays, models[1].scorer.arrays)
    assert (len(models[1].learner_table), models[1].scorer.schema.tokens) == (0, models[0].scorer.schema.tokens)


def test_it_is_as_accurate_within_the_interval(models, folder):
    answers, gains = pl.read_parquet(folder / "answers.parquet").select("learner", "item"), []
    for name in ("one", "cluster"):
        model = nl.load(folder / f"{name}.model").with_tables(learners=folder / "learners.parquet")
        lists = model.with_events(folder / "whole.parquet").recommend_all()
        gains.append((1 / (answers.join(lists, ["learner", "item"], "left")["rank"] + 1).log(2)).fill_null(0))
    assert abs(gains[0].mean() - gains[1].mean()) < 1.96 * gains[0].std() / len(answers) ** 0.5
    assert gains[1].mean() > 0.5


def test_the_same_model_gives_the_same_lists_although_a_worker_is_killed(models, folder, cluster):
    given = ("--events", "log", "--learners", "learners.parquet")
    run(folder, cluster, "recommend", "cluster.model", "--all", *given, "-o", "lists", killing="_rank_shard")
    model = nl.load(folder / "cluster.model").with_tables(learners=folder / "learners.parquet")
    everyone = pl.read_parquet(folder / "whole.parquet")["learner"].unique()
    wanted = model.with_events(folder / "whole.parquet").recommend_all(learners=everyone).sort("learner", "rank")
    assert_frame_equal(pl.read_parquet(folder / "lists").sort("learner", "rank"), wanted, rel_tol=1e-3)
    assert (len(list((folder / "lists").iterdir())), list(folder.glob(".lists*"))) == (8, [])
    assert {each.stat().st_mode & 0o077 for each in (folder / "lists", *(folder / "lists").iterdir())} == {0}


def test_bad_input_is_named_and_leaves_nothing(folder, cluster):
    pl.DataFrame({"user": ["a"], "item": ["b"]}).write_parquet(folder / "other.parquet")
    assert "no column 'learner'" in run(folder, cluster, "train", "other.parquet", "-o", "bad.model", status=2)
    (folder / "needs.csv").write_text("item,requires\ndata-1,data-2\ndata-2,data-1")
    assert "circle" in run(folder, cluster, "train", "log", "--prerequisites", "needs.csv", "-o", "bad.model", status=2)
    assert not list(folder.glob("*bad.model*"))
