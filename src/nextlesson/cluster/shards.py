"""Sharding a Parquet log by learner. Only cluster tasks read the events, never the driver."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import ray.data

from nextlesson.errors import InputError
from nextlesson.files import OWNER_ONLY

COLUMNS = ("learner", "item", "time", "type", "rating", "id")
ROWS_PER_TASK = 2_000_000


@dataclass(frozen=True)
class Shards:
    folder: Path
    count: int

    def events(self, number: int) -> pl.DataFrame:
        """In the order of the files' rows, which decides between equal times."""
        pieces = sorted(self.folder.glob(f"shard-{number}/*.parquet"))
        return pl.concat(map(pl.read_parquet, pieces), how="diagonal_relaxed") if pieces else pl.DataFrame()

    def write_learners(self, learners: pl.DataFrame | None) -> None:
        """Shard the learners table, so that one task reads all of it and the others load only their rows."""
        if learners is not None:
            write_atomic_parquet(learners.clear(), self.folder / "learners" / "none.parquet")
            _write_shards(learners, self.count, lambda shard: self.folder / "learners" / f"{shard}.parquet")

    def learners(self, number: int) -> pl.DataFrame | None:
        paths = (self.folder / "learners" / f"{name}.parquet" for name in (number, "none"))
        return next((pl.read_parquet(path) for path in paths if path.exists()), None)


def parquet_files(sources: Sequence[str]) -> dict[Path, int]:
    """Check the files, and return each one's row count from its footer."""
    paths = [Path(each).resolve() for each in sources]
    files = [file for path in paths for file in (sorted(path.rglob("*.parquet")) if path.is_dir() else [path])]
    if not files:
        raise InputError(f"{sources[0]} holds no .parquet file. A cluster reads Parquet only.")
    rows = {}
    for file in files:
        try:
            names = pl.scan_parquet(file, glob=False).collect_schema().names()
            rows[file] = pl.scan_parquet(file, glob=False).select(pl.len()).collect().item()
        except (pl.exceptions.PolarsError, OSError):
            raise InputError(f"Cannot read {file} as Parquet. A cluster reads Parquet only.") from None
        if missing := {"learner", "item"} - set(names):
            raise InputError(
                f"{file} has no column {min(missing)!r}. On a cluster they are named: {', '.join(COLUMNS)}."
            )
    if not sum(rows.values()):
        raise InputError("The files hold no events.")
    return rows


@contextmanager
def sharded(files: Mapping[Path, int], count: int, beside: Path) -> Iterator[Shards]:
    """Shard the events into a temporary folder next to the output, which every node can reach."""
    folder = Path(tempfile.mkdtemp(prefix=f".{beside.name}.", dir=beside.resolve().parent))
    pieces = [(str(file), start) for file, rows in files.items() for start in range(0, rows, ROWS_PER_TASK)]
    tasks = [{"number": number, "file": file, "start": start} for number, (file, start) in enumerate(pieces)]
    try:
        ray.data.from_items(tasks, override_num_blocks=len(tasks)).map(
            _shard_events, fn_args=(folder, count)
        ).materialize()
        yield Shards(folder, count)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_atomic_parquet(frame: pl.DataFrame, path: Path) -> None:
    """Write and then rename, so that a retried task leaves no partial or duplicate file."""
    path.parent.mkdir(0o700, exist_ok=True)
    frame.write_parquet(scratch := path.with_suffix(".part"))
    scratch.chmod(OWNER_ONLY)
    scratch.replace(path)


def _shard_events(task: dict[str, Any], folder: Path, count: int) -> dict[str, int]:
    rows = pl.scan_parquet(task["file"], glob=False).slice(int(task["start"]), ROWS_PER_TASK)
    frame = rows.select(name for name in COLUMNS if name in rows.collect_schema()).collect()
    _write_shards(frame, count, lambda shard: folder / f"shard-{shard}" / f"{task['number']:08}.parquet")
    return {"rows": len(frame)}


def _write_shards(frame: pl.DataFrame, count: int, path_of: Callable[[int], Path]) -> None:
    """Partition by the normalised learner id, so that all spellings of one learner are in one shard."""
    shard = pl.col("learner").cast(pl.String).str.strip_chars().str.to_lowercase().str.strip_suffix(".0").hash() % count
    for (number,), part in frame.group_by(shard.alias("__shard__")):
        write_atomic_parquet(part, path_of(number))
