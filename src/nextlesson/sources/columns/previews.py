"""A table's first rows with what was made of them, for a person to check and correct."""

from dataclasses import replace

from nextlesson.data.import_report import FileReport
from nextlesson.sources.columns.layout import Layout
from nextlesson.sources.mapping import UNUSED, ColumnPreview, TablePreview

ROWS_SHOWN, CHARACTERS_SHOWN = 5, 40


def preview_of(layout: Layout, report: FileReport) -> TablePreview:
    head, columns = replace(layout.table, frame=layout.table.frame.head(ROWS_SHOWN)), []
    for column in layout.columns:
        purpose = layout.purposes[column]
        role = purpose if isinstance(purpose, str) else "" if column in layout.unclear() else UNUSED
        cells = head.text(column.name).to_list() if column.is_readable else [None] * len(head.frame)
        shown = [(cell or "")[:CHARACTERS_SHOWN] for cell in cells]
        why, statuses = report.unused_columns.get(column.name), report.statuses.get(column.name, {})
        columns.append(ColumnPreview(column.name, role, why, shown, statuses))
    return TablePreview(layout.table.name, report.headers_key, columns, layout.mapping, report.needs_pass_mark)
