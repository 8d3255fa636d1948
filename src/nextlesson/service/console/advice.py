"""The readers' messages name options of the command line. Here they name the import form's fields instead."""

import re

_MISREAD = "under “If the export is misread”"
_REWORDED = {
    r"Use another --data for another level": "For another level, the service must be started on a new, empty store",
    r"--dates(?: day-first or --dates month-first)?": f"“Dates” {_MISREAD}",
    r"--level": f"“What to recommend” {_MISREAD}",
    r"--encoding": f"“Encoding” {_MISREAD}",
    r"one, as in --column (\w+)=NAME": r"one in --column \1=",
    **{f"--column {role}=": f"“{role.capitalize()} column” {_MISREAD}" for role in ("learner", "item", "time")},
    r"--column": f"the fields {_MISREAD}",
    r"--site-url": "“Your platform's address”",
    r"--id-map": "an “Id map” under “Add a catalogue”",
    r"Fetch all of it with `nextlesson pull xapi`": "Upload its other pages too",
}


def for_console(message: str) -> str:
    for option, field in _REWORDED.items():
        message = re.sub(rf"(?<!\S){option}(?=[.,]?(?:\s|$))", field, message)
    return message
