"""`nextlesson inspect`, and the shorter report that other commands print after reading."""

import json
from typing import Any

import nextlesson as nl
from nextlesson.cli import options
from nextlesson.cli.course_findings import course_lines
from nextlesson.cli.inputs import Inputs, ReadOptions
from nextlesson.cli.terminal import notice, printable
from nextlesson.data.staff import in_words
from nextlesson.plurals import counted

MAX_FILES_SHOWN = 12


def inspect(inputs: Inputs, read_options: ReadOptions, as_json: options.Json = False) -> None:
    """Show what is understood of an export: its format, its columns, and the rows that are kept and dropped."""
    found = nl.inspect(data := inputs.read(read_options))
    if as_json:
        print(json.dumps(found, indent=2))
        return
    lines = []
    for file in found["files"][:MAX_FILES_SHOWN]:
        encoding = f", {file['encoding']}" if file["encoding"] else ""
        lines.append(("File", f"{file['name']}: {file['format']}{encoding}, {counted(file['rows'], 'row')}"))
        if file["columns"]:
            lines.append(("  Columns", ", ".join(f"{role} = {name}" for role, name in file["columns"].items())))
        lines += [("  Unused", text) for text in _unused(file)]
        lines += [("  Words", f"{name}: {_meanings(words)}") for name, words in file["statuses"].items()]
        lines += [("  Broken", example) for example in file["examples"]]
        lines += [("  Cells", _bad_cells(file))] if file["bad_cells"] else []
    if (more := len(found["files"]) - MAX_FILES_SHOWN) > 0:
        lines.append(("", f"and {more:,} more files"))
    lines += [("Kept", data.summary() + _extra_events(found)), ("Dropped", format_counts(found["dropped"]))]
    lines += [("Staff", f"{in_words(data.report.staff)} (change it with --staff or --not-staff)")] * bool(
        found["staff"]
    )
    lines += [("Types", format_counts(found["types"])), ("Dates", _dates(found))]
    lines += [("Level", f"{found['level']} (change it with --level)")] * bool(found["level"])
    lines += [("Matched", match) for match in _matches(found)]
    lines += course_lines(found)
    lines.append(("Enough?", _enough(found)))
    for label, text in lines:
        print(f"{label:<11}{printable(text)}")


def read_and_report(inputs: Inputs, read_options: ReadOptions) -> "nl.Dataset":
    data = inputs.read(read_options)
    report_reading(data)
    return data


def report_reading(data: "nl.Dataset") -> None:
    found = nl.inspect(data)
    level = f", at {found['level']} level" if found["level"] else ""
    notice(f"Read {counted(found['rows'], 'row')} ({found['format']}): {data.summary()}{level}{_extra_events(found)}.")
    columns = {
        f"{role} = {name}": None for file in found["files"] for role, name in file["columns"].items() if role != name
    }
    notice(f"Dates: {_dates(found)}." + f" Columns: {', '.join(columns)}." * bool(columns))
    for text in dict.fromkeys(text for file in found["files"] for text in _unused(file)):
        notice(f"Unused: {text}.")
    for file in [file for file in found["files"] if file["bad_cells"]][:MAX_FILES_SHOWN]:
        notice(f"Cells of {file['name']}: {_bad_cells(file)}.")
    if found["dropped"]:
        notice(f"Dropped: {format_counts(found['dropped'])}.")
    for example in [f"{file['name']}, {example}" for file in found["files"] for example in file["examples"]][:3]:
        notice(f"Skipped: {example}.")
    for match in _matches(found):
        notice(f"Matched {match}.")
    for label, text in course_lines(found):
        notice(f"{label}: {text}" if label else f"  {text}")
    if found["events"] and not found["enough_to_personalise"]:
        notice(f"Enough to personalise? {_enough(found)}")


def _unused(file: dict[str, Any]) -> list[str]:
    """A line for each reason."""
    names: dict[str, list[str]] = {}
    for name, why in file["unused_columns"].items():
        names.setdefault(why, []).append(name)
    return [f"{', '.join(columns)} ({why})" for why, columns in names.items()]


def _meanings(words: dict[str, str | None]) -> str:
    return ", ".join(f"{word[:40]} = {meaning or 'unknown'}" for word, meaning in words.items())


def _bad_cells(file: dict[str, Any]) -> str:
    counts = "; ".join(f"{count:,} in {name}" for name, count in file["bad_cells"].items())
    return f"{counts} cannot be read ({file['bad_cell_examples'][0]}); the events are kept"


def _extra_events(found: dict[str, Any]) -> str:
    return f"; rows with several events add {found['extra_events']:,}" * bool(found["extra_events"])


def _dates(found: dict[str, Any]) -> str:
    return f"{found['first'][:10]} to {found['last'][:10]}" if found["first"] else "none; row order decides"


def format_counts(counts: dict[str, int]) -> str:
    return "; ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"


def _matches(found: dict[str, Any]) -> list[str]:
    counts = ((name, each["found"], each["of"]) for name, each in found["matched"].items())
    return [f"{some:,} of the log's {total:,} {name} ({some / max(1, total):.0%})" for name, some, total in counts]


def _enough(found: dict[str, Any]) -> str:
    facts = (
        f"{counted(found['learners_with_several_items'], 'learner')} took two or more of the {found['items']:,} items."
    )
    return (
        f"Yes: {facts}" if found["enough_to_personalise"] else f'Hardly: {facts} Lists will be close to "most popular".'
    )
