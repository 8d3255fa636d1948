"""For whatever watches over the service. Only the health routes need no key."""

from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from nextlesson.service import metrics
from nextlesson.service.http.auth import CurrentWorker, guarded
from nextlesson.service.http.schemas import Problem

health, router = APIRouter(tags=["operations"]), guarded("read", tag="operations")


@health.get("/healthz")
async def liveness() -> dict[str, str]:
    return {"status": "alive"}


@health.get("/readyz", responses={503: {"model": Problem, "description": "Starting, or without its database."}})
def readiness(worker: CurrentWorker) -> dict[str, str]:
    if not worker.is_ready():
        raise HTTPException(503, "Still importing, or training the first model.", {"Retry-After": "2"})
    return {"status": "ready"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def prometheus(worker: CurrentWorker) -> Response:
    return Response(metrics.exposition(worker.store), media_type=CONTENT_TYPE_LATEST)


@router.get("/openapi.json", include_in_schema=False)
def openapi(request: Request) -> dict[str, Any]:
    described: dict[str, Any] = request.app.openapi()
    schemes = {name: {"type": "http", "scheme": name} for name in ("bearer", "basic")}
    return described | {"components": described["components"] | {"securitySchemes": schemes}}
