"""Keys, and the checks on a body. Both come before a route's own work."""

import base64
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import pydantic_core
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.routing import APIRoute

from nextlesson.service.http.schemas import Problem
from nextlesson.service.limits import MAX_FAILURES_PER_MINUTE
from nextlesson.service.worker import Worker
from nextlesson.store.facts import KEY, Source
from nextlesson.store.keys import Key, Scope
from nextlesson.store.state import current

MAX_ADDRESSES = 100_000
_REFUSALS = {
    400: "The body is not valid.",
    401: "The key is missing, wrong or revoked.",
    403: "The key lacks the scope.",
    413: "The body or batch is too large.",
    415: "The body is not JSON.",
    422: "A field is not valid. The message names it.",
    429: "Too many wrong keys from this address.",
    503: "The database cannot be reached or written. Nothing is half-stored: send it again.",
}


async def _worker(request: Request) -> Worker:
    worker: Worker = request.app.state.worker
    return worker


CurrentWorker = Annotated[Worker, Depends(_worker)]


class Failures:
    """Wrong keys by address, in the current minute. A valid key is never held up by them."""

    def __init__(self) -> None:
        self._minute, self._counts = 0, Counter[str]()

    def are_too_many_after_one_from(self, address: str) -> bool:
        if (minute := int(time.time() // 60)) != self._minute or len(self._counts) > MAX_ADDRESSES:
            self._minute, self._counts = minute, Counter()
        self._counts[address] += 1
        return self._counts[address] > MAX_FAILURES_PER_MINUTE


def secret_of(authorization: str) -> str:
    """With HTTP Basic the key is the password, or the user if there is no password."""
    scheme, _, secret = authorization.strip().partition(" ")
    if scheme.lower() != "basic":
        return secret.strip() if scheme.lower() == "bearer" else ""
    try:
        user, _, password = base64.b64decode(secret).decode().partition(":")
    except ValueError:
        return ""
    return password or user


def checked_key(request: Request, secret: str, *scopes: Scope) -> Key:
    """The key needs one of the scopes, if any are given."""
    worker: Worker = request.app.state.worker
    request.state.store_state = current(worker.store)
    key = worker.models.key(secret, request.state.store_state)
    if key is None:
        if request.app.state.failures.are_too_many_after_one_from(request.client.host if request.client else ""):
            raise HTTPException(429, "Too many wrong keys from this address. Wait a minute.", {"Retry-After": "60"})
        raise HTTPException(401, "Give a valid key, as in `Authorization: Bearer KEY`.", {"WWW-Authenticate": "Bearer"})
    if scopes and not key.allows(*scopes):
        raise HTTPException(403, f"This needs a key with the scope {' or '.join(map(repr, scopes))}.")
    return key


def source_of(request: Request) -> Source:
    """Of what a request says."""
    return Source(KEY, request.state.key.id)


def guarded(*scopes: Scope, tag: str) -> APIRouter:
    """A router whose routes need a key with one of these scopes. With none, any key will do."""

    class Guarded(APIRoute):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            extra = {"security": [{"bearer": []}, {"basic": []}], **(options.pop("openapi_extra", None) or {})}
            super().__init__(*arguments, **options, openapi_extra=extra)

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def check_and_handle(request: Request) -> Response:
                request.state.key = checked_key(request, secret_of(request.headers.get("authorization", "")), *scopes)
                return await handle(_JsonRequest(request.scope, request.receive))

            return check_and_handle

    refusals: dict[int | str, Any] = {code: {"model": Problem, "description": text} for code, text in _REFUSALS.items()}
    return APIRouter(route_class=Guarded, tags=[tag], responses=refusals)


class _JsonRequest(Request):
    async def body(self) -> bytes:
        kind = self.headers.get("content-type", "application/json").partition(";")[0]
        if not kind.strip().lower().endswith("json"):
            raise HTTPException(415, "Send JSON, with `Content-Type: application/json`.")
        return await super().body()

    async def json(self) -> Any:
        return parsed_json(await self.body())


def parsed_json(body: bytes) -> Any:
    """This parser stops at 200 levels of nesting, and refuses NaN and text that is not Unicode."""
    try:
        return pydantic_core.from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise HTTPException(400, f"The body is not valid JSON, or is nested over 200 levels deep: {error}.") from None
