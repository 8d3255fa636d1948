"""Requests with timeouts, retries and a limit on the reply, to the one address that the user named."""

from collections.abc import Mapping
from typing import TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3

from nextlesson.errors import InputError
from nextlesson.sources.limits import MIB

T = TypeVar("T")
MAX_REPLY_BYTES = 256 * MIB
RETRIES = 5
LONGEST_WAIT = 60


class RefusedError(InputError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Site:
    """Redirects are not followed, so credentials never travel to another host."""

    def __init__(
        self, address: str, timeout: float, headers: Mapping[str, str] | None = None, retry: int = RETRIES
    ) -> None:
        try:
            url = urllib3.util.parse_url(address)
        except urllib3.exceptions.LocationParseError:
            url = urllib3.util.Url()
        if url.scheme not in ("http", "https") or not url.host or url.auth:
            raise InputError("Give a web address such as https://learn.example.org, with no password in it.")
        self.whole_path = url.request_uri
        self.origin, self.path = f"{url.scheme}://{url.netloc}", (url.path or "").rstrip("/")
        retries = urllib3.Retry(
            retry, redirect=False, allowed_methods=None, status_forcelist=(429, 500, 502, 503, 504),
            backoff_factor=0.25, retry_after_max=LONGEST_WAIT,
        )  # fmt: skip
        self._pool = urllib3.connection_from_url(
            self.origin, timeout=timeout, retries=retries, headers=dict(headers or {})
        )

    def fetch(self, path: str, kind: type[T], form: Mapping[str, str] | None = None, json: object = None) -> T:
        sent = urlencode(form).encode() if form else msgspec.json.encode(json) if json else None
        method, sent_as = "POST" if sent else "GET", "application/x-www-form-urlencoded" if form else "application/json"
        headers = {**self._pool.headers, "Content-Type": sent_as} if sent else None
        try:
            reply = self._pool.urlopen(method, path, sent, headers, redirect=False, preload_content=False)
            body = reply.read(MAX_REPLY_BYTES + 1)
            reply.release_conn()
        except urllib3.exceptions.HTTPError as error:
            raise InputError(
                f"{self.origin} did not answer ({getattr(error, 'reason', None) or error}). Try again later."
            ) from None
        if reply.status not in (200, 201):
            advice = {401: "Check the credentials.", 403: "Check the account's rights."}.get(
                reply.status, "Check the address."
            )
            moved = f" It has moved to {reply.headers['location']}." if "location" in reply.headers else ""
            raise RefusedError(f"{self.origin} answered {reply.status}.{moved} {advice}", reply.status)
        if len(body) > MAX_REPLY_BYTES:
            raise InputError(f"{self.origin} sent over {MAX_REPLY_BYTES // MIB} MiB in one reply, which is the limit.")
        try:
            return msgspec.json.decode(body, type=kind, strict=False)
        except (msgspec.MsgspecError, RecursionError, UnicodeDecodeError) as error:
            raise InputError(f"{self.origin} did not answer as expected ({error}). Check the address.") from None
