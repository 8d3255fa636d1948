"""One learner's history and list, and what a list would be."""

import json
from typing import Annotated, Any

from fastapi import Form, Query, Response

from nextlesson.service.console.finding import PageNumber, Words, items_meant, offered_titles, paged
from nextlesson.service.console.session import PAGE_ROWS, SignedIn, back_to, section
from nextlesson.service.http.schemas import Id
from nextlesson.service.learner import page as learner_page
from nextlesson.service.serving.engine import Engine
from nextlesson.store import identities, learners

router = section(prefix="/learners")
LISTED, MAX_CHOICES, MAX_VALUES, MAX_PLACE = 10, 8, 200, 2_000
_FIELD = "has:"  # starts the name of an attribute's field


@router.get("")
def search(console: SignedIn, q: Words = "", after: Words = "") -> Response:
    found = learners.search(console.worker.store, q.strip(), after, PAGE_ROWS + 1)
    return console.page("learners", q=q, after=after, rows=found[:PAGE_ROWS], has_more=len(found) > PAGE_ROWS)


@router.get("/one")
def one(console: SignedIn, learner: Id, why: Words = "", page: PageNumber = 1) -> Response:
    snapshot, record = console.worker.models.now(), learners.record(console.worker.store, learner)
    learner = record["learner"]
    engine = snapshot.engine_for(learner)
    meant = items_meant(engine.catalogue, why) if why.strip() else None
    return console.page(
        "learner",
        record=record,
        history=paged(record["events"][::-1], page, 15),
        items=engine.recommender.recommend(learner, k=LISTED),
        is_compared=engine is snapshot.compared,
        catalogue=engine.catalogue,
        titles=offered_titles(engine.catalogue),
        why=why,
        meant=meant and meant[:MAX_CHOICES],
        answer=_why_not(engine, learner, meant[0]) if meant and len(meant) == 1 else None,
    )


@router.get("/preview")
def preview(console: SignedIn, learner: Id) -> Response:
    learner = identities.canonical_id(console.worker.store, learner)
    return learner_page.page(console.worker, learner_page.Visit(learner, learner_page.language_of(console.request), ""))


@router.get("/export")
def export(console: SignedIn, learner: Id) -> Response:
    content = json.dumps(learners.record(console.worker.store, learner), indent=2, ensure_ascii=False)
    return Response(content, 200, {"Content-Disposition": 'attachment; filename="learner.json"'}, "application/json")


@router.post("/erase")
def erase(console: SignedIn, learner: Annotated[Id, Form()], is_sure: Annotated[bool, Form()]) -> Response:
    if is_sure:
        learners.erase(console.worker.store, learner)
    return back_to("/learners", done="erase" if is_sure else None)


@router.get("/what-if")
def what_if(
    console: SignedIn,
    taken: Annotated[list[str], Query(max_length=100, default_factory=list)],
    add: Words = "",
    drop: Words = "",
) -> Response:
    snapshot = console.worker.models.now()
    engine, catalogue = snapshot.engine, snapshot.engine.catalogue
    meant = items_meant(catalogue, add) if add.strip() else None
    added = [catalogue.labels[meant[0]][0]] if meant and len(meant) == 1 else []
    taken = [item for item in dict.fromkeys(taken + added) if item in catalogue.numbers and item != drop]
    choices: dict[str, dict[str, str]] = {}
    schema, written = snapshot.artifact.scorer.schema, snapshot.artifact.index.statistics.groups
    for (name, value), spelt in zip(schema.tokens, written, strict=True):
        choices.setdefault(name, {})[value] = spelt or value
    for name, value in snapshot.artifact.index.rules.audiences.tokens:
        choices.setdefault(name, {}).setdefault(value, value)
    choices |= {each.name: {} for each in schema.numbers}
    chosen = {name: console.request.query_params.get(_FIELD + name, "") for name in choices}
    return console.page(
        "what_if",
        taken=taken,
        add="" if added else add,
        meant=None if added else meant and meant[:MAX_CHOICES],
        choices={name: dict(list(values.items())[:MAX_VALUES]) for name, values in choices.items()},
        chosen=chosen,
        items=engine.recommender.recommend(history=taken, attributes=schema.readable(chosen), k=LISTED),
        catalogue=catalogue,
        titles=offered_titles(catalogue),
    )


def _why_not(engine: Engine, learner: str, number: int) -> dict[str, Any]:
    obstacles, item = engine.why_not(learner, number), engine.catalogue.labels[number][0]
    ranking = [] if obstacles else engine.recommender.recommend(learner, k=MAX_PLACE)
    place = next((place for place, each in enumerate(ranking, 1) if each.item == item), None)
    return {"number": number, "obstacles": obstacles, "place": place, "shown": learner_page.LISTED}
