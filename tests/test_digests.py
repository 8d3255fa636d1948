"""Stores hold these digests, so a change would let old events in a second time."""

from nextlesson.store import schema
from nextlesson.store.digests import Digester
from nextlesson.store.events import Event, EventRow


def test_digests_are_those_of_release_0_1_0():
    digester, event = Digester(), Event("ana", "sql", 1.5, 2, 4.1, None)
    assert [digester.digest("ana", event, 1.5) for _ in range(2)] == [-7991903667498156897, -1559622960256016846]


def test_an_event_row_has_the_tables_columns_in_order():
    assert list(EventRow._fields) == schema.events.c.keys()
