"""The preview's form, in which an administrator corrects the columns' roles and the status words' meanings."""

from typing import Any

import msgspec
from starlette.datastructures import FormData

from nextlesson.errors import InputError
from nextlesson.sources.mapping import ROLES, TablePreview

CHOICES: dict[str, Any] = {
    "roles": ROLES,
    "meanings": {
        "enrol": "Enrolled",
        "assign": "Assigned",
        "chosen": "Chose it themselves",
        "not started": "Not started or not done",
        "active": "Active",
        "start": "In progress",
        "complete": "Completed",
        "pass": "Passed",
        "fail": "Failed",
        "withdraw": "Withdrew",
        "suspend": "Suspended",
        "inactive": "No longer active",
        "deleted": "Deleted: leave the row out",
        "view": "Viewed",
        "like": "Liked",
        "dislike": "Disliked",
        "bookmark": "Bookmarked",
        "comment": "Commented",
        "follow": "Followed",
        "rate": "Rated",
        "nothing": "Nothing",
    },
}


def corrected_mappings(tables: list[TablePreview], form: FormData) -> dict[str, dict[str, Any]]:
    """By the key of the headers. A form is about one table, and its fields are numbered as the preview's parts are."""
    table = next((each for each in tables if each.headers_key == form.get("key")), None)
    if table is None:
        return {}
    if "forget" in form:
        return {table.headers_key: {}}
    roles, statuses = {}, {}
    for at, column in enumerate(table.columns):
        roles[column.name] = str(form.get(f"role-{at}", ""))
        statuses[column.name] = {
            cell: str(form.get(f"word-{at}-{number}", "")) for number, cell in enumerate(column.statuses)
        }
    return {table.headers_key: msgspec.to_builtins(table.corrected(roles, statuses, _pass_mark(form)))}


def corrected_fields(given: dict[str, str], mappings: dict[str, dict[str, Any]], form: FormData) -> dict[str, str]:
    """The import form's fields. A role that is chosen in the preview takes the place of a column named there."""
    chosen = {f"{role}_column" for mapping in mappings.values() for role in mapping.get("columns", {}).values()}
    return {name: value for name, value in given.items() if name not in chosen} | {"dates": str(form.get("dates", ""))}


def _pass_mark(form: FormData) -> float | None:
    text = str(form.get("pass_mark", "")).strip()
    try:
        return float(text) if text else None
    except ValueError:
        raise InputError(f"The pass mark must be a number, not {text[:40]!r}.") from None
