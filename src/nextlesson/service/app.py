"""The ASGI application of one worker."""

import asyncio
import gc
import json
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio.to_thread
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from nextlesson import __version__
from nextlesson.errors import InputError, ModelFileError, StoreError
from nextlesson.service import page_routes as pages
from nextlesson.service import server
from nextlesson.service.http.auth import Failures
from nextlesson.service.http.middleware import Middleware
from nextlesson.service.http.routes import admin, events, lists, operations, preferences, tables
from nextlesson.service.limits import MAX_BODY_BYTES
from nextlesson.service.logs import log_failure, start_logging
from nextlesson.service.settings import Settings
from nextlesson.service.worker import Worker

MAX_THREADS = 8  # each may hold a connection to the database


def from_environment() -> ASGIApp:
    start_logging()
    gc.set_threshold(10_000)  # often enough to keep memory flat, and rarely within one batch
    threadpool_limits(1, "blas")  # a batch is too small to share, and idle BLAS threads spin
    sys.setswitchinterval(0.001)  # background threads hand back the interpreter sooner
    worker = Worker(Settings(**json.loads(os.environ[server.SETTINGS])))
    return Middleware(application(worker), worker)


def application(worker: Worker) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        anyio.to_thread.current_default_thread_limiter().total_tokens = MAX_THREADS
        worker.start()
        yield
        await asyncio.to_thread(worker.stop)

    app = FastAPI(
        title="nextlesson",
        summary="What should this learner take next, and why?",
        version=__version__,
        servers=[{"url": worker.settings.public_url}] if worker.settings.public_url else None,
        openapi_url=None,
        lifespan=lifespan,
        max_body_size=MAX_BODY_BYTES,
        strict_content_type=False,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # its spans hold query strings
        exception_handlers={
            RequestValidationError: _invalid,
            InputError: _refused,
            StoreError: _unavailable,
            ModelFileError: _unavailable,
        },
    )
    app.state.worker, app.state.failures = worker, Failures()
    for router in (
        events.router,
        events.standards_router,
        events.open_router,
        lists.router,
        lists.read_router,
        lists.admin_router,
        preferences.read_router,
        preferences.write_router,
        tables.router,
        admin.router,
        admin.records_router,
        operations.health,
        operations.router,
    ):
        app.include_router(router)
    pages.add_to(app)
    return app


async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    problems = error.errors()[:5]
    is_too_long = any(each["type"] == "too_long" and len(each["loc"]) == 1 for each in problems)
    places = (
        "".join(f"[{part}]" if isinstance(part, int) else f".{part[:100]}" for part in each["loc"])[1:]
        for each in problems
    )
    detail = "; ".join(
        f"{place}: {each['msg'].removeprefix('Value error, ')}" for place, each in zip(places, problems, strict=True)
    )
    return JSONResponse({"detail": detail}, 413 if is_too_long else 422)


async def _refused(request: Request, error: InputError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 422)


async def _unavailable(request: Request, error: Exception) -> JSONResponse:
    log_failure("database failed", error)
    detail = "The database cannot be reached or written; the service's log says why. Try again."
    return JSONResponse({"detail": detail}, 503, {"Retry-After": "2"})
