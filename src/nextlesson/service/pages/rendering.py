"""Templates into replies, each with the headers that keep it safe."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from nextlesson import __version__
from nextlesson.plurals import counted
from nextlesson.service.worker import Worker

_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors "
)
_SPANS = ((86_400, "day"), (3_600, "hour"), (60, "minute"))


def render(template: str, status: int = 200, framed_by: Sequence[str] = (), **context: Any) -> HTMLResponse:
    headers = {"Content-Security-Policy": _POLICY + (" ".join(framed_by) or "'none'"), "Referrer-Policy": "same-origin"}
    return HTMLResponse(_templates.get_template(template).render(context), status, headers)


def own_url(request: Request) -> str:
    worker: Worker = request.app.state.worker
    return (worker.settings.public_url or str(request.base_url)).rstrip("/")


def is_same_origin(request: Request) -> bool:
    """Whether a browser sent this from one of the service's own pages. A client that says nothing is no browser."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    return request.headers.get("origin") in (None, own_url(request), str(request.base_url).rstrip("/"))


def link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "", [])}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def ago(moment: float) -> str:
    seconds = time.time() - moment
    return next((f"{counted(int(seconds // span), unit)} ago" for span, unit in _SPANS if seconds >= span), "just now")


def _date(moment: float | None, form: str = "%d %b %Y") -> str:
    """An em dash for none, and for one that no calendar has."""
    return datetime.fromtimestamp(moment, UTC).strftime(form).lstrip("0") if moment and 0 < moment < 1e11 else "—"


_loader = ChoiceLoader([PackageLoader(__package__), PackageLoader("nextlesson.evaluation")])  # the map is the report's
_templates = Environment(
    loader=_loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.globals |= {"link": link, "counted": counted, "asset": lambda name: f"/static/{name}?v={__version__}"}
_templates.filters |= {
    "number": "{:,.0f}".format,
    "percent": "{:.0%}".format,
    "ago": ago,
    "date": _date,
    "moment": lambda moment: _date(moment, "%d %b %Y, %H:%M"),
}
