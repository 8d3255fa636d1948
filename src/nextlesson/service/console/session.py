"""Signing in with an admin key, and what every page of the console shares."""

import secrets
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from nextlesson.errors import NextlessonError, StoreError
from nextlesson.service.http.auth import CurrentWorker, checked_key
from nextlesson.service.pages.rendering import is_same_origin, link, own_url, render
from nextlesson.service.worker import Worker
from nextlesson.store import keys, tickets
from nextlesson.store.state import current

COOKIE = "nextlesson-session"
SESSION_SECONDS = 12 * 3_600
PAGE_ROWS = 25
_MAX_FIELDS = 20_000  # the preview of an import has a list for each column and each status word
_FOREIGN = "This form was not sent from the console. Open the page again, and retry."
open_router = APIRouter(include_in_schema=False)


@dataclass(frozen=True)
class Console:
    request: Request
    worker: Worker
    session: str
    key: keys.Key

    @property
    def form_token(self) -> str:
        return keys.digest_of(f"form {self.session}")

    def page(self, template: str, status: int = 200, **context: Any) -> Response:
        shared: dict[str, Any] = {
            "form_token": self.form_token,
            "path": self.request.url.path,
            "done": self.request.query_params.get("done"),
        }
        return render(f"console/{template}.html", status, **shared, **context)


async def _console(request: Request) -> Console:
    console: Console = request.state.console
    return console


SignedIn = Annotated[Console, Depends(_console)]


def back_to(path: str, **query: object) -> Response:
    return RedirectResponse(link(path, **query), 303)


class _Route(APIRoute):
    """The session and the form's origin are checked before any of a body is read."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def check_and_handle(request: Request) -> Response:
            console = await run_in_threadpool(_signed_in, request)
            if console is None:
                return back_to("/sign-in")
            request.state.console = console
            try:
                if request.method != "GET" and not await _is_own_form(request, console):
                    raise HTTPException(403, _FOREIGN)
                return await handle(request)
            except HTTPException as error:
                return console.page("problem", error.status_code, problem=error.detail)
            except RequestValidationError as error:
                first = error.errors()[0]
                return console.page("problem", 422, problem=f"{first['loc'][-1]}: {first['msg']}.")
            except NextlessonError as error:
                return console.page("problem", 503 if isinstance(error, StoreError) else 422, problem=str(error))
            finally:
                await request.close()

        return check_and_handle


def section(**options: Any) -> APIRouter:
    return APIRouter(route_class=_Route, include_in_schema=False, **options)


@open_router.get("/sign-in")
def sign_in_page() -> Response:
    return render("sign_in.html", problem=None)


@open_router.post("/sign-in")
def sign_in(request: Request, worker: CurrentWorker, key: Annotated[str, Form()] = "") -> Response:
    try:
        if not is_same_origin(request):
            raise HTTPException(403, _FOREIGN)
        checked_key(request, key.strip(), "admin")
    except HTTPException as error:
        problem = "That key is not known, or has been revoked." if error.status_code == 401 else error.detail
        return render("sign_in.html", error.status_code, problem=problem)
    session, reply = secrets.token_urlsafe(32), back_to("/")
    with worker.store.writing() as connection:
        tickets.put(connection, f"session {session}", SESSION_SECONDS, keys.digest_of(key.strip()).encode())
    reply.set_cookie(COOKIE, session, httponly=True, samesite="lax", secure=own_url(request).startswith("https"))
    return reply


router = section()


@router.post("/sign-out")
def sign_out(console: SignedIn) -> Response:
    with console.worker.store.writing() as connection:
        tickets.take(connection, f"session {console.session}")
    (reply := back_to("/sign-in")).delete_cookie(COOKIE)
    return reply


def _signed_in(request: Request) -> Console | None:
    """A session ends when its key is revoked."""
    worker: Worker = request.app.state.worker
    session = request.cookies.get(COOKIE, "")
    with worker.store.reading() as connection:
        digest = tickets.get(connection, f"session {session}")
    key = worker.models.key_with(digest.decode(), current(worker.store)) if digest else None
    return Console(request, worker, session, key) if key else None


async def _is_own_form(request: Request, console: Console) -> bool:
    if not is_same_origin(request):
        return False
    sent = str((await request.form(max_fields=_MAX_FIELDS)).get("form_token", ""))
    return secrets.compare_digest(keys.digest_of(sent), keys.digest_of(console.form_token))
