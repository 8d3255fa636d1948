"""Where the pages and their assets are."""

from fastapi import FastAPI
from starlette.staticfiles import StaticFiles

from nextlesson.service.console import (
    attributes,
    connections,
    courses,
    impact,
    imports,
    items,
    learners,
    moodle_block,
    overview,
    session,
    staff,
)
from nextlesson.service.learner import page
from nextlesson.service.lti import launch, registration

MAX_FORM_BYTES = 2**18


def add_to(app: FastAPI) -> None:
    sections = (
        overview,
        learners,
        attributes,
        staff,
        items,
        courses,
        impact,
        connections,
        moodle_block,
        session,
        page,
        launch,
        registration,
    )
    for router in (session.open_router, *(each.router for each in sections)):
        app.include_router(router, max_body_size=MAX_FORM_BYTES)
    app.include_router(imports.router)
    app.include_router(page.api)
    # The report's map and colours serve the console too.
    assets = StaticFiles(packages=[("nextlesson.service.pages", "static"), ("nextlesson.evaluation", "static")])
    app.mount("/static", assets)
