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


_ON_THE_PREVIEW = {
    "column": "the lists above the columns",
    "mapping": "the lists below",
    "pass_mark": "“Pass mark” below",
    "dates": "“Dates” below",
}


def is_about_columns(error: InputError) -> bool:
    return any(isinstance(part, Option) and part.name in ("column", "mapping", "pass_mark") for part in error.args)


def for_preview(error: InputError) -> str:
    parts = (_ON_THE_PREVIEW.get(part.name, part) if isinstance(part, Option) else part for part in error.args)
    return for_console(InputError(*parts))


def for_console(error: InputError) -> str:
    return "".join(
        str(_FIELDS.get(part.role or part.name, part) if isinstance(part, Option) else part) for part in error.args
    )
