"""Moodle's Logs download. Its ids are only in the Description, which stays in English in every language."""

import re
from dataclasses import replace

import polars as pl

from nextlesson.errors import InputError
from nextlesson.sources.columns.times import read_times
from nextlesson.sources.formats.moodle_placing import courses_by_name, courses_by_visits, visited_course
from nextlesson.sources.formats.moodle_roles import add_role_holders
from nextlesson.sources.formats.moodle_rows import add_moodle_rows, course_id
from nextlesson.sources.import_buffer import BROKEN, UNCOMPLETE, ImportBuffer, first_reason
from nextlesson.sources.io.tables import Table

# Each column's names in English, Spanish, French, German and Portuguese, and its place counted from the Description.
_COLUMNS = {
    "time": (("Time", "Hora", "Heure", "Zeit", "Data e hora"), -6),
    "name": (("User full name", "Nombre completo del usuario", "Nom complet de l'utilisateur", "Nom complet",
              "Vollständiger Name", "Nome completo do utilizador", "Nome completo"), -5),
    "context": (("Event context", "Contexto del evento", "Contexte de l'événement", "Ereigniskontext",
                 "Contexto do evento"), -3),
    "origin": (("Origin", "Origen", "Origine", "Herkunft", "Origem"), 1),
    "course_name": (("Course", "Curso", "Cours", "Kurs", "Disciplina"), None),
}  # fmt: skip
_BY_USER = r"^\s*The user with (?:the )?id '"
# For the description with its numbers taken out; the first match wins. The learner is the first or the last user named.
_EVENTS = (
    (r"^unenrolled the user", "withdraw", "last"),
    (r"^enrolled the user", "enrol", "last"),
    (r"^completed the course with", "complete", "first"),
    (r"^overrode the completion state to '0'", UNCOMPLETE, "last"),
    (r"^overrode the completion state to '2'", "pass", "last"),
    (r"^overrode the completion state to '3'", "fail", "last"),
    (r"^(updated|overrode) the completion state", "complete", "last"),
    (r"^viewed the (section number '' of the )?course with id", "view", "first"),
    (r"^(has )?viewed .*(course module (with )?id|coursemoduleid) ''", "view", "first"),
    (r"^(has )?(viewed|read) the (chapter|discussion|content page) with", "view", "first"),
    (r"^(has )?started the (attempt|lesson)|^launched the sco", "start", "first"),
    (r"^(has )?submitted the (attempt|submission)", "start", "first"),
    (r"^(has )?created the (post|discussion) with", "comment", "first"),
)
_STAFF_ACT = (
    r"^(created|updated|deleted) the ('\w+' activity|course) with|^(updated|deleted) section"
    r"|^overrode the completion state"
    r"|^viewed the ((live )?log|outline activity|course participation|course completion|grader|singleview) report"
    r"|^(has )?(graded the submission|viewed the grading|downloaded all the submissions|granted an extension)"
    r"|^(manually graded the question|viewed the (edit page|report '\w+') for the quiz)"
)
_SITE_ACT = r"^(created|deleted) the course (category )?with|^changed the config setting"
_DELETION = r"^deleted the ('\w+' activity|course) with"
_MODULE = r"(?:course module (?:with )?id|coursemoduleid) '(\d+)'"
_NAMED_TYPE = r"the (assign|book|forum|lesson|quiz|scorm)(?:ment)? (?:activity )?with (?:the )?course module"
_LOGGED_IN_AS = r"^\S+ .+ (as|como|en tant que|als) \S+ \S"


def recognises(table: Table) -> bool:
    is_moodle_without_ids = len(_find(table, None).keys() & {"time", "context"}) == 2
    return _description(table) is not None or is_moodle_without_ids


def read(table: Table, buffer: ImportBuffer) -> None:
    description = _description(table)
    names = _find(table, description)
    if description is None and not table.frame.is_empty():
        raise InputError(
            f"{table.name} is a Moodle log without its Description column, which alone holds the ids. "
            "Export it again. Names and IP addresses may be removed, but keep that column."
        )
    if description is None:
        return
    buffer.file.columns.update(learner=description, item=description)
    buffer.file.columns.update({"time": names["time"]} if "time" in names else {})
    cells = {role: table.text(names[role]) if role in names else pl.lit(None, pl.String) for role in _COLUMNS}
    rows = table.frame.select(text=table.text(description), **cells)

    options = buffer.options
    is_english = any(
        name.startswith("column ") or _ascii_key(name) in ("time", "eventcontext") for name in names.values()
    )
    options = options if is_english or options.dates else replace(options, dates="day-first")
    times = read_times(rows["time"], table.name, options, is_sorted=True)
    is_unread = times.is_null() & ("time" in names)
    buffer.add_examples(table.where(is_unread, names["time"]) if is_unread.any() else ())

    rows = rows.with_columns(time=times, dropped=pl.when(is_unread).then(pl.lit(BROKEN)))
    rows = _parse_descriptions(rows if times.drop_nulls().is_sorted() and times.n_unique() > 1 else rows.reverse())
    # The name column reads "Ana Ruiz as Bo Chen" while one person is logged in as another.
    rows = rows.with_columns(is_impersonated=pl.col("name").str.contains(_LOGGED_IN_AS))
    # A site's log may have a Course column. What is done to a course without naming it has the course as its context.
    is_unplaced = pl.any_horizontal(pl.col("module", "role").is_not_null()) | pl.col("is_staff_act")
    named = pl.coalesce(courses_by_name(rows, "course_name"), courses_by_name(rows, "context"))
    rows = rows.with_columns(
        course=pl.coalesce("course", pl.when(is_unplaced).then(named)),
        title=pl.col("context").str.splitn(":", 2).struct.field("field_1").str.strip_chars(),
    )
    if (rows["module"].is_not_null() & rows["course"].is_null()).any():
        _place_by_visits(rows.with_columns(visited=visited_course(rows)), buffer)
    add_moodle_rows(rows, buffer)
    given = rows.drop_nulls("role").select("learner", "role", course=course_id(pl.col("course")))
    buffer.postpone(lambda: add_role_holders(given, buffer))


