"""How courses are run: which are assigned, which items are runs of one course, and whom to invite."""

import time
from typing import Annotated, Literal

from fastapi import Form, HTTPException, Response

from nextlesson.service.console.finding import FormId, PageNumber, item_number, items_meant, paged
from nextlesson.service.console.session import Console, SignedIn, back_to, section
from nextlesson.service.http.schemas import Id
from nextlesson.service.limits import MAX_INVITEES
from nextlesson.spreadsheets import without_formulas
from nextlesson.store import items, versions
from nextlesson.store.facts import BY_HAND

router = section(prefix="/catalogue")
INVITEES_SHOWN, GROUPS_PER_PAGE = 50, 10


@router.get("/assigned")
def assigned(console: SignedIn, page: PageNumber = 1) -> Response:
    index = console.worker.models.now().engine.index
    catalogue, evidence = index.catalogue, dict[int, list[str]]()
    for item in (*index.statistics.assigned, *catalogue.ids.filter(catalogue.column("assigned").is_not_null())):
        evidence[int(index.courses.of_item[catalogue.numbers[item]])] = []
    for each in index.statistics.assignments:
        evidence.setdefault(int(index.courses.of_item[catalogue.numbers[each.item]]), []).append(each.evidence)
    return console.page("assigned", found=paged(list(evidence.items()), page), index=index, catalogue=catalogue)


@router.post("/assigned")
def overrule(
    console: SignedIn, item: FormId, assigned: Annotated[Literal["true", "false", "infer"], Form()]
) -> Response:
    index = console.worker.models.now().engine.index
    runs = index.catalogue.ids.gather(index.courses.runs_of(item_number(index.catalogue, item)))
    _change(console, {run: {"assigned": None if assigned == "infer" else assigned} for run in runs})
    return back_to("/catalogue/item", item=item, done="relearn")


@router.get("/runs")
def runs(console: SignedIn, page: PageNumber = 1) -> Response:
    index = console.worker.models.now().engine.index
    return console.page(
        "runs",
        found=paged(index.courses.groups(), page, GROUPS_PER_PAGE),
        catalogue=index.catalogue,
        is_stated=index.courses.is_stated,
        now=time.time(),
    )


@router.post("/runs/split")
def split(console: SignedIn, item: FormId) -> Response:
    """The item becomes a course of its own, and the other runs stay together."""
    index = console.worker.models.now().engine.index
    catalogue, number = index.catalogue, item_number(index.catalogue, item)
    others = [catalogue.ids[run] for run in index.courses.runs_of(number) if run != number]
    is_named = (catalogue.column("run_of") == item).any()
    _change(console, {other: {"run_of": others[-1]} for other in others if is_named} | {item: {"run_of": item}})
    return back_to("/catalogue/item", item=item, done="relearn")


@router.post("/runs/join")
def join(console: SignedIn, item: FormId, other: FormId) -> Response:
    """`other` is an id or a title."""
    index = console.worker.models.now().engine.index
    catalogue, courses, own = index.catalogue, index.courses, index.courses.runs_of(item_number(index.catalogue, item))
    meant = {int(courses.of_item[each]) for each in items_meant(catalogue, other) if each not in own}
    if len(meant) != 1:
        problem = "Several courses match" if meant else "No other course matches"
        raise HTTPException(422, f"{problem} “{other}”. Go back, and give the other course's id.")
    course = catalogue.column("run_of")[number := meant.pop()] or catalogue.ids[number]
    _change(console, {catalogue.ids[run]: {"run_of": course} for run in own})
    return back_to("/catalogue/item", item=item, done="relearn")


@router.get("/invite")
def invite(console: SignedIn, item: Id) -> Response:
    engine = console.worker.models.now().engine
    number = item_number(engine.catalogue, item)
    found = engine.learners_for(item, INVITEES_SHOWN).to_dicts()
    return console.page("invite", number=number, catalogue=engine.catalogue, found=found, most=MAX_INVITEES)


@router.post("/invite")
def download_invitees(console: SignedIn, item: FormId, k: Annotated[int, Form(ge=1, le=MAX_INVITEES)]) -> Response:
    content = without_formulas(console.worker.models.now().engine.learners_for(item, k)).write_csv(include_bom=True)
    return Response(content, 200, {"Content-Disposition": 'attachment; filename="learners.csv"'}, "text/csv")


def _change(console: Console, changes: dict[str, dict[str, str | None]]) -> None:
    """Lists follow at once, and a new model learns the same."""
    with console.worker.store.writing() as connection:
        items.amend(connection, BY_HAND, changes)
        versions.relearn(connection)
