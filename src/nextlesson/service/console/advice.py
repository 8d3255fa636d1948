"""Error messages for the import page, which name its form fields in place of command-line flags."""

from nextlesson.errors import InputError, Option

_MISREAD = "under “If the export is misread”"
_FIELDS = {  # by an option's name, or a column's role
    "dates": f"“Dates” {_MISREAD}",
    "level": f"“What to recommend” {_MISREAD}",
    "encoding": f"“Encoding” {_MISREAD}",
    "column": f"the fields {_MISREAD}",
    **{role: f"“{role.capitalize()} column” {_MISREAD}" for role in ("learner", "item", "time")},
    "catalogue": "“The catalogue is” under “Add a catalogue”",
    "site_url": "“Your platform's address”",
    "id_map": "an “Id map” under “Add a catalogue”",
    "data": "the service's “data” setting",
}


def for_console(error: InputError) -> str:
    return "".join(
        str(_FIELDS.get(part.role or part.name, part) if isinstance(part, Option) else part) for part in error.args
    )
