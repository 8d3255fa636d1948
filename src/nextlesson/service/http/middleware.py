"""What every request passes first: timing, every reply's headers, an idle timeout, and a short cut for plain lists."""

import asyncio
import re
import time
from urllib.parse import unquote_plus

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextlesson.errors import StoreError
from nextlesson.pipeline.wording import LANGUAGES
from nextlesson.service import metrics
from nextlesson.service.http.auth import secret_of
from nextlesson.service.http.routes.events import XAPI_VERSION
from nextlesson.service.limits import MAX_IDLE_SECONDS, MAX_K
from nextlesson.service.logs import log
from nextlesson.service.serving.list_requests import ListRequest
from nextlesson.service.worker import Worker
from nextlesson.store.identities import MAX_ID_BYTES

_LISTS = "/v1/recommendations"
_METHODS = ("GET", "POST", "PUT", "DELETE")
_ALWAYS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_JSON = [(b"content-type", b"application/json"), *_ALWAYS]
_is_count = re.compile(r"[1-9][0-9]{0,3}").fullmatch


class Middleware:
    def __init__(self, app: ASGIApp, worker: Worker) -> None:
        self._app, self._answers, self._timer = app, worker.answers, metrics.timer("GET", _LISTS, 200)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        # The framework's routing and validation cost more than scoring does. Anything unusual, refusals
        # included, takes the ordinary route to the same batches.
        if scope["path"] == _LISTS and scope["method"] == "GET" and (request := _plain_request(scope)):
            try:
                body = await self._answers.submit(request)
            except StoreError:
                body = None
            if body is not None:
                headers = [(b"content-length", b"%d" % len(body)), *_JSON]
                await send({"type": "http.response.start", "status": 200, "headers": headers})
                await send({"type": "http.response.body", "body": body})
                self._timer.observe(time.perf_counter() - started)
                return
        await self._ordinary(scope, receive, send, started)

    async def _ordinary(self, scope: Scope, receive: Receive, send: Send, started: float) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = dict(message["headers"])
                version = [(b"x-experience-api-version", XAPI_VERSION.encode())] * scope["path"].startswith("/xapi/")
                message["headers"] = [*message["headers"], *(each for each in _ALWAYS if each[0] not in own), *version]
                route, status = getattr(scope.get("route"), "path", "other"), message["status"]
                if status == 408:  # or the server would go on waiting for the rest of the body
                    message["headers"].append((b"connection", b"close"))
                method = scope["method"] if scope["method"] in _METHODS else "other"
                metrics.timer(method, route, status).observe(time.perf_counter() - started)
                if status >= 400 and status != 429 and route not in ("/readyz", "other"):
                    log("refused", method=method, route=route, status=status)
            await send(message)

        await self._app(scope, _with_idle_timeout(receive), send_with_headers)


def _with_idle_timeout(receive: Receive) -> Receive:
    """The clock starts again with each piece of the body, so a slow upload may take as long as it needs."""
    has_more = True

    async def receive_in_time() -> Message:
        nonlocal has_more
        if not has_more:  # a long reply is listening for a disconnect
            return await receive()
        try:
            async with asyncio.timeout(MAX_IDLE_SECONDS):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, f"Nothing arrived for {MAX_IDLE_SECONDS} seconds. Send it again.") from None
        has_more = message.get("more_body", False)
        return message

    return receive_in_time


def _plain_request(scope: Scope) -> ListRequest | None:
    fields = dict(pair.partition("=")[::2] for pair in scope["query_string"].decode("latin-1").split("&"))
    learner, k, language = unquote_plus(fields.pop("learner", "")), fields.pop("k", "10"), fields.pop("language", "en")
    is_plain = learner.isprintable() and learner == learner.strip() and 0 < len(learner) <= MAX_ID_BYTES // 4
    if fields or not is_plain or not _is_count(k) or int(k) > MAX_K or language not in LANGUAGES:
        return None
    for name, value in scope["headers"]:
        if name == b"authorization":
            return ListRequest(secret_of(value.decode("latin-1")), learner, int(k), language)
    return None
