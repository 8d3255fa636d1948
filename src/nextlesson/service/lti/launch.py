"""Login and launch.

The state is a signed token, so a login stores nothing. It is bound to the browser by a secret, which is kept in a
cookie; and in a frame, where cookies may be blocked, also with the platform or in the frame's own storage.
"""

import secrets
from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse

from nextlesson.errors import InputError
from nextlesson.service.http.auth import CurrentWorker
from nextlesson.service.learner import page
from nextlesson.service.lti import claims as launch_claims
from nextlesson.service.lti.keys import own_key_set
from nextlesson.service.pages import origins, signing
from nextlesson.service.pages.rendering import is_same_origin, own_url
from nextlesson.service.worker import Worker
from nextlesson.sources.formats.parsed_events import value_at
from nextlesson.store import learners, platforms, tickets
from nextlesson.store.keys import digest_of

router = APIRouter(prefix="/lti", include_in_schema=False)
STATE_SECONDS = 600
Text = Annotated[str, Form()]


async def _login_fields(request: Request) -> dict[str, str]:
    sent: Mapping[str, Any] = await request.form(max_files=0) if request.method == "POST" else request.query_params
    return dict(sent)


@router.get("/jwks")
def key_set(worker: CurrentWorker) -> dict[str, Any]:
    return own_key_set(worker.store)


@router.api_route("/login", methods=["GET", "POST"])
def login(request: Request, worker: CurrentWorker, sent: Annotated[dict[str, str], Depends(_login_fields)]) -> Response:
    try:
        platform = _platform_of(worker, sent, own_url(request))
    except InputError as error:
        return _refused(request, worker, error, 400)
    nonce, binding = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
    kept: dict[str, Any] = {
        "nonce": nonce,
        "target": sent["target_link_uri"],
        "storage": sent.get("lti_storage_target"),
    }
    state = signing.sign(worker.store, "state", STATE_SECONDS, platform=platform.id, binding=digest_of(binding), **kept)
    query: dict[str, str] = {
        "scope": "openid",
        "response_type": "id_token",
        "response_mode": "form_post",
        "prompt": "none",
        "client_id": platform.client_id,
        "redirect_uri": f"{own_url(request)}/lti/launch",
        "state": state,
        "nonce": nonce,
        **{name: value for name, value in sent.items() if name in ("login_hint", "lti_message_hint")},
    }
    onward = platform.auth_url + "?&"["?" in platform.auth_url] + urlencode(query)
    reply: Response = RedirectResponse(onward, 302)
    if request.headers.get("sec-fetch-dest") in ("iframe", "frame"):
        again = "/lti/login?" + urlencode(sent)
        reply = _relay(request, worker, kept, platform, step="keep", binding=binding, onward=onward, again=again)
    return _with_cookie(reply, nonce, binding, STATE_SECONDS)


@router.post("/launch")
def launch(
    request: Request, worker: CurrentWorker, id_token: Text = "", state: Text = "", binding: Text = ""
) -> Response:
    try:
        begun = signing.verified(worker.store, "state", state)
        with worker.store.reading() as connection:
            platform = begun and platforms.listed(connection).get(begun["platform"])
        if not begun or not platform:
            raise InputError("The launch's state was not issued here, or has expired.")
        if not id_token:
            raise InputError("The platform sent no token. It may not have this service's address as a redirection URI.")
        # Anyone can post a secret of their own from another site, so a posted one counts only from the relay.
        proof = request.cookies.get(_name(begun["nonce"])) or (binding if is_same_origin(request) else "")
        if not proof and not binding and request.headers.get("sec-fetch-dest") in ("iframe", "frame"):
            return _relay(request, worker, begun, platform, step="fetch", fields={"id_token": id_token, "state": state})
        if not secrets.compare_digest(digest_of(proof), begun["binding"]):
            raise InputError("The launch was not begun in this browser.")
        claims = launch_claims.verified(id_token, platform, begun["nonce"], begun["target"])
        who = _admit(worker, platform, claims)
    except InputError as error:
        return _refused(request, worker, error, 401)
    language = page.language_of(request, value_at(claims, launch_claims.LTI + "launch_presentation", "locale"))
    return _with_cookie(page.begin_visit(worker, who, language), begun["nonce"], "", 0)


def _platform_of(worker: Worker, sent: dict[str, str], own: str) -> platforms.Platform:
    if missing := [name for name in ("iss", "login_hint", "target_link_uri") if not sent.get(name)]:
        raise InputError(f"The login lacks {missing[0]}.")
    with worker.store.reading() as connection:
        found = [
            each
            for each in platforms.listed(connection).values()
            if each.issuer == sent["iss"] and each.client_id == (sent.get("client_id") or each.client_id)
        ]
    if len(found) != 1:
        issuer, client = sent["iss"][:200], sent.get("client_id", "")[:200]
        raise InputError(f"No single platform is registered as {issuer!r} with the client id {client!r}.")
    if origins.origin_of(sent["target_link_uri"], "target_link_uri") != own.lower():
        raise InputError(f"The tool's address in the platform must start with {own}.")
    return found[0]


def _admit(worker: Worker, platform: platforms.Platform, claims: dict[str, Any]) -> str:
    """Use up the nonce, and say who it is."""
    found, used = launch_claims.candidates(claims), f"nonce {claims['nonce']}"
    with worker.store.writing() as connection:
        if tickets.get(connection, used) is not None:
            raise InputError("The launch has been used already.")
        tickets.put(connection, used, 2 * STATE_SECONDS)
        known = learners.known(connection, set(found.values()))
        platforms.count_launch(connection, platform, {claim: value in known for claim, value in found.items()})
    if platform.claim not in found:
        raise InputError(f"The launch lacks the claim {platform.claim}, which is set to hold the learner's id.")
    return found[platform.claim]


def _relay(
    request: Request, worker: Worker, begun: dict[str, Any], platform: platforms.Platform, **work: Any
) -> Response:
    """A page whose script keeps the secret, or fetches it again."""
    where = {
        "storage": begun["storage"],
        "origin": origins.origin_of(platform.auth_url, ""),
        "name": _name(begun["nonce"]),
    }
    return page.notice(worker, page.language_of(request), "page_opening", 200, relay=work | where)


def _with_cookie(reply: Response, nonce: str, binding: str, seconds: int) -> Response:
    attributes = f"Max-Age={seconds}; Path=/lti; Secure; SameSite=None; Partitioned"
    reply.headers.append("Set-Cookie", f"{_name(nonce)}={binding}; {attributes}")
    return reply


def _name(nonce: str) -> str:
    return f"lti-{digest_of(nonce)[:16]}"


def _refused(request: Request, worker: Worker, error: InputError, status: int) -> Response:
    return page.notice(worker, page.language_of(request), "page_refused", status, detail=str(error))
