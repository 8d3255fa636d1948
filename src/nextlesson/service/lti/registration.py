"""Registering a platform: from values that an administrator types, or by the platform itself, on an invitation."""

import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
import sqlalchemy as sa
from fastapi import APIRouter, Request, Response

from nextlesson.errors import InputError
from nextlesson.service.http.auth import CurrentWorker
from nextlesson.service.lti.claims import OWN_SITE
from nextlesson.service.lti.keys import TIMEOUT_SECONDS
from nextlesson.service.pages import origins
from nextlesson.service.pages.rendering import link, own_url, render
from nextlesson.sources.connectors.web import Site
from nextlesson.sources.formats.parsed_events import text_at
from nextlesson.sources.platform_ids import site_of
from nextlesson.store import platforms, tickets
from nextlesson.store.database import Store
from nextlesson.store.state import settings_in

router = APIRouter(prefix="/lti", include_in_schema=False)
INVITATION_SECONDS = 86_400
# Every hosted Canvas has one of these issuers, whatever its own address.
HOSTED_CANVAS = [f"https://canvas.{stage}instructure.com" for stage in ("", "beta.", "test.")]
_TOOL = "https://purl.imsglobal.org/spec/lti-tool-configuration"


class _Product(msgspec.Struct):
    product_family_code: str = ""


class _Configuration(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    jwks_uri: str
    registration_endpoint: str
    product: _Product = msgspec.field(
        default_factory=_Product, name="https://purl.imsglobal.org/spec/lti-platform-configuration"
    )

    @property
    def is_canvas(self) -> bool:
        return self.product.product_family_code == "canvas"


def register(
    connection: sa.Connection, issuer: str, client_id: str, deployments: str, auth_url: str, keys_url: str, sites: str
) -> platforms.Platform:
    """`deployments` and `sites` hold any number, with spaces or commas between them."""
    issuer, client_id, known = issuer.strip(), client_id.strip(), platforms.listed(connection).values()
    if not issuer or not client_id:
        raise InputError("A platform needs its issuer and a client id.")
    auth_url, keys_url = origins.secure(auth_url, "Authentication URL"), origins.secure(keys_url, "Key set URL")
    framing = [auth_url, *[issuer] * issuer.startswith("http"), *sites.replace(",", " ").split()]
    same = [each for each in known if (each.issuer, each.client_id) == (issuer, client_id)]
    # User 7 of a second platform is not user 7 of the first, whether that one launches or sends events.
    is_home = settings_in(connection).home in (None, site_of(issuer)) and all(each.issuer == issuer for each in known)
    platform = platforms.Platform(
        name=urlsplit(origins.origin_of(framing[-1], "Site address")).netloc,
        issuer=issuer,
        client_id=client_id,
        deployment_ids=deployments.replace(",", " ").split(),
        auth_url=auth_url,
        keys_url=keys_url,
        origins=sorted({origins.origin_of(each, "Site address") for each in framing}),
        claim=same[0].claim if same else "sub" if is_home else OWN_SITE,
    )
    platforms.put(connection, platform)
    return platform


def invite(store: Store, own: str) -> str:
    with store.writing() as connection:
        tickets.put(connection, f"invitation {(invitation := secrets.token_urlsafe(24))}", INVITATION_SECONDS)
    return link(f"{own}/lti/register", invitation=invitation)


@router.get("/register")
def dynamic(
    request: Request,
    worker: CurrentWorker,
    invitation: str = "",
    openid_configuration: str = "",
    registration_token: str = "",
) -> Response:
    """It fetches an address that the caller gives, and trusts what it finds: so only on an invitation, once."""
    framed_by: list[str] = []
    with suppress(InputError):
        framed_by.append(origins.origin_of(openid_configuration, ""))
    try:
        if not openid_configuration:
            raise InputError("Paste this address into your platform's form for LTI dynamic registration.")
        with worker.store.writing() as connection:
            if tickets.take(connection, f"invitation {invitation}") is None:
                raise InputError("This invitation is used up or has expired. Make another in the console.")
        headers = _headers(registration_token)
        found = _configuration(openid_configuration, headers)
        if found.is_canvas:  # its configuration is on the issuer's host, and the rest is on the school's
            framed_by.append(origins.origin_of(found.registration_endpoint, "registration_endpoint"))
        site = Site(
            origins.secure(found.registration_endpoint, "registration_endpoint"), TIMEOUT_SECONDS, headers, retry=0
        )
        reply = site.fetch(site.whole_path, dict[str, Any], json=_description(own_url(request), found.is_canvas))
        deployment = text_at(reply, _TOOL, "deployment_id") or text_at(reply, "deployment_id") or ""
        with worker.store.writing() as connection:
            client = text_at(reply, "client_id") or ""
            register(
                connection,
                found.issuer,
                client,
                deployment,
                found.authorization_endpoint,
                found.jwks_uri,
                " ".join(framed_by),
            )
    except InputError as error:
        # The school's host may not be known yet, and this page has nothing to click on.
        return render("registered.html", 400, [*framed_by, "https:"], problem=str(error))
    return render("registered.html", 200, framed_by, problem=None)


def _headers(token: str) -> dict[str, str]:
    if not (token.isascii() and token.isprintable()):
        raise InputError("The registration token is not valid.")
    return {"Accept": "application/json", **({"Authorization": f"Bearer {token}"} if token else {})}


def _configuration(address: str, headers: dict[str, str]) -> _Configuration:
    site = Site(origins.secure(address, "openid_configuration"), TIMEOUT_SECONDS, headers, retry=0)
    found = site.fetch(site.whole_path, _Configuration)
    # A self-hosted Canvas keeps the hosted one's issuer, unless its operator changes it.
    is_shared = found.is_canvas and found.issuer in HOSTED_CANVAS
    if not is_shared and origins.origin_of(found.issuer, "issuer") != origins.origin_of(address, ""):
        raise InputError(f"The configuration at {site.origin} claims to be that of {found.issuer[:200]}.")
    return found


def _description(own: str, is_canvas: bool) -> dict[str, Any]:
    message = {"type": "LtiResourceLinkRequest", "label": "Next for you", "placements": ["course_navigation"]}
    return {
        "application_type": "web",
        "grant_types": ["client_credentials", "implicit"],
        "response_types": ["id_token"],
        "initiate_login_uri": f"{own}/lti/login",
        "redirect_uris": [f"{own}/lti/launch"],
        "client_name": "Next for you",
        "jwks_uri": f"{own}/lti/jwks",
        "token_endpoint_auth_method": "private_key_jwt",
        "scope": "",
        _TOOL: {
            "domain": urlsplit(own).netloc,
            "target_link_uri": f"{own}/lti/launch",
            "claims": ["iss", "sub"],
            "messages": [message] * is_canvas,
            **({"custom_parameters": {"user_id": "$Canvas.user.id"}} if is_canvas else {}),
        },
    }
