"""A dump of Moodle's table `logstore_standard_log`."""

import polars as pl

from nextlesson.sources.formats.moodle_roles import CONTEXTS, add_role_holders
from nextlesson.sources.formats.moodle_rows import (
    MODULE_CONTEXT,
    RECORDS,
    STATES,
    add_moodle_rows,
    place_of_role,
    times_in,
)
from nextlesson.sources.import_buffer import BROKEN, STILL_ENROLLED, ImportBuffer, first_reason
from nextlesson.sources.io.tables import Table

_TYPES = {
    **dict.fromkeys(("course_viewed", "section_viewed"), "view"),  # and whatever is viewed in an activity
    **dict.fromkeys(("attempt_started", "attempt_submitted", "assessable_submitted"), "start"),
    **dict.fromkeys(("lesson_started", "sco_launched"), "start"),
    **dict.fromkeys(("post_created", "discussion_created"), "comment"),
    **dict.fromkeys(("course_completed", "course_module_completion_updated"), "complete"),
    "user_enrolment_created": "enrol",
    "user_enrolment_deleted": "withdraw",
}
_STAFF_ACT = (
    r"event\W*(course(_module)?_(created|updated|deleted)|course_section_(updated|deleted)|activity_report_viewed)$"
    r"|(report_(log|loglive|security|participation|completion|progress)|mod_quiz)\W*event\W*report_viewed$"
    r"|mod_assign\W*event\W*(grading_\w+|submission_graded|all_submissions_downloaded|extension_granted)$"
    r"|mod_quiz\W*event\W*(question_manually_graded|edit_page_viewed|attempt_preview_started)$"
    r"|gradereport_(grader|singleview)\W*event"
)
_SITE_ACT = r"event\W*(course_(created|deleted)|course_category_created|config_log_created)$"


def recognises(table: Table) -> bool:
    return table.has("eventname", "contextlevel", "contextinstanceid", "userid", "timecreated")


def read(table: Table, buffer: ImportBuffer) -> None:
    rows = table.dump("id", "eventname", "component", "contextid", "contextlevel", "contextinstanceid", "objectid",
                      "userid", "courseid", "relateduserid", "anonymous", "other", "timecreated", "origin",
                      "realuserid")  # fmt: skip
    rows = rows.join(_meanings(rows["eventname"].unique()), on="eventname", how="left", maintain_order="left")
    name, is_in_module = pl.col("name"), pl.col("contextlevel") == MODULE_CONTEXT
    state = _in_other(name == "course_module_completion_updated", r"completionstate\W+(?:i:|s:1:\W+)?(\d)")
    is_last = _in_other(name == "user_enrolment_deleted", r"lastenrol\W+(?:b:)?(\w)").is_in(["t", "1"])
    seen = pl.when(is_in_module & pl.col("is_view")).then(pl.lit("view"))
    rows = rows.with_columns(
        type=pl.coalesce(state.replace_strict(STATES, default=None, return_dtype=pl.String), "type", seen)
    )
    kind, times = pl.col("type"), times_in(table, rows["timecreated"])
    buffer.add_examples(table.where(times.is_null(), table.columns["timecreated"]))
    add_moodle_rows(
        rows.select(
            pl.col("origin", "type", "is_staff_act", "is_site_act", "is_deletion"),
            actor="userid",
            learner=pl.when(kind.is_in(RECORDS)).then(pl.coalesce("relateduserid", "userid")).otherwise("userid"),
            time=times,
            course="courseid",
            module=pl.when(is_in_module).then("contextinstanceid"),
            method=_in_other(kind.is_in(["enrol", "withdraw"]), r"\Wenrol\W+(?:s:\d+:\W+)?(\w+)"),
            module_type=pl.col("component").str.extract(r"^mod_(\w+)"),
            key=pl.format("moodle log {} {}", "id", "timecreated").hash() if table.has("id") else None,
            is_impersonated=pl.col("realuserid").fill_null("0") != "0",
            dropped=first_reason(
                (pl.lit(times).is_null(), BROKEN), (pl.col("anonymous") == "1", "anonymous"), (~is_last, STILL_ENROLLED)
            ),
        ),
        buffer,
    )
    place = place_of_role(pl.col("courseid"))
    buffer.add_lookup(CONTEXTS, rows.unique("contextid").select(context="contextid", course=place))
    given = rows.filter(name == "role_assigned").select(learner="relateduserid", role="objectid", course=place)
    buffer.postpone(lambda: add_role_holders(given, buffer))


def _meanings(events: pl.Series) -> pl.DataFrame:
    event = pl.col("eventname")
    name, is_staff_act = event.str.extract(r"event\W*(\w+)$"), event.str.contains(_STAFF_ACT)
    return events.to_frame().with_columns(
        name=name,
        type=name.replace_strict(_TYPES, default=None, return_dtype=pl.String),
        is_view=name.str.ends_with("_viewed") & ~is_staff_act,
        is_staff_act=is_staff_act,
        is_site_act=event.str.contains(_SITE_ACT),
        is_deletion=name.is_in(["course_deleted", "course_module_deleted"]),
    )


def _in_other(is_wanted: pl.Expr, pattern: str) -> pl.Expr:
    """The column `other` is JSON, or serialised by PHP."""
    return pl.when(is_wanted).then("other").str.extract(pattern)
