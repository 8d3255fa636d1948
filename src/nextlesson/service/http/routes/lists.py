"""What to take next."""

from typing import Annotated, Any

import msgspec
from fastapi import HTTPException, Query, Request, Response

from nextlesson.pipeline.results import Recommendation
from nextlesson.service.http.auth import CurrentWorker, guarded, secret_of
from nextlesson.service.http.schemas import (
    Id,
    Invitees,
    Language,
    Length,
    Opened,
    Problem,
    RecommendationRequest,
    Recommendations,
    Shown,
)
from nextlesson.service.limits import MAX_INVITEES, MAX_STEPS
from nextlesson.service.serving.engine import Answer, Engine
from nextlesson.service.serving.list_requests import ListRequest
from nextlesson.service.serving.model_manager import Snapshot
from nextlesson.store import impact
from nextlesson.store.identities import canonical_id
from nextlesson.store.state import current

router = guarded("read", "plugin", tag="lists")
read_router, admin_router = guarded("read", tag="lists"), guarded("admin", tag="lists")
Learner = Annotated[Id, Query(examples=["ana"])]
Item = Annotated[Id, Query(examples=["sql-2"])]
_NO_ITEM: dict[int | str, dict[str, Any]] = {404: {"model": Problem, "description": "There is no such item."}}


@router.get("/v1/recommendations", response_model=Recommendations)
async def recommendations(
    request: Request,
    worker: CurrentWorker,
    learner: Learner,
    k: Length = 10,
    language: Language = "en",
    shown: Shown = False,
) -> Response:
    """A learner's next items, best first. An unknown learner gets a newcomer's list."""
    body = await worker.answers.submit(ListRequest(secret_of(request.headers["authorization"]), learner, k, language))
    if body is None:
        raise HTTPException(401, "The key has just been revoked.")
    if shown:
        snapshot, answer = await worker.models.fresh(current(worker.store)), msgspec.json.decode(body, type=Answer)
        await worker.receivers.impressions.submit(
            impact.Impression(learner, answer.model, snapshot.experiment, [each.item for each in answer.items])
        )
    return Response(body, media_type="application/json")


@router.post("/v1/recommendations", response_model=Recommendations)
def recommendations_for(request: Request, worker: CurrentWorker, sent: RecommendationRequest) -> Response:
    """The same, from a posted history, attributes and filters, on top of what is stored on `learner`.

    Posted attributes open an item's audience only for a key that could store them: one with the scope `write`.
    """
    snapshot, learner = worker.models.now(), sent.learner and canonical_id(worker.store, sent.learner)
    engine, asked = snapshot.engine_for(learner), {name: value for name, value in sent if name != "shown"}
    asked["learner"] = learner
    asked |= {name: list(map(snapshot.item_id, asked[name])) for name in ("history", "only", "exclude") if asked[name]}
    recommender = engine.recommender if request.state.key.allows("write") else engine.read_only_recommender
    found = recommender.recommend(**asked)
    if sent.shown and learner:
        worker.receivers.show(
            [impact.Impression(learner, engine.model, snapshot.experiment, [each.item for each in found])]
        )
    return _reply(engine, found)


@router.post("/v1/opened", status_code=204)
def opened(worker: CurrentWorker, sent: Opened) -> None:
    """The learner followed the link to an item that they were `shown`. It counts on the Impact page only."""
    learner, item = canonical_id(worker.store, sent.learner), worker.models.now().item_id(sent.item)
    with worker.store.writing() as connection:
        impact.opened(connection, learner, item)


@read_router.get("/v1/continue", response_model=Recommendations)
def unfinished(worker: CurrentWorker, learner: Learner, k: Length = 10, language: Language = "en") -> Response:
    """What the learner was assigned, or has looked at, started or failed, most worth resuming first."""
    engine, learner = worker.models.now().engine, canonical_id(worker.store, learner)
    return _reply(engine, engine.recommender.unfinished(learner, k=k, language=language))


@read_router.get("/v1/similar", response_model=Recommendations, responses=_NO_ITEM)
def similar(
    worker: CurrentWorker, item: Item, learner: Id | None = None, k: Length = 10, language: Language = "en"
) -> Response:
    """The items most like one item, among those open to someone who has finished it."""
    snapshot, learner = worker.models.now(), learner and canonical_id(worker.store, learner)
    engine, item = snapshot.engine, _known(snapshot, "item", item)
    return _reply(engine, engine.recommender.similar(item, k, learner=learner, language=language))


@admin_router.get("/v1/learners-for", response_model=Invitees, responses=_NO_ITEM)
def learners_for(
    worker: CurrentWorker, item: Item, k: Annotated[int, Query(ge=1, le=MAX_INVITEES)] = 50, language: Language = "en"
) -> dict[str, Any]:
    """Whom to invite to a course, best first, among those who may join it."""
    snapshot = worker.models.now()
    found = snapshot.engine.learners_for(_known(snapshot, "item", item), k, language)
    return {"learners": found.to_dicts(), "model": snapshot.engine.model}


@read_router.get("/v1/path", response_model=Recommendations, responses=_NO_ITEM)
def path(
    worker: CurrentWorker,
    learner: Learner,
    goal: Id | None = None,
    steps: Annotated[int, Query(ge=1, le=MAX_STEPS)] = 5,
    language: Language = "en",
) -> Response:
    """The steps to `goal`, in order and ending with it. With no goal, a plan of `steps`."""
    snapshot, learner = worker.models.now(), canonical_id(worker.store, learner)
    engine, goal = snapshot.engine_for(learner), goal and _known(snapshot, "goal", goal)
    return _reply(engine, engine.recommender.path(learner, goal, steps=steps, language=language))


def _known(snapshot: Snapshot, field: str, given: str) -> str:
    if snapshot.engine.index.number_of(item := snapshot.item_id(given)) is None:
        raise HTTPException(404, f"{field}: there is no item {item!r}. Give an item's id, not its title.")
    return item


def _reply(engine: Engine, found: list[Recommendation]) -> Response:
    return Response(msgspec.json.encode(Answer(found, engine.model)), media_type="application/json")
