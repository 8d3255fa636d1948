"""The usual names of columns, by which a header row and a side table's columns are found. The best come first."""

import re
from itertools import chain


def key_of(name: str) -> str:
    """`Course Name`, `course_name` and `courseName` share a key. So do Canvas's `value.name` and `name`."""
    return re.sub(r"^(key|value)\.|[\W_]+", "", name.casefold())


def _ids_of(*nouns: str) -> list[str]:
    return [f"{noun} {suffix}" for suffix in ("id", "number", "no", "code", "key", "uuid") for noun in nouns]


def _names_of(*nouns: str) -> list[str]:
    return [f"{noun} {suffix}" for suffix in ("name", "title", "full name") for noun in nouns]


def _times_of(*words: str) -> list[str]:
    return [
        form.format(word)
        for word in words
        for form in ("{} at", "{} on", "{} date", "date {}", "{} time", "time {}", "date of {}")
    ]


_PEOPLE = ("learner", "user", "student", "person", "employee", "member", "participant", "trainee", "worker")
_COURSES = ("course", "training", "class", "program", "programme")
_RESOURCES = ("resource", "lesson", "module", "activity", "content", "video", "article", "movie", "material")

LEARNER = [
    *("learner", *_ids_of(*_PEOPLE), "uid", *_PEOPLE, "username", "login"),
    *("email", "email address", *(f"{noun} email" for noun in _PEOPLE)),
    *("apprenant", "utilisateur", "matricule", "alumno", "estudiante", "usuario", "teilnehmer", "benutzer"),
    *(*_ids_of("staff"), "staff"),  # beside a student, that would be the teacher
]
ITEM = ["item", *_ids_of("item"), *_names_of("item")]
COURSE = [*_ids_of(*_COURSES), *_COURSES, *_names_of(*_COURSES), "cours", "formation", "curso", "kurs"]
RESOURCE = [*_ids_of(*_RESOURCES), *_RESOURCES, *_names_of(*_RESOURCES)]
TITLES = {"item": _names_of("item"), "course": _names_of(*_COURSES), "resource": _names_of(*_RESOURCES)}
TITLE = ["title", *chain(*TITLES.values()), "full name", "long name", "name", "titre", "título"]
DESCRIPTION = ["description", "summary", "course description", "abstract"]
URL = ["url", "link", "course url", "course link"]

TIME = [
    *("time", "timestamp", "datetime", "date", "ts", "when", "event timestamp", "fecha", "datum"),
    *_times_of("event", "activity", "taken", "training", "course", "attended"),
]
COMPLETED = [*_times_of("completed", "completion", "finished", "passed"), "completed", "date de fin", "terminé le"]
TYPE = [
    *("type", "event type", "event", "action", "verb", "status"),
    *("completion status", "course status", "training status"),
    *("enrolment status", "enrollment status", "state", "outcome", "result", "statut", "estado"),
]
RATING = ["rating", "stars", "user rating"]
EVENT_ID = ["event id", "id"]

_KNOWN = (LEARNER, ITEM, COURSE, RESOURCE, TITLE, DESCRIPTION, TIME, COMPLETED, TYPE, RATING, EVENT_ID)
KNOWN_KEYS = frozenset(map(key_of, chain(*_KNOWN)))
