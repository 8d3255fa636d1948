"""One module per format. A new one is a file here and a line in a table below; the first match wins."""

from collections.abc import Callable, Sequence
from typing import Any

from nextlesson.sources.formats import (
    caliper,
    canvas_events,
    canvas_tables,
    moodle_log_table,
    moodle_report,
    moodle_tables,
    openedx,
    store_export,
    xapi,
)
from nextlesson.sources.import_buffer import ImportBuffer
from nextlesson.sources.io.records import Records
from nextlesson.sources.io.tables import Table

RECORD_FORMATS: Sequence[tuple[str, Callable[[dict[str, Any]], bool], Callable[[Records, ImportBuffer], None]]] = (
    ("xAPI", xapi.recognises, xapi.read),
    ("Caliper", caliper.recognises, caliper.read),
    ("Canvas Live Events", canvas_events.recognises, canvas_events.read),
    ("Open edX tracking log", openedx.recognises, openedx.read),
)
TABLE_FORMATS: Sequence[tuple[str, Callable[[Table], bool], Callable[[Table, ImportBuffer], None]]] = (
    ("Moodle logs report", moodle_report.recognises, moodle_report.read),
    ("Moodle log table", moodle_log_table.recognises, moodle_log_table.read),
    *moodle_tables.FORMATS,
    *canvas_tables.FORMATS,
    ("nextlesson export", store_export.recognises, store_export.read),
)
