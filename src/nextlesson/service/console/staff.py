"""Who is taken for staff, and where, and the administrator's overrules."""

from typing import Annotated

from fastapi import Form, Response

from nextlesson.data.staff import EVERYWHERE, UNKNOWN_COURSE, StaffRule
from nextlesson.errors import InputError
from nextlesson.service.console.finding import PageNumber, Words, items_meant, offered_titles, paged
from nextlesson.service.console.session import SignedIn, back_to, section
from nextlesson.service.http.schemas import Id
from nextlesson.sources.staff import overrule
from nextlesson.store import identities, staff, staff_changes
from nextlesson.store.facts import BY_HAND

router = section(prefix="/learners/staff")


@router.get("")
def listed(console: SignedIn, q: Words = "", page: PageNumber = 1) -> Response:
    catalogue = console.worker.models.now().engine.catalogue
    with console.worker.store.reading() as connection:
        left_out = [StaffRule(person, "") for person in identities.left_out(connection)]
        rules = [
            each
            for each in [*staff.rules(connection).in_force(), *left_out]
            if q.strip().lower() in each.person.lower()
        ]
        found = paged(rules, page)
        held = staff.held_counts(connection, {each.person for each in found.rows})
    places = {EVERYWHERE: "Everywhere", UNKNOWN_COURSE: "Where the course is unknown", "": "Everywhere"}
    return console.page(
        "staff", q=q, found=found, held=held, places=places, catalogue=catalogue, titles=offered_titles(catalogue)
    )


@router.post("")
def choose(
    console: SignedIn,
    learner: Annotated[Id, Form()],
    is_staff: Annotated[bool, Form()],
    course: Annotated[str, Form(max_length=identities.MAX_ID_BYTES)] = "",
) -> Response:
    snapshot = console.worker.models.now()
    catalogue, rule = (
        snapshot.engine.catalogue,
        overrule(learner, course.strip(), is_staff, snapshot.settings.platforms),
    )
    with console.worker.store.writing() as connection:
        known = {EVERYWHERE, *catalogue.ids, *catalogue.column("parent")}
        if rule.course not in known | {each.course for each in staff.rules(connection).in_force()}:
            if len(meant := items_meant(catalogue, course)) != 1:
                raise InputError(f"{course[:60]!r} does not name one course. Give its id, or leave it empty.")
            rule = rule._replace(course=catalogue.labels[meant[0]][0])
        staff_changes.change(connection, BY_HAND, [rule])
    return back_to("/learners/staff", done="staff")
