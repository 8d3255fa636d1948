"""Requests with timeouts, retries and a limit on the reply, to the one address that the user named."""

import time
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import unquote, urlencode, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import msgspec
import urllib3

from nextlesson.errors import InputError
from nextlesson.sources.limits import MIB

T = TypeVar("T")
MAX_REPLY_BYTES = 256 * MIB
RETRIES = 5
LONGEST_WAIT = 60
CONNECTIONS = 4  # the most requests that are made at once
_THROTTLED = b"Rate Limit Exceeded"  # Canvas may send this with the status 403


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
        self._pool = _pool_for(url, timeout=timeout, retries=retries, maxsize=CONNECTIONS)
        self._headers, self._retry = dict(headers or {}), retry

    def fetch(self, path: str, kind: type[T], form: Mapping[str, str] | None = None, json: object = None) -> T:
        return self.fetch_with_headers(path, kind, form, json)[0]

    def fetch_with_headers(
        self, path: str, kind: type[T], form: Mapping[str, str] | None = None, json: object = None
    ) -> tuple[T, Mapping[str, str]]:
        for attempt in range(self._retry + 1):
            reply, body = self._request(path, form, json)
            if reply.status != 403 or _THROTTLED not in body[:200]:
                break
            time.sleep(2**attempt)
        else:
            raise InputError(f"{self.origin} keeps answering that its rate limit is exceeded. Try again later.")
        if reply.status not in (200, 201):
            advice = {401: "Check the credentials.", 403: "Check the account's rights."}.get(
                reply.status, "Check the address."
            )
            moved = f" It has moved to {reply.headers['location']}." if "location" in reply.headers else ""
            raise RefusedError(f"{self.origin} answered {reply.status}.{moved} {advice}", reply.status)
        if len(body) > MAX_REPLY_BYTES:
            raise InputError(f"{self.origin} sent over {MAX_REPLY_BYTES // MIB} MiB in one reply, which is the limit.")
        return self.decoded(body, kind), reply.headers

    def decoded(self, body: bytes | str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=kind, strict=False)
        except (msgspec.MsgspecError, RecursionError, UnicodeDecodeError) as error:
            raise InputError(f"{self.origin} did not answer as expected ({error}). Check the address.") from None

    def path_of(self, link: str) -> str:
        """For a link to a further page, which must be on this site."""
        found = urlsplit(urljoin(f"{self.origin}/", link))
        if found.netloc != urlsplit(self.origin).netloc:
            raise InputError(f"{self.origin} sent a link to another host, {found.netloc}. It was not followed.")
        return f"{found.path}?{found.query}".rstrip("?")

    def _request(
        self, path: str, form: Mapping[str, str] | None, json: object
    ) -> tuple[urllib3.BaseHTTPResponse, bytes]:
        sent = urlencode(form).encode() if form else msgspec.json.encode(json) if json else None
        method, sent_as = "POST" if sent else "GET", "application/x-www-form-urlencoded" if form else "application/json"
        headers = self._headers | ({"Content-Type": sent_as} if sent else {})
        try:
            reply = self._pool.urlopen(method, path, sent, headers, redirect=False, preload_content=False)
            body = reply.read(MAX_REPLY_BYTES + 1)
            reply.release_conn()
        except urllib3.exceptions.HTTPError as error:
            raise InputError(
                f"{self.origin} did not answer ({getattr(error, 'reason', None) or error}). Try again later."
            ) from None
        return reply, body


def _pool_for(url: urllib3.util.Url, **options: Any) -> urllib3.HTTPConnectionPool:
    """HTTPS goes through the environment's proxy as a tunnel, so the proxy sees no credentials of the site."""
    origin, proxy = f"{url.scheme}://{url.netloc}", getproxies().get("https")
    if url.scheme != "https" or not proxy or proxy_bypass(url.netloc or ""):
        return urllib3.connection_from_url(origin, **options)
    try:
        via = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        login = urllib3.make_headers(proxy_basic_auth=unquote(via.auth)) if via.auth else None
        manager = urllib3.ProxyManager(via._replace(auth=None).url, proxy_headers=login, **options)
    except ValueError:
        raise InputError("HTTPS_PROXY must be an address such as http://proxy.example.org:3128.") from None
    return manager.connection_from_url(origin)
