"""xAPI statements, with what Moodle and Open edX put in theirs."""

import hashlib
import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from nextlesson.sources.formats.deeds import DEED, Deed, dig, hand_over
from nextlesson.sources.formats.moodle_tables import FRONT_PAGE
from nextlesson.sources.formats.xapi_statement import Activity, Around, Result, Statement
from nextlesson.sources.harvest import BROKEN, UNCOMPLETE, Harvest
from nextlesson.sources.platform_ids import edx_block, edx_course, moodle_item
from nextlesson.sources.records import BATCH, Records, per_distinct

logger = logging.getLogger(__name__)
HASHED = "sha1"  # the realm of a learner who is known only by the hash of an e-mail address
VOIDING = "voiding statement"

# By the last part of the verb's id, so that every vocabulary's form of a verb counts.
_VERBS = {
    "view": "viewed downloaded experienced played navigated watched read accessed opened listened attended consumed",
    "start": "launched initialized attempted start started submit submitted evaluated scored",
    "complete": "completed complete finished satisfied",
    "pass": "passed mastered",
    "fail": "failed",
    "like": "like liked voted",
    "bookmark": "bookmarked",
    "comment": "commented replied posted",
    "rate": "rated",
    "enrol": "registered enrolled",
    "withdraw": "unregistered unenrolled leave",
    UNCOMPLETE: "uncompleted",
}
_TYPE_OF = {verb: kind for kind, verbs in _VERBS.items() for verb in verbs.split()}
_COURSE_TYPES = ("http://adlnet.gov/expapi/activities/course", "https://w3id.org/xapi/cmi5/activitytype/course")
_decode_activity = msgspec.json.Decoder(Activity).decode
_decode_around = msgspec.json.Decoder(Around).decode


class _Page(msgspec.Struct):
    statements: list[msgspec.Raw]
    more: str | None = None


def recognises(record: dict[str, Any]) -> bool:
    return isinstance(record.get("statements"), list) or (dig(record, "verb", "id") is not None and "actor" in record)


def read(records: Records, harvest: Harvest) -> None:
    if "statements" in records.sample()[0]:
        pages = records
        records = replace(pages, raw=lambda: _statements_of(pages), unit="statement")
    for batch in records.batches(Statement):
        read_statements(batch, harvest)


def _statements_of(pages: Records) -> Iterator[list[bytes]]:
    more = None
    for page in (page for batch in pages.batches(_Page) for page in batch):
        more = page.more
        for start in range(0, len(page.statements), BATCH):
            yield list(map(bytes, page.statements[start : start + BATCH]))
    if more:
        logger.warning("%s is one page of a longer result. Fetch all of it with `nextlesson pull xapi`.", pages.name)


def read_statements(batch: list[Statement], harvest: Harvest) -> None:
    def column(path: str) -> Iterator[Any]:
        return map(attrgetter(path), batch)

    places = (
        map(bytes, column(path)) for path in ("object", "context.activities.parent", "context.activities.grouping")
    )
    schema = DEED | {"object": pl.String, "platform": pl.String}
    deeds, which = per_distinct(_deed, zip(column("verb.id"), column("result"), *places, strict=True), schema)
    harvest.platforms.update(deeds["platform"].unique().drop_nulls())
    harvest.voided.append(deeds.filter(dropped=VOIDING)["object"].str.to_lowercase().hash())
    if (deeds["dropped"] == BROKEN).any():
        harvest.show(["a statement's object or context is malformed"])

    fields = {"id": "id", "time": "timestamp", "account": "actor.account.name", "home": "actor.account.home_page"}
    events = pl.DataFrame({name: list(column(path)) for name, path in fields.items()}, dict.fromkeys(fields, pl.String))
    rarer = {
        "stored": "stored",
        "mbox": "actor.mbox",
        "sha1": "actor.mbox_sha1sum",
        "openid": "actor.openid",
        "kind": "actor.kind",
    }
    for name, path in rarer.items():
        is_needed = name == "kind" or events["time" if name == "stored" else "account"].has_nulls()
        events = events.with_columns(
            pl.Series(name, list(column(path)), pl.String) if is_needed else pl.lit(None, pl.String).alias(name)
        )
    address = pl.col("mbox").str.replace(r"(?i)^mailto:", "")
    for written in events.select(address.unique().drop_nulls()).to_series():
        for form in (f"mailto:{written}", written):  # Open edX hashes the address without its scheme
            harvest.learner_aliases[HASHED, hashlib.sha1(form.encode(), usedforsecurity=False).hexdigest()] = (
                written.lower()
            )

    learner = pl.coalesce("account", address.str.to_lowercase(), pl.col("sha1").str.to_lowercase(), "openid")
    homes = events["home"].unique().drop_nulls()
    site = pl.col("home").replace(homes, homes.str.to_lowercase().str.replace_all(r"^https?://|/+$", ""))
    # A statement with no id is the same as another with the same actor, verb, object and time.
    alike = pl.struct(
        learner, "home", "time", what=pl.lit(deeds.select(pl.struct("type", "object").hash()).to_series().gather(which))
    )
    key = pl.when(pl.col("id").is_not_null()).then(pl.col("id").str.to_lowercase().hash())
    events = events.select(
        learner=pl.when(pl.col("kind").ne_missing("Group"), learner != "").then(learner),
        realm=site.fill_null(pl.when(pl.col("sha1").is_not_null()).then(pl.lit(HASHED))),
        time=pl.coalesce("time", "stored"),
        key=key.when(pl.col("time").is_not_null()).then(alike.hash()) if events["id"].has_nulls() else key,
    )
    hand_over(deeds, which, events, harvest)


