"""Which of the learners' attributes steer lists."""

from typing import Annotated

from fastapi import Form, Response

from nextlesson.data.attributes import OPTIONAL
from nextlesson.service.console.session import SignedIn, back_to, section
from nextlesson.store import catalogue, learners, versions
from nextlesson.store.state import change_settings, own_settings_in, settings_in

router = section(prefix="/learners/attributes")


@router.get("")
def attributes(console: SignedIn) -> Response:
    with console.worker.store.reading() as connection:
        table, settings = learners.attributes(connection), settings_in(connection)
        uses = learners.uses_of(table, settings, catalogue.listing(connection).items)
    awaited = sorted(settings.attributes_on - settings.attributes_off - set(table.columns))
    return console.page("attributes", uses=uses, awaited=awaited, optional=OPTIONAL)


@router.post("")
def choose(
    console: SignedIn, name: Annotated[str, Form(pattern=r"^\s*\w[^\x00]{0,99}$")], is_on: Annotated[bool, Form()]
) -> Response:
    name = name.strip().casefold()
    with console.worker.store.writing() as connection:
        change_settings(connection, attribute_choices=own_settings_in(connection).attribute_choices | {name: is_on})
        if is_stored := name in settings_in(connection).attributes:
            versions.relearn(connection)
    return back_to("/learners/attributes", done="attribute" if is_stored else "saved")
