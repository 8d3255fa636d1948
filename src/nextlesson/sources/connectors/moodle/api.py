"""Calling Moodle's web service functions, singly or in batches."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import msgspec

from nextlesson.errors import InputError
from nextlesson.sources.connectors.moodle import access
from nextlesson.sources.connectors.web import CONNECTIONS, RefusedError, Site

T = TypeVar("T")
_BATCH = "tool_mobile_call_external_functions"


class Call(NamedTuple):
    function: str
    arguments: Mapping[str, object]
    language: str = "en"  # Moodle gives some facts only as sentences


class Failure(msgspec.Struct):
    errorcode: str = ""
    message: str = ""


class _Response(msgspec.Struct):
    error: bool
    data: str = ""
    exception: str = "{}"


class _Responses(msgspec.Struct):
    responses: list[_Response]


class Api:
    def __init__(self, address: str, token: str, timeout: float) -> None:
        self._site, self._token = Site(address, timeout), token
        self.address = self._site.origin + self._site.path

    def call(self, function: str, kind: type[T], arguments: Mapping[str, object] | None = None) -> T:
        """Texts come filtered, in the language of the token's user."""
        form = {"wstoken": self._token, "wsfunction": function, "moodlewsrestformat": "json"}
        form |= {"moodlewssettingfilter": "true", **{name: str(value) for name, value in (arguments or {}).items()}}
        try:
            reply = bytes(self._site.fetch(f"{self._site.path}/webservice/rest/server.php", msgspec.Raw, form))
        except RefusedError as error:
            if error.status != 403:
                raise
            raise InputError(access.SWITCHED_OFF) from None
        if reply.startswith(b'{"exception"'):  # Moodle sends its errors with the status 200
            raise _refusal(function, self._site.decoded(reply, Failure))
        return self._site.decoded(reply, kind)

    def results(self, calls: Sequence[Call], kind: type[T], batch_size: int) -> Iterator[T]:
        """In the order of the calls, of which none may fail."""
        return (each for each in self.attempts(calls, kind, batch_size, ()) if not isinstance(each, Failure))

    def attempts(
        self, calls: Sequence[Call], kind: type[T], batch_size: int, expected: Collection[str]
    ) -> Iterator[T | Failure]:
        """In the order of the calls. Only the `expected` error codes are returned, and any other is raised."""
        batches = [calls[start : start + batch_size] for start in range(0, len(calls), batch_size)]
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            for start in range(0, len(batches), 8 * CONNECTIONS):  # so that unread replies do not pile up
                some = batches[start : start + 8 * CONNECTIONS]
                for found in pool.map(lambda batch: self._batch(batch, kind, expected), some):
                    yield from found

    def _batch(self, calls: Sequence[Call], kind: type[T], expected: Collection[str]) -> list[T | Failure]:
        """Moodle stops at the first call that fails, so the rest are sent again."""
        found: list[T | Failure] = []
        while rest := calls[len(found) :]:
            fields: dict[str, Any] = {}
            for number, call in enumerate(rest):
                parts = {"function": call.function, "arguments": msgspec.json.encode(call.arguments).decode()}
                parts |= {"settingfilter": "1", "settinglang": call.language}
                fields |= {f"requests[{number}][{name}]": value for name, value in parts.items()}
            responses = self.call(_BATCH, _Responses, fields).responses
            if not responses or len(responses) > len(rest) or (len(responses) < len(rest) and not responses[-1].error):
                raise InputError(f"Moodle answered {len(responses)} of {len(rest)} requests. Try again later.")
            for call, response in zip(rest, responses, strict=False):
                if not response.error:
                    found.append(self._site.decoded(response.data, kind))
                elif (failure := self._site.decoded(response.exception, Failure)).errorcode in expected:
                    found.append(failure)
                else:
                    raise _refusal(call.function, failure)
        return found


def _refusal(function: str, failure: Failure) -> InputError:
    said = f"Moodle refused {function}: {failure.message[:300].rstrip('.')} ({failure.errorcode})."
    return InputError(f"{said} {access.advice(function, failure.errorcode)}".strip())
