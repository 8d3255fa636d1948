"""Writing one generated log in each platform's format. Everything here is made up."""

import csv
import io
import json
from datetime import UTC, datetime
from typing import NamedTuple

import openpyxl
from hypothesis import strategies as st

SITE = "https://learn.example.org"
SHARD = 21_070_000_000_000_000


class Act(NamedTuple):
    learner: int
    course: int
    time: int
    type: str  # view, enrol or complete


acts = st.lists(
    st.builds(
        Act,
        learner=st.integers(3, 30),
        course=st.integers(2, 12),
        time=st.integers(1_600_000_000, 1_700_000_000),
        type=st.sampled_from(["view", "enrol", "complete"]),
    ),
    min_size=1,
    max_size=25,
    unique_by=(lambda act: act.time, lambda act: (act.learner, act.course, act.type)),
).map(lambda found: sorted(found, key=lambda act: act.time))


def moment(time):
    return datetime.fromtimestamp(time, UTC)


def as_csv(rows, **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_xlsx(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


MOODLE_HEADERS = {
    "en": "Time,User full name,Affected user,Event context,Component,Event name,Description,Origin,IP address",
    "es": "Hora,Nombre completo del usuario,Usuario afectado,Contexto del evento,Componente,Nombre evento,Descripción,"
    "Origen,Dirección IP",
    "fr": "Heure,Nom complet,Utilisateur concerné,Contexte de l’événement,Composant,Nom de l’événement,Description,"
    "Origine,Adresse IP",
    "de": "Zeit,Vollständiger Name,Betroffene/r Nutzer/in,Ereigniskontext,Komponente,Ereignisname,Beschreibung,"
    "Herkunft,IP-Adresse",
    "pt": "Data e hora,Nome completo,Utilizador afetado,Contexto do evento,Componente,Nome do evento,Descrição,Origem,"
    "Endereço IP",
    "nl": "Tijd,Volledige naam,Betrokken gebruiker,Gebeurteniscontext,Onderdeel,Naam,Omschrijving,Oorsprong,IP-adres",
}
_MONTHS = {
    "fr": "janv. févr. mars avril mai juin juil. août sept. oct. nov. déc.",
    "de": "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
}


def moodle_row(description, time="23/01/24, 10:00:00", context="Course: Algebra", name="Zed Quux", origin="web"):
    return [time, name, "-", context, "System", "Event", f"The user with id {description}", origin, "192.0.2.7"]


def moodle_report(log, language="en"):
    rows = []
    for act in reversed(log):
        when, course = moment(act.time), f"the course with id '{act.course}'."
        month = _MONTHS.get(language, "- " * 12).split()[when.month - 1]
        date = {"fr": f"{when.day} {month} {when:%y}", "de": f"{when.day}. {month} {when:%Y}"}
        description = {
            "view": f"'{act.learner}' viewed {course}",
            "complete": f"'{act.learner}' completed {course}",
            "enrol": moodle_enrolled(act.learner, act.learner, "self", act.course),
        }
        time = f"{date.get(language, f'{when.day}/{when:%m/%y}')}, {when:%H:%M:%S}"
        rows.append(moodle_row(description[act.type], time, f"Course: Part {act.course}: Basics"))
    return [MOODLE_HEADERS[language].split(","), *rows]


def moodle_log_table(log):
    names = {"view": "course_viewed", "enrol": "user_enrolment_created", "complete": "course_completed"}
    header = "id,eventname,contextlevel,contextinstanceid,userid,courseid,relateduserid,timecreated,realuserid"
    return [header.split(",")] + [
        [number, f"\\core\\event\\{names[act.type]}", 50, act.course, actor, act.course, related, act.time, "\\N"]
        for number, act in enumerate(log)
        for actor, related in [
            (act.learner, "NULL") if act.type == "view" else (2 if act.type == "complete" else act.learner, act.learner)
        ]
    ]


def activity(iri, kind="", name=None):
    return {"id": iri, "definition": {"type": kind, **({"name": {"fr": "autre", "en-US": name}} if name else {})}}


def moodle_course(number):
    return activity(
        f"{SITE}/course/view.php?id={number}", "https://w3id.org/xapi/cmi5/activitytype/course", f"Part {number}"
    )


def statement(verb, target, actor="7", time=1_700_000_000, parents=None, **more):
    return {
        "actor": {
            "name": "Zed Quux",
            **({"account": {"homePage": SITE, "name": actor}} if isinstance(actor, str) else actor),
        },
        "verb": {"id": f"http://adlnet.gov/expapi/verbs/{verb}"},
        "object": target,
        "timestamp": moment(time).isoformat(),
        "context": {
            "extensions": {"urn:ip": "192.0.2.7"},
            **({"contextActivities": {"parent": parents}} if parents else {}),
        },
        **more,
    }


def moodle_statements(log):
    verbs = {"view": "experienced", "enrol": "registered", "complete": "completed"}
    return [statement(verbs[act.type], moodle_course(act.course), str(act.learner), act.time) for act in log]


def edx_line(name, payload, user=7, time=1_700_000_000, run="course-v1:Org+C2+2026"):
    context = {"user_id": user, "course_id": run}
    return {
        "event_type": name,
        "username": "zedquux",
        "ip": "192.0.2.7",
        "time": moment(time).isoformat(),
        "context": context,
        "event": payload,
    }


def edx_lines(log):
    names = {"view": "play_video", "enrol": "edx.course.enrollment.activated", "complete": "edx.certificate.created"}
    return [
        edx_line(names[act.type], json.dumps({"id": "v1"}), act.learner, act.time, run)
        if act.type == "view"
        else edx_line(names[act.type], {"user_id": str(act.learner), "course_id": run}, None, act.time, "")
        for act in log
        for run in [(f"course-v1:Org+C{act.course}+{act.time % 3}", f"Org/C{act.course}/Old")[act.time % 2]]
    ]


def caliper_events(log):
    actions = {"view": "NavigatedTo", "enrol": "Started", "complete": "Completed"}
    return [
        {
            "id": f"urn:uuid:{act.time}",
            "type": "Event",
            "actor": str(act.learner)
            if act.time % 2
            else {"id": str(act.learner), "type": "Person", "name": "Zed Quux"},
            "action": actions[act.type],
            "object": {"id": str(act.course), "type": "CourseOffering"},
            "eventTime": moment(act.time).isoformat(),
        }
        for act in log
    ]


def live_events(log):
    def event(act):
        learner, course = str(SHARD + act.learner), str(SHARD * (act.time % 2) + act.course)
        name, body = {
            "view": ("asset_accessed", {"asset_type": "assignment", "asset_id": "9", "role": "StudentEnrollment"}),
            "enrol": ("enrollment_created", {"user_id": learner, "course_id": course, "type": "StudentEnrollment"}),
            "complete": ("course_completed", {"user": {"id": learner}, "course": {"id": course}}),
        }[act.type]
        who = {"user_id": "2" if act.type == "complete" else learner, "context_type": "Course", "context_id": course}
        return {"metadata": {"event_name": name, "event_time": moment(act.time).isoformat(), **who}, "body": body}

    return list(map(event, log))


def training_records(log):
    statuses = {"view": "Viewed", "enrol": "Not started", "complete": "COMPLETED"}
    rows = [[f"Zed Quux {act.learner}", act.learner, act.course, statuses[act.type], act.time] for act in log]
    return [["Employee Name", "personId", "Course Code", "Status", "Date"], *rows]


def moodle_log(*rows):
    """A Logs download of rows, oldest first and a minute apart. Each is a description, or that and its context."""
    lines = [
        moodle_row(row[0], f"23/01/24, {10 + at // 60}:{at % 60:02}", *row[1:])
        for at, row in enumerate([each] if isinstance(each, str) else each for each in rows)
    ]
    return as_csv([MOODLE_HEADERS["en"].split(","), *reversed(lines)])


def moodle_enrolled(actor, learner, method, course=2, verb="enrolled"):
    using = f"using the enrolment method '{method}' in the course with id '{course}'."
    return f"'{actor}' {verb} the user with id '{learner}' {using}"


def moodle_enrolment(verb, method, actor="7", time=1_700_000_000, by=None, course=2):
    """A statement as Logstore xAPI sends it."""
    context = {"extensions": {"https://xapi.edlm/profiles/edlm-lms/concepts/context-extensions/enrolment-type": method}}
    context |= {"instructor": {"account": {"homePage": SITE, "name": by}}} if by else {}
    return statement(verb, moodle_course(course), actor, time, context=context)


def live_event(name, day=1, metadata=(), /, **body):
    return {
        "metadata": {"event_name": name, "event_time": f"2026-03-{day:02}T10:00:00Z", **dict(metadata)},
        "body": body,
    }


def live_enrolment(day, number, state, name="enrollment_updated", user="7", metadata=()):
    body = {"user_id": user, "course_id": "565", "type": "StudentEnrollment", "workflow_state": state}
    return live_event(name, day, metadata, enrollment_id=str(number), **body)