@lru_cache(maxsize=50_000)
def _deed(key: tuple[str, Result | None, bytes, bytes, bytes]) -> tuple[Any, ...]:
    """A `Deed`, then the object's id and the platform that sent it."""
    verb, result = re.split(r"[/#]", key[0])[-1].lower(), key[1] or Result()
    try:
        target, groups = _decode_activity(key[2]), [_decode_around(each) or [] for each in key[3:]]
    except (msgspec.MsgspecError, UnicodeDecodeError):
        return (*Deed(dropped=BROKEN), None, None)
    if target.kind == "StatementRef" and verb == "voided":
        return (*Deed(dropped=VOIDING), target.id, None)
    if not target.id or target.kind not in ("Activity", "GroupActivity"):
        return (*Deed(), target.id, None)

    around = [each for group in groups for each in (group if isinstance(group, list) else [group])]
    # A package inside a course may itself be typed as a course, so the ones around the object come first.
    course = next((each for each in [*around, target] if each.definition.type in _COURSE_TYPES), None)
    course_id, platform = _course_id(course.id) if course else (None, None)
    resource: Activity | None = None if target is course or (course and target.id == course.id) else target
    if resource and (platform == "Moodle" or moodle_item(target.id)):
        platform, resource = (
            "Moodle",
            next((each for each in [target, *around] if re.search(r"/mod/\w+/view\.php\?id=\d+$", each.id)), None),
        )
    elif resource and platform == "Open edX" and "/discussion/" in target.id:
        resource = None  # a forum post is activity in the course, not something to recommend
    elif resource and target.definition.type.endswith("cmi.interaction"):  # one question of a quiz
        resource = next((each for each in around if each is not course), target)
    is_part = target is not (resource or course) and target.id != (resource or course or target).id

    kind = _type_of(verb, result)
    if kind in ("enrol", "withdraw") and (
        is_part or (resource and (course or verb == "leave" or target.definition.type.endswith("/lms")))
    ):
        kind = None  # a new account, or a group or meeting
    elif platform == "Open edX" and (verb == "initialized" or (kind == "fail" and not resource)):
        kind = None  # a video loads by itself, and a grade is recalculated in mid-course
    elif (
        is_part
        and kind in ("complete", "pass", "fail", "rate", UNCOMPLETE)
        and not (resource and "attempt" in target.id)
    ):
        kind = "view"  # finishing a part is not finishing the whole
    if course_id == f"course-{FRONT_PAGE}":
        course, course_id = None, None
    deed = Deed(kind, course_id, rating=result.score.raw if kind == "rate" and result.score else None)
    if course:
        about = course.id.replace("/course/", "/courses/") + "/about"
        deed = deed._replace(course_title=course.title, course_url=about if platform == "Open edX" else course.id)
    if resource:
        resource_id = moodle_item(resource.id) or edx_block(resource.id) or resource.id
        deed = deed._replace(resource=resource_id, resource_title=resource.title, resource_url=resource.id)
    return (*deed, target.id, platform)


def _type_of(verb: str, result: Result) -> str | None:
    if verb == "progressed":
        return "complete" if result.completion else None
    if verb == "completed" and result.completion is False:
        return "start"
    if verb == "completed" and result.success is not None:
        return "pass" if result.success else "fail"
    return _TYPE_OF.get(verb)


def _course_id(iri: str) -> tuple[str, str | None]:
    if found := moodle_item(iri):
        return found, "Moodle"
    if re.search(r"(course|ccx)-v1(:|%3A)", iri) and (found := edx_course(iri)):
        return found, "Open edX"
    return iri, None
