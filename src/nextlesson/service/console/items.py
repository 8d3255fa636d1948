"""The catalogue: items, their map and prerequisites, and those that reach no one."""

import time
from typing import Annotated, Any, Literal

from fastapi import Form, Response

from nextlesson.service.console import graph
from nextlesson.service.console.finding import FormId, PageNumber, Words, item_number, matching_items, paged
from nextlesson.service.console.session import Console, SignedIn, back_to, section
from nextlesson.service.http.schemas import Id
from nextlesson.store import connections, items, prerequisites, versions
from nextlesson.store.catalogue import checked_listing
from nextlesson.store.facts import BY_HAND

router = section(prefix="/catalogue")
SIMILAR, GROUPS_PER_PAGE = 8, 8


@router.get("")
def listing(console: SignedIn, q: Words = "", page: PageNumber = 1) -> Response:
    catalogue, reach = console.worker.models.now().engine.catalogue, _insight(console, "reach")
    found, ids = matching_items(catalogue, q), catalogue.ids.to_list()
    if reach:
        found.sort(key=lambda number: -reach["takers"].get(ids[number], 0))
    return console.page("catalogue", q=q, found=paged(found, page), catalogue=catalogue, reach=reach, now=time.time())


@router.get("/item")
def one(console: SignedIn, item: Id) -> Response:
    snapshot = console.worker.models.now()
    index = snapshot.engine.index
    catalogue, needs, number = index.catalogue, index.rules.needs, item_number(index.catalogue, item)
    course, now = int(index.courses.of_item[number]), time.time()
    return console.page(
        "item",
        number=number,
        catalogue=catalogue,
        cells={name: cell for name, cell in catalogue.table.row(number, named=True).items() if cell},
        similar=[each for each in snapshot.engine.recommender.similar(item, SIMILAR) if each.why.kind != "popular"],
        needs=index.rules.needs_by_run.get(number, []),
        unlocks=[other for other, groups in needs.items() if any(course in group for group in groups)],
        blocked=index.hidden_prerequisites(now),
        course=course,
        index=index,
        evidence=[each.evidence for each in index.statistics.assignments if each.item == catalogue.ids[course]],
        reach=_insight(console, "reach"),
        is_unlisted=item in snapshot.unlisted,
        now=now,
    )


@router.post("/hide")
def hide(console: SignedIn, item: FormId, is_hidden: Annotated[bool, Form()]) -> Response:
    item_number(console.worker.models.now().engine.catalogue, item)
    with console.worker.store.writing() as connection:
        items.put(connection, BY_HAND, {item: {"hidden": "true" if is_hidden else None}})
    return back_to("/catalogue/item", item=item, done="hide" if is_hidden else "show")


@router.get("/unlisted")
def unlisted(console: SignedIn, page: PageNumber = 1) -> Response:
    snapshot = console.worker.models.now()
    catalogue = snapshot.engine.catalogue
    found = paged(sorted(catalogue.numbers[item] for item in snapshot.unlisted), page)
    return console.page("unlisted", found=found, catalogue=catalogue, reach=_insight(console, "reach"))


@router.post("/approve")
def approve(console: SignedIn, item: FormId) -> Response:
    item_number(console.worker.models.now().engine.catalogue, item)
    with console.worker.store.writing() as connection:
        items.put(connection, BY_HAND, {item: {}})
    return back_to("/catalogue/unlisted", done="approve")


@router.get("/map")
def item_map(console: SignedIn) -> Response:
    return console.page("map", points=_insight(console, "map") or [])


@router.get("/prerequisites")
def prerequisite_graph(console: SignedIn, page: PageNumber = 1) -> Response:
    index = console.worker.models.now().artifact.index
    groups = paged(graph.groups_of(index.rules.needs), page, GROUPS_PER_PAGE)
    drawings = [graph.drawn(group, index.rules.needs) for group in groups.rows]
    return console.page(
        "prerequisites", groups=groups, drawings=drawings, catalogue=index.catalogue, box=(graph.WIDTH, graph.HEIGHT)
    )


@router.get("/suggestions")
def suggestions(console: SignedIn, page: PageNumber = 1) -> Response:
    known = set(console.worker.models.now().artifact.index.prerequisites.select("item", "requires").rows())
    with console.worker.store.reading() as connection:
        rejected, found = prerequisites.rejected(connection), versions.insight(connection, "suggestions") or []
        linked = connections.find(connection)
    required = [{"item": item, "requires": other} for item, other in (linked.required if linked else ())]
    found = [
        *required,
        *(each for each in found if {name: each[name] for name in ("item", "requires")} not in required),
    ]
    pending = [
        each
        for each in found
        if (pair := (each["item"], each["requires"])) not in known and prerequisites.pair_digest(*pair) not in rejected
    ]
    return console.page(
        "suggestions", found=paged(pending, page), catalogue=console.worker.models.now().engine.catalogue
    )


@router.post("/prerequisites")
def decide(
    console: SignedIn,
    item: FormId,
    requires: FormId,
    decision: Annotated[Literal["accept", "reject", "remove"], Form()],
) -> Response:
    index = console.worker.models.now().engine.index
    with console.worker.store.writing() as connection:
        if decision == "accept":
            prerequisites.put(connection, BY_HAND, [(item, requires, None)])
            checked_listing(connection)
        else:
            # The pair may have been stated for other runs of the two courses.
            pair, stated = (
                [*map(index.course_of, (item, requires))],
                index.prerequisites.select("item", "requires").rows(),
            )
            for each in {(item, requires), *(each for each in stated if [*map(index.course_of, each)] == pair)}:
                prerequisites.remove(connection, BY_HAND, *each)
            prerequisites.reject(connection, item, requires)
    return (
        back_to("/catalogue/item", item=item, done=decision)
        if decision == "remove"
        else back_to("/catalogue/suggestions", done=decision)
    )


@router.get("/unoffered")
def unoffered(console: SignedIn, page: PageNumber = 1) -> Response:
    index, reach = console.worker.models.now().artifact.index, _insight(console, "reach")
    catalogue, now = index.catalogue, time.time()
    is_open = ~catalogue.unavailable(now) & ~index.courses.in_any_run(
        catalogue.ids.is_in([*(reach or {}).get("offered", ())]).to_numpy()
    )
    found = [
        number
        for number, (item, _, _) in enumerate(catalogue.labels if reach else ())
        if is_open[number] and item in reach["takers"]
    ]
    return console.page(
        "unoffered", found=paged(found, page), catalogue=catalogue, reach=reach, needs=index.rules.needs
    )


def _insight(console: Console, name: str) -> Any:
    with console.worker.store.reading() as connection:
        return versions.insight(connection, name)