def _place_by_visits(rows: pl.DataFrame, buffer: ImportBuffer) -> None:
    placed, module = courses_by_visits(rows), pl.col("module")
    buffer.guess_courses(placed, "module-" + module, course_id(pl.col("course")))
    # An act of staff on an activity that no one else opened still shows where they are staff.
    acts = rows.filter("is_staff_act", pl.col("course").is_null(), ~module.is_in(placed["module"].implode()))
    buffer.add_staff(acts.select(learner="actor", course=course_id(pl.col("visited"))).drop_nulls())


def _parse_descriptions(rows: pl.DataFrame) -> pl.DataFrame:
    """Descriptions differ mostly in who acted, so the rest of each is parsed only once."""
    parts = pl.col("text").str.splitn("'", 3)
    rows = rows.with_columns(
        actor=pl.when(pl.col("text").str.contains(_BY_USER)).then(parts.struct.field("field_1")),
        action=parts.struct.field("field_2"),
    )
    action = pl.col("action").str.strip_chars()
    without_numbers = action.str.replace_all(r"(id|number) '\d+'", "$1 ''")
    shape = pl.col("shape")
    is_about_another = shape.str.contains("|".join(pattern for pattern, _, who in _EVENTS if who == "last"))
    is_about_another |= shape.str.starts_with("assigned the role")
    actions = rows.select(pl.col("action").unique()).lazy().with_columns(shape=without_numbers).with_columns(
        type=first_reason(*((shape.str.contains(pattern), kind) for pattern, kind, _ in _EVENTS)),
        other=pl.when(is_about_another).then(action.str.extract(r"user with id '(\d+)'")),
        is_staff_act=shape.str.contains(_STAFF_ACT),
        is_site_act=shape.str.contains(_SITE_ACT),
        method=pl.when(shape.str.contains("^(un)?enrolled")).then(action.str.extract(r"enrolment method '(\w+)'")),
        role=action.str.extract(r"^assigned the role with id '(\d+)'"),
        is_deletion=shape.str.contains(_DELETION),
        course=action.str.extract(r"course with id '(\d+)'"),
        module=action.str.extract(_MODULE),
        module_type=action.str.extract(r"the '(\w+)' activity").fill_null(action.str.extract(_NAMED_TYPE)),
    )  # fmt: skip
    rows = rows.join(actions.drop("shape").collect(), on="action", how="left", maintain_order="left")
    return rows.with_columns(
        learner=pl.coalesce("other", "actor"),
        type=pl.when(pl.col("actor").is_not_null() & ~(pl.col("is_staff_act") & (pl.col("type") == "view"))).then(
            "type"
        ),
    )


def _description(table: Table) -> str | None:
    head = table.frame.head(200)
    return next(
        (name for name in table.names if head[name].dtype == pl.String and head[name].str.contains(_BY_USER).any()),
        None,
    )


def _find(table: Table, description: str | None) -> dict[str, str]:
    """By name; in another language or with no header, by place, as long as no column has been removed."""
    keys = {_ascii_key(name): name for name in table.names}
    found = {role: keys[key] for role, (names, _) in _COLUMNS.items() for key in map(_ascii_key, names) if key in keys}
    if description and (at := table.names.index(description)) >= 6 and "context" not in found:
        places = {role: at + offset for role, (_, offset) in _COLUMNS.items() if offset}
        found = {role: table.names[place] for role, place in places.items() if place < len(table.names)} | found
    elif description and "time" not in found:
        looks_timed = (name for name in table.names if table.text(name).head(5).str.contains(r"^\d.*\d:\d\d").any())
        found |= dict(zip(["time"], looks_timed, strict=False))
    return found


def _ascii_key(name: str) -> str:
    """As Moodle's JSON download writes a header."""
    return re.sub(r"[^a-z0-9]", "", name.lower())
