"""The platform that is synced, keys, what to paste into a platform, and everyone's lists as a file."""

import os
import secrets
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Form, HTTPException, Response
from fastapi.responses import FileResponse
from msgspec.structs import replace
from starlette.background import BackgroundTask

from nextlesson.errors import InputError
from nextlesson.service.console.session import SESSION_SECONDS, Console, SignedIn, back_to, section
from nextlesson.service.http.schemas import Id
from nextlesson.service.lti import registration
from nextlesson.service.lti.claims import OWN_SITE
from nextlesson.service.pages import origins
from nextlesson.service.pages.rendering import own_url
from nextlesson.sources.connectors.registry import CONNECTORS
from nextlesson.store import connections, keys, platforms, tickets
from nextlesson.store.state import change_settings, settings_in
from nextlesson.store.syncing import running

router = section(prefix="/connections")
Text = Annotated[str, Form(max_length=4_000)]
_downloading = threading.Lock()


@router.get("")
def connections_page(console: SignedIn) -> Response:
    return _page(console)


@router.post("/connect")
def connect(
    console: SignedIn,
    platform: Annotated[Literal["Moodle", "Canvas"], Form()],
    address: Text,
    token: Text,
    hours: Annotated[float, Form(ge=0, le=8_760)] = connections.DEFAULT_HOURS,
) -> Response:
    try:
        site = running.checked_address(platform, address, token.strip())
        with console.worker.store.writing() as connection:
            link = connections.connect(connection, platform, site, token.strip(), hours)
            connections.put(connection, replace(link, is_wanted=True))
    except InputError as error:
        return _page(console, refusal=str(error), typed=connections.Link("", platform, address, hours))
    return back_to("/")


@router.post("/sync")
def sync_now(console: SignedIn) -> Response:
    with console.worker.store.writing() as connection:
        connections.put(connection, replace(connections.required(connection), is_wanted=True))
    return back_to("/connections")


@router.post("/disconnect")
def disconnect(console: SignedIn) -> Response:
    with console.worker.store.writing() as connection:
        connections.disconnect(connection)
    console.worker.store.truncate_wal()
    return back_to("/connections", done="saved")


@router.post("/keys")
def create_key(
    console: SignedIn, name: Annotated[Id, Form(max_length=100)], scope: Annotated[keys.Scope, Form()], once: Text
) -> Response:
    if _is_repeat(console, once):
        return back_to("/connections", done="repeat")
    return _page(console, secret=keys.create(console.worker.store, name, [scope])[1])


@router.post("/revoke")
def revoke_key(console: SignedIn, key: Annotated[Id, Form()]) -> Response:
    if key == console.key.id:
        raise InputError("You are signed in with that key. Sign in with another admin key to revoke it.")
    keys.revoke(console.worker.store, key)
    return back_to("/connections", done="revoke")


@router.post("/invite")
def invite(console: SignedIn, once: Text) -> Response:
    if _is_repeat(console, once):
        return back_to("/connections", done="repeat")
    return _page(console, invitation=registration.invite(console.worker.store, own_url(console.request)))


@router.post("/platforms")
def register(
    console: SignedIn,
    issuer: Text,
    client_id: Text,
    auth_url: Text,
    keys_url: Text,
    deployments: Text = "",
    sites: Text = "",
) -> Response:
    with console.worker.store.writing() as connection:
        registration.register(connection, issuer, client_id, deployments, auth_url, keys_url, sites)
    return back_to("/connections", done="platform")


@router.post("/claim")
def choose_claim(
    console: SignedIn, platform: Text, claim: Text = "", remove: Annotated[bool, Form()] = False
) -> Response:
    with console.worker.store.writing() as connection:
        if (found := platforms.listed(connection).get(platform)) is None:
            raise HTTPException(404, "That platform is no longer registered.")
        if remove:
            platforms.remove(connection, platform)
        else:
            platforms.put(connection, replace(found, claim=claim or found.claim))
    return back_to("/connections", done="saved")


@router.post("/origins")
def allow_origins(console: SignedIn, sites: Text = "") -> Response:
    allowed = sorted({origins.origin_of(each, "Sites") for each in sites.replace(",", " ").split()})
    with console.worker.store.writing() as connection:
        change_settings(connection, origins=allowed)
    return back_to("/connections", done="saved")


@router.post("/lists")
def download(console: SignedIn, form: Annotated[Literal["csv", "xlsx"], Form()]) -> Response:
    """Another process writes it, so that answers do not wait for a million rows."""
    if not _downloading.acquire(blocking=False):
        raise HTTPException(429, "Another download is being prepared. Try again when it is done.")
    settings, folder = console.worker.settings, tempfile.TemporaryDirectory()
    path = Path(folder.name, f"lists.{form}")
    place = {"NEXTLESSON_DATA": settings.data, "NEXTLESSON_DATABASE": settings.database or "", "NEXTLESSON_CONFIG": ""}
    try:
        line = [sys.executable, "-P", "-m", "nextlesson", "export", "lists", "-o", str(path)]
        result = subprocess.run(line, env=os.environ | place, capture_output=True, text=True, check=False)
    finally:
        _downloading.release()
    if result.returncode:
        raise HTTPException(503, f"The lists could not be written. {result.stderr.strip().rpartition(chr(10))[2]}")
    return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))


def _is_repeat(console: Console, once: str) -> bool:
    """A secret is never stored, so no redirect can show it, and a reload sends its form again."""
    name = f"sent {console.session} {once}"
    with console.worker.store.writing() as connection:
        is_sent = tickets.get(connection, name) is not None
        tickets.put(connection, name, SESSION_SECONDS)
    return is_sent


def _page(
    console: Console,
    secret: str | None = None,
    invitation: str | None = None,
    refusal: str | None = None,
    typed: connections.Link | None = None,
) -> Response:
    store = console.worker.store
    with store.reading() as connection:
        registered = [(each, *platforms.matches(connection, each)) for each in platforms.listed(connection).values()]
        sites = settings_in(connection).origins
        linked, has_token = connections.find(connection), connections.token(connection) is not None
    blank = connections.Link("", *((linked.platform, linked.address) if linked else ("", "")))
    return console.page(
        "connections",
        422 if refusal else 200,
        linked=linked,
        has_token=has_token,
        connectors=CONNECTORS,
        refusal=refusal,
        typed=typed or (linked if has_token else blank),
        once=secrets.token_urlsafe(16),
        secret=secret,
        invitation=invitation,
        own=own_url(console.request),
        is_public=console.worker.settings.public_url is not None,
        keys=[key for key in keys.by_digest(store).values() if not key.revoked],
        own_key=console.key,
        platforms=[
            (each, launches, dict.fromkeys(("sub", OWN_SITE, each.claim), 0) | matched)
            for each, launches, matched in registered
        ],
        sites=sites,
    )
