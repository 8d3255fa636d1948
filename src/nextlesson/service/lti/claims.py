"""Checking a launch's token, and finding the learner in it."""

import re
from typing import Any

import jwt

from nextlesson.errors import InputError
from nextlesson.service.lti.keys import platform_key
from nextlesson.sources.formats.parsed_events import text_at, value_at
from nextlesson.sources.platform_ids import canvas_id, site_of
from nextlesson.store.identities import MAX_ID_BYTES
from nextlesson.store.platforms import Platform

LTI = "https://purl.imsglobal.org/spec/lti/claim/"
LEEWAY_SECONDS = 60
OWN_SITE = "sub@site"  # a learner of this platform alone, named as xAPI accounts of other sites are
MAX_CUSTOM = 20


def verified(token: str, platform: Platform, nonce: str, target: str) -> dict[str, Any]:
    try:
        key = platform_key(platform.keys_url, jwt.get_unverified_header(token).get("kid"))
        claims = jwt.decode(
            token,
            key,
            ["RS256"],
            audience=platform.client_id,
            issuer=platform.issuer,
            leeway=LEEWAY_SECONDS,
            options={"require": ["exp", "iat", "nonce"]},
        )
    except jwt.InvalidTokenError as error:
        raise InputError(f"The launch's token is not valid: {error}.") from None
    is_shared, deployment = (
        isinstance(claims["aud"], list) and len(claims["aud"]) > 1,
        text_at(claims, LTI + "deployment_id"),
    )
    for holds, problem in (
        (claims.get("azp", None if is_shared else platform.client_id) == platform.client_id, "is for another tool"),
        (claims["nonce"] == nonce, "does not belong to this login"),
        (deployment in platform.deployment_ids, f"has the deployment id {deployment!r}, which is not registered"),
        (claims.get(LTI + "version") == "1.3.0", "is not LTI 1.3.0"),
        (claims.get(LTI + "message_type") == "LtiResourceLinkRequest", "is not a resource link request"),
        (text_at(claims, LTI + "resource_link", "id"), "names no resource link"),
        (isinstance(claims.get(LTI + "roles"), list), "has no list of roles"),
        (claims.get(LTI + "target_link_uri") == target, "is for another address than its login was"),
        (claims.get("sub"), "is anonymous"),
    ):
        if not holds:
            raise InputError(f"The launch {problem}.")
    return claims


def candidates(claims: dict[str, Any]) -> dict[str, str]:
    """Every claim that could hold the learner's id in the logs."""
    site, custom = site_of(claims["iss"]), value_at(claims, LTI + "custom")
    found = {
        "sub": claims["sub"],
        OWN_SITE: f"{claims['sub']}@{site}",
        "email": text_at(claims, "email"),
        "preferred_username": text_at(claims, "preferred_username"),
        "lis.person_sourcedid": text_at(claims, LTI + "lis", "person_sourcedid"),
        "ext.user_username": text_at(claims, LTI + "ext", "user_username"),
    }
    for name in list(custom)[:MAX_CUSTOM] if isinstance(custom, dict) else ():
        value = text_at(custom, name)
        if value and re.fullmatch(r"[\w.-]{1,60}", name) and not value.startswith("$"):  # "$..." was not filled in
            found[f"custom.{name}"] = ("instructure.com" in site and canvas_id(value)) or value
    return {
        name: value.strip()
        for name, value in found.items()
        if value and value.strip() and value.isprintable() and len(value.encode()) <= MAX_ID_BYTES
    }
