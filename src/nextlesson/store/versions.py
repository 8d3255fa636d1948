"""Model versions and training runs. Model files are stored in the database, so all workers share them."""

import json
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from nextlesson import persistence
from nextlesson.errors import InputError
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.store import schema
from nextlesson.store.database import Store, among, as_json, bump, insert_new
from nextlesson.store.state import State, state_in

TRAINING, LIVE, KEPT, REJECTED = "training", "live", "kept", "rejected"
FAILED, INTERRUPTED, RETIRED = "failed", "interrupted", "retired"
PART_BYTES = 4 * 2**20  # each is a short write, so that events keep arriving while a model is stored
MAX_LISTED = 50
_models, _parts = schema.models, schema.model_parts


@dataclass(frozen=True)
class Version:
    id: int
    status: str
    cause: str
    started: float
    touched: float
    last_seq: int
    erasures: int
    rules: int
    progress: float
    note: str
    figures: dict[str, Any]


def name_of(version: int | None) -> str:
    """The model's name in API responses."""
    return "popular" if version is None else f"auto-{version}"


def listed(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Version]:
    """Newest first."""
    rows = connection.execute(sa.select(_models).where(*conditions).order_by(_models.c.id.desc()).limit(MAX_LISTED))
    return [Version(**{**row, "figures": json.loads(row["figures"])}) for row in rows.mappings()]


def find(connection: sa.Connection, version: int | None) -> Version | None:
    return next(iter(listed(connection, _models.c.id == version)), None)


def running(runs: list[Version]) -> Version | None:
    """The newest of these, if it is still training."""
    return runs[0] if runs and runs[0].status == TRAINING else None


def begin(connection: sa.Connection, cause: str, state: State) -> int:
    """Record a new training run on the store as of `state`, and return its id."""
    number, now = (connection.scalar(sa.select(sa.func.max(_models.c.id))) or 0) + 1, time.time()
    run = Version(number, TRAINING, cause, now, now, state.last_seq, state.erasures, state.rules, 0, "Starting", {})
    connection.execute(_models.insert().values(vars(run) | {"figures": "{}"}))
    connection.execute(schema.state.update().values(is_training_wanted=False))
    return number


def update_run(connection: sa.Connection, version: int, **changes: Any) -> bool:
    """False if the run has ended, for example because another worker marked it as interrupted."""
    is_running = (_models.c.id == version) & (_models.c.status == TRAINING)
    return bool(connection.execute(_models.update().where(is_running).values(touched=time.time(), **changes)).rowcount)


def finish(connection: sa.Connection, version: int, status: str, note: str, figures: dict[str, Any]) -> None:
    """`KEPT` puts the model live."""
    was_running = update_run(connection, version, status=status, note=note, progress=1, figures=as_json(figures))
    if was_running and status == KEPT:
        _put_live(connection, version)


def roll_back(connection: sa.Connection, version: int | None) -> int:
    """By default, to the newest kept model that is older than the live one."""
    if version is None:
        found = listed(connection, _models.c.status == KEPT, _models.c.id < (state_in(connection).model or 0))
    else:
        found = listed(connection, _models.c.status.in_([LIVE, KEPT, REJECTED]), _models.c.id == version)
    if not found:
        raise InputError("id: no such earlier model is kept. Choose one whose status is kept or rejected.")
    _put_live(connection, found[0].id)
    return found[0].id


def _put_live(connection: sa.Connection, version: int) -> None:
    now = time.time()
    connection.execute(_models.update().where(_models.c.status == LIVE).values(status=KEPT, touched=now))
    connection.execute(_models.update().where(_models.c.id == version).values(status=LIVE, touched=now))
    connection.execute(schema.state.update().values(model=version))


def withdraw(connection: sa.Connection) -> None:
    """No model stays live."""
    connection.execute(_models.update().where(_models.c.status == LIVE).values(status=RETIRED, touched=time.time()))
    connection.execute(schema.state.update().values(model=None))


def request_training(connection: sa.Connection) -> None:
    connection.execute(schema.state.update().values(is_training_wanted=True))


def relearn(connection: sa.Connection) -> None:
    """Something that models learn from was taken back, so a new one is trained, with no warm start."""
    bump(connection, "erasures")
    if state_in(connection).model is not None or running(listed(connection)):
        request_training(connection)


def save(store: Store, version: int, artifact: ModelArtifact) -> None:
    with tempfile.TemporaryDirectory() as folder:
        persistence.save(artifact.without_learners(), path := Path(folder, "model"))
        with path.open("rb") as file:
            for number, content in enumerate(iter(lambda: file.read(PART_BYTES), b"")):
                with store.writing() as connection:
                    connection.execute(_parts.insert().values(model=version, number=number, content=content))


def load(store: Store, version: int) -> ModelArtifact:
    parts = sa.select(_parts.c.content).where(_parts.c.model == version).order_by(_parts.c.number)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, f"model {version}")).open("wb") as file, store.reading() as connection:
            file.writelines(connection.scalars(parts))
        return persistence.load(path)


def save_insights(connection: sa.Connection, version: int, insights: dict[str, Any]) -> None:
    insert_new(connection, schema.insights, [(version, name, as_json(each)) for name, each in insights.items()])


def insight(connection: sa.Connection, name: str) -> Any:
    """The live model's, or None."""
    table = schema.insights
    is_wanted = (table.c.model == state_in(connection).model) & (table.c.name == name)
    return json.loads(connection.scalar(sa.select(table.c.content).where(is_wanted)) or "null")


def expired(connection: sa.Connection, keep: int, oldest: float) -> list[int]:
    """The versions to delete: all but the live one and the newest `keep`, and any replaced before `oldest`."""
    stored = listed(connection, _models.c.id.in_(sa.select(_parts.c.model)), _models.c.status.not_in([LIVE, TRAINING]))
    usable = [each for each in stored if each.status in (KEPT, REJECTED) and each.touched >= oldest]
    usable.sort(key=lambda each: (each.status == KEPT, each.touched), reverse=True)
    return [each.id for each in stored if each not in usable[:keep]]


def retire(connection: sa.Connection, numbers: list[int]) -> None:
    is_named = among(_models.c.id, numbers) & (_models.c.status != LIVE)
    for table in (_parts, schema.insights):
        connection.execute(table.delete().where(table.c.model.in_(sa.select(_models.c.id).where(is_named))))
    connection.execute(_models.update().where(is_named, _models.c.status.in_([KEPT, REJECTED])).values(status=RETIRED))
