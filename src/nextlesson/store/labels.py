"""What events say of their items: titles, links and whether the platform hides them."""

import sqlalchemy as sa

from nextlesson.data.dataset import Dataset
from nextlesson.store import items
from nextlesson.store.facts import Source, cells_by_id


def put_labels(connection: sa.Connection, source: Source, data: Dataset) -> None:
    """After the events are stored: an item that only skipped events named, such as a teacher's draft, is not added."""
    if data.items is not None and (labels := cells_by_id(data.items[data.report.listed_items :])):
        known = items.known(connection, labels)
        items.label(
            connection, source, {item: cells for item, cells in labels.items() if item in known or cells.get("hidden")}
        )
