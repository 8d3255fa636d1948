"""The learner's page. It sets no cookie: a token in each form says whose page it is, so it works in any frame."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request, Response
from markupsafe import Markup
from msgspec.structs import replace

from nextlesson.errors import InputError
from nextlesson.pipeline.results import Recommendation
from nextlesson.pipeline.wording import LANGUAGES
from nextlesson.service.http.auth import CurrentWorker, guarded
from nextlesson.service.http.schemas import EmbedRequest
from nextlesson.service.pages import origins, signing
from nextlesson.service.pages.rendering import link, own_url, render
from nextlesson.service.serving.engine import Engine
from nextlesson.service.worker import Worker
from nextlesson.store import identities, impact, preferences

router, api = APIRouter(include_in_schema=False), guarded("embed", tag="lists")
PAGE_SECONDS = 2 * 3_600
LISTED, RESUMED, MAX_GOALS, MAX_DISMISSED_SHOWN = 6, 3, 300, 50
Field = Annotated[str, Form(max_length=4_000)]


@dataclass(frozen=True)
class Visit:
    learner: str
    language: str
    token: str  # empty for an administrator's preview, which changes and counts nothing


def language_of(request: Request, stated: object = None) -> str:
    """The platform's word, or else the browser's."""
    wanted = [str(stated or ""), *request.headers.get("accept-language", "").split(",")]
    return next((code for each in wanted if (code := each.strip()[:2].lower()) in LANGUAGES), "en")


def begin_visit(worker: Worker, learner: str, language: str) -> Response:
    learner = identities.canonical_id(worker.store, learner)
    token = signing.sign(worker.store, "page", PAGE_SECONDS, sub=learner, language=language)
    return page(worker, Visit(learner, language, token))


def page(worker: Worker, visit: Visit, just_dismissed: str | None = None) -> Response:
    snapshot, learner, language = worker.models.now(), visit.learner, visit.language
    engine, [own] = snapshot.engine_for(learner), preferences.of(worker.store, [learner], snapshot.settings.item_ids)
    items = engine.recommender.recommend(learner, k=LISTED, language=language)
    if visit.token:
        worker.receivers.show(
            [impact.Impression(learner, engine.model, snapshot.experiment, [each.item for each in items])]
        )
    unfinished = engine.recommender.unfinished(learner, k=RESUMED, language=language)
    goal = engine.titles_for(learner, [own.goal])
    return render(
        "learner.html",
        framed_by=origins.framing(worker.store),
        language=language,
        words=LANGUAGES[language],
        token=visit.token,
        items=items,
        is_newcomer=engine.is_newcomer(learner),
        interests=own.interests,
        unfinished=unfinished,
        dismissed=engine.titles_for(learner, own.dismissed[::-1][:MAX_DISMISSED_SHOWN]),
        just_dismissed=just_dismissed,
        goal=own.goal if goal else "",
        goals=goal | dict(engine.goals(learner, MAX_GOALS)),
        steps=_steps(engine, visit, own.goal) if goal else None,
    )


def notice(worker: Worker, language: str, key: str, status: int, **context: Any) -> Response:
    shown = {"language": language, "words": LANGUAGES[language], "key": key, "detail": None} | context
    return render("notice.html", status, origins.framing(worker.store), **shown)


@api.post("/v1/embed")
def embedding(request: Request, worker: CurrentWorker, asked: EmbedRequest) -> dict[str, str]:
    """For your server to call: the learner's page as a frame for your site. No key reaches the browser."""
    token = signing.sign(worker.store, "embed", asked.seconds, sub=asked.learner, language=asked.language)
    url, title = (
        link(f"{own_url(request)}/learn", token=token),
        LANGUAGES[language_of(request, asked.language)]["page_next"],
    )
    frame = Markup('<iframe src="{}" title="{}" width="100%" height="720" frameborder="0"></iframe>')
    return {"url": url, "html": frame.format(url, title)}


@router.get("/learn")
def embedded(request: Request, worker: CurrentWorker, token: str = "") -> Response:
    if (claims := _claims(worker, "embed", token)) is None:
        return notice(worker, language_of(request), "page_expired", 401)
    return begin_visit(worker, claims["sub"], language_of(request, claims["language"]))


@router.post("/learn")
def act(
    request: Request,
    worker: CurrentWorker,
    token: Annotated[str, Form()] = "",
    action: Annotated[Literal["dismiss", "restore", "interests", "goal", "open"], Form()] = "open",
    value: Field = "",
) -> Response:
    if (claims := _claims(worker, "page", token)) is None:
        return notice(worker, language_of(request), "page_expired", 401)
    visit = Visit(identities.canonical_id(worker.store, claims["sub"]), claims["language"], token)
    is_item = value in worker.models.now().engine.catalogue.numbers
    with worker.store.writing() as connection:
        if action == "open":
            impact.opened(connection, visit.learner, value)
            return Response(status_code=204)
        own = preferences.stored_in(connection, visit.learner)
        others = [each for each in own.dismissed if each != value]
        changes: dict[str, dict[str, Any]] = {
            "dismiss": {"dismissed": others + [value] * is_item},
            "restore": {"dismissed": others},
            "interests": {"interests": value.strip()[:200]},
            "goal": {"goal": value if is_item else ""},
        }
        preferences.put(connection, visit.learner, replace(own, **changes[action]))
    return page(worker, visit, value if action == "dismiss" else None)


def _claims(worker: Worker, purpose: str, token: str) -> dict[str, Any] | None:
    """A token dies with its learner's erasure."""
    claims = signing.verified(worker.store, purpose, token)
    if claims is None:
        return None
    with worker.store.reading() as connection:
        erased = identities.erased_until(connection, [claims["sub"]]).get(claims["sub"], 0)
    return None if claims["issued"] <= erased else claims


def _steps(engine: Engine, visit: Visit, goal: str) -> list[Recommendation] | None:
    try:
        return engine.recommender.path(visit.learner, goal, language=visit.language)
    except InputError:
        return None
