"""Open edX tracking logs, in both of their shapes."""

from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from nextlesson.sources.formats.parsed_events import PARSED_EVENT_SCHEMA, ParsedEvent, add_events
from nextlesson.sources.import_buffer import NOISE, ImportBuffer
from nextlesson.sources.io.records import Records, map_distinct
from nextlesson.sources.platform_ids import edx_block, edx_course, edx_run

_ENROLLED, _ASSIGNED = "edx.course.enrollment.activated", "enrolled by another"
# `now_failed` is left out: it fires whenever a grade is recalculated in mid-course. `load_video` is automatic.
_TYPES = {
    _ENROLLED: "enrol",
    "edx.course.enrollment.deactivated": "withdraw",
    "edx.course.grade.passed.first_time": "pass",
    "edx.course.grade.now_passed": "pass",
    "edx.certificate.created": "complete",
    "edx.completion.block_completion.changed": "complete",
    "play_video": "view",
    "stop_video": "complete",  # sent when the player reaches the end
    "complete_video": "complete",
    "problem_check": "start",
    "edx.forum.thread.created": "comment",
    "edx.forum.response.created": "comment",
    "edx.forum.comment.created": "comment",
}


class _Module(msgspec.Struct, frozen=True, gc=False):
    display_name: str | None = None


class _Context(msgspec.Struct, frozen=True, gc=False):
    user_id: int | float | str | None = None
    course_id: str | None = None
    module: _Module | None = None
    path: str | None = None


class _Payload(msgspec.Struct, frozen=True, gc=False):
    user_id: int | float | str | None = None
    course_id: str | None = None
    id: str | int | None = None
    block_id: str | None = None
    problem_id: str | None = None
    completion: float | None = None


class _Line(msgspec.Struct, gc=False):
    event_type: str | None = None
    name: str | None = None
    time: str | None = None
    timestamp: str | None = None
    context: _Context = _Context()
    event: msgspec.Raw = msgspec.Raw()
    data: msgspec.Raw = msgspec.Raw()


_NO_PAYLOAD = _Payload()
_decode_payload = msgspec.json.Decoder(_Payload | str).decode


def recognises(record: dict[str, Any]) -> bool:
    has_shape = {"event_type", "event"} <= record.keys() or {"name", "data", "timestamp"} <= record.keys()
    return has_shape and ("context" in record or "event_source" in record)


def read(records: Records, buffer: ImportBuffer) -> None:
    buffer.platforms.add("Open edX")
    first_seen: dict[str, str] = {}  # by run, the time of its first enrolment
    for batch in records.batches(_Line):
        lines = [line for line in batch if (line.event_type or line.name) in _TYPES]
        buffer.drop(len(batch) - len(lines), NOISE)
        names, contexts = [line.event_type or line.name for line in lines], [line.context for line in lines]
        payloads = _payloads([line.event or line.data for line in lines])
        # In enrolments and grades the context is whoever acted, and the payload is the learner.
        learners = [
            str(payload.user_id or context.user_id or "") or None
            for payload, context in zip(payloads, contexts, strict=True)
        ]
        times = [line.time or line.timestamp for line in lines]
        for at in (at for at, name in enumerate(names) if name == _ENROLLED):
            run, time = payloads[at].course_id or contexts[at].course_id or "", times[at] or ""
            first_seen[run] = min(first_seen.get(run, time), time)
            if _is_enrolled_by_another(contexts[at], learners[at]):
                names[at] = _ASSIGNED
        events = pl.DataFrame({"learner": learners, "time": times}, {"learner": pl.String, "time": pl.String})
        events = events.with_columns(pl.col("learner").str.strip_suffix(".0"))
        keys = zip(
            names,
            map(attrgetter("course_id", "module"), contexts),
            map(attrgetter("course_id", "id", "block_id", "problem_id", "completion"), payloads),
            strict=True,
        )
        add_events(*map_distinct(_parse_event, keys, PARSED_EVENT_SCHEMA), events, buffer)
    links = [(edx_course(run), f"/courses/{run}/about") for run in sorted(first_seen, key=first_seen.__getitem__)]
    newest_last = pl.DataFrame(links, {"item": pl.String, "url": pl.String}, orient="row")
    buffer.label("course", newest_last, item="item", url="url")


def _is_enrolled_by_another(context: _Context, learner: str | None) -> bool:
    """A shop enrols its customers through the API, as a user of its own."""
    actor = str(context.user_id or "").removesuffix(".0")
    is_by_shop = (context.path or "").startswith(("/api/enrollment/", "/api/commerce/"))
    return actor not in ("", (learner or "").removesuffix(".0")) and not is_by_shop


def _payloads(raws: list[msgspec.Raw]) -> list[_Payload]:
    """A browser sends one as JSON inside a string, or as a form; some events have a list."""
    outer = _each_decoded(raws)
    inner = iter(_each_decoded([each for each in outer if type(each) is str]))
    found = (next(inner) if type(each) is str else each for each in outer)
    return [each if type(each) is _Payload else _NO_PAYLOAD for each in found]


def _each_decoded(texts: list[Any]) -> list[_Payload | str]:
    decoded: list[_Payload | str] = []
    remaining = iter(texts)
    while len(decoded) < len(texts):
        try:
            decoded.extend(map(_decode_payload, remaining))
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
            decoded.append(_NO_PAYLOAD)
    return decoded


@lru_cache(maxsize=50_000)
def _parse_event(key: tuple[Any, ...]) -> ParsedEvent:
    name, (context_run, module), (payload_run, video, block, problem, completion) = key
    run = payload_run or context_run or ""
    course, resource, block = edx_course(run), None, block or problem
    if name.endswith("_video") and course and video:
        resource = f"{course}/video/{str(video).rpartition('-video-')[2]}"
        block = (
            f"{run.replace('course-v1', 'block-v1')}+type@video+block@{video}" if run.startswith("course-v1") else None
        )
    elif name == "problem_check" or name.startswith("edx.completion"):
        resource = edx_block(block or "")
        if not resource or (name != "problem_check" and completion != 1):
            return ParsedEvent()  # such as the browser's copy of a problem check, which names no problem
    elif name.endswith("_video"):
        return ParsedEvent()
    return ParsedEvent(
        type=(kind := "assign" if name == _ASSIGNED else _TYPES[name]),
        enrolment=edx_run(run) if kind in ("enrol", "assign", "withdraw") else None,
        course=course,
        resource=resource,
        course_url=f"/courses/{run}/about",
        resource_title=module and module.display_name,
        resource_url=f"/courses/{run}/jump_to/{block}" if block else None,
    )
