"""Learners' records, imports, models and keys."""

from typing import Annotated, Any

from fastapi import HTTPException, Query, Request

from nextlesson.service.http.auth import CurrentWorker, guarded
from nextlesson.service.http.schemas import Id, NewKey, Problem
from nextlesson.service.retraining.scheduler import ask_for_training
from nextlesson.store import import_records, keys, learners, versions
from nextlesson.store.importing import undoing
from nextlesson.store.state import state_in

router, records_router = guarded("admin", tag="administration"), guarded("plugin", "admin", tag="administration")


@records_router.get("/v1/learners")
def learner_record(worker: CurrentWorker, learner: Id) -> dict[str, Any]:
    """All that is held on a learner. For an unknown one, `events` is empty."""
    return learners.record(worker.store, learner)


@records_router.delete("/v1/learners")
def erase_learner(worker: CurrentWorker, learner: Id) -> dict[str, int]:
    """Erase a learner, for good. Their earlier events are refused if they come again."""
    return {"erased_events": learners.erase(worker.store, learner)}


@router.get("/v1/imports")
def imports(worker: CurrentWorker) -> dict[str, list[dict[str, Any]]]:
    """Every import, newest first: its files, when, by which key, and what it added, changed and skipped."""
    with worker.store.reading() as connection:
        return {"imports": [record.summary() for record in import_records.listed(connection)]}


@router.delete("/v1/imports", responses={404: {"model": Problem, "description": "No such import."}})
def undo_import(worker: CurrentWorker, id: Id) -> dict[str, Any]:
    """Take an import back, with all its effects. The next model is trained without it."""
    try:
        return undoing.undo(worker.store, id).summary()
    except undoing.NoSuchImportError as error:
        raise HTTPException(404, f"id: {error}") from None


@router.get("/v1/models")
def models(worker: CurrentWorker) -> dict[str, Any]:
    """The newest training runs, and which model is live. A failed or rejected run's `note` says why."""
    with worker.store.reading() as connection:
        state, runs = state_in(connection), versions.listed(connection)
    shown = ("id", "status", "cause", "started", "progress", "note", "figures")
    return {
        "live": versions.name_of(state.model),
        "is_training_waiting": bool(state.is_training_wanted),
        "models": [{"name": versions.name_of(run.id), **{name: vars(run)[name] for name in shown}} for run in runs],
    }


@router.post("/v1/models/retrain", status_code=202)
def retrain(worker: CurrentWorker) -> dict[str, str]:
    """Start a training run, after any that is under way."""
    with worker.store.writing() as connection:
        ask_for_training(connection)
    return {"follow": "/v1/models"}


@router.post("/v1/models/rollback")
def roll_back(
    worker: CurrentWorker, id: Annotated[str | None, Query(pattern=r"^(auto-)?[0-9]{1,9}$")] = None
) -> dict[str, str]:
    """Put a kept model live: by default, the newest that is older than the live one."""
    with worker.store.writing() as connection:
        number = versions.roll_back(connection, int(id.removeprefix("auto-")) if id else None)
    worker.models.follow()
    return {"live": versions.name_of(number)}


@router.get("/v1/keys")
def list_keys(worker: CurrentWorker) -> list[keys.Key]:
    return list(keys.by_digest(worker.store).values())


@router.post("/v1/keys")
def create_key(worker: CurrentWorker, wanted: NewKey) -> dict[str, Any]:
    """The reply is the only place where `key` is ever shown."""
    key, secret = keys.create(worker.store, wanted.name, wanted.scopes)
    return {**vars(key), "key": secret}


@router.delete("/v1/keys", status_code=204, responses={404: {"model": Problem, "description": "No such key."}})
def revoke_key(request: Request, worker: CurrentWorker, id: Id) -> None:
    """A key cannot revoke itself, so that no one locks themselves out."""
    if id == request.state.key.id:
        raise HTTPException(
            422, "id: that is the key of this request. Revoke it with another, or with `nextlesson keys`."
        )
    if not keys.revoke(worker.store, id):
        raise HTTPException(404, "id: there is no key with that id.")
