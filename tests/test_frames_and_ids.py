"""Frames as input, and ids as a frame or an array gives them."""

from datetime import UTC, datetime
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nextlesson as nl

NOON = datetime(2026, 3, 14, 12, tzinfo=UTC)
TOKYO, PARIS = (NOON.astimezone(ZoneInfo(name)) for name in ("Asia/Tokyo", "Europe/Paris"))


def log(**columns):
    return pd.DataFrame({"learner": [1, 2], "item": ["a", "b"], **columns})


@pytest.mark.parametrize(
    "times",
    [
        pd.Series([TOKYO, TOKYO]),
        pd.Series([PARIS, PARIS]).astype("category"),
        pd.Series([TOKYO, PARIS]),
        pd.Series([PARIS, TOKYO.replace(tzinfo=None)]),
        pd.Series([TOKYO.replace(tzinfo=None)] * 2),
        pd.PeriodIndex(["2026-03-14 21:00"] * 2, freq="h"),
        pd.Series([pd.Period("2026-03-14 21:00", "h"), pd.Period("2026-03-14 21:00", "min")]),
    ],
    ids=["one zone", "categories", "two zones", "with and without", "no zone", "periods", "mixed periods"],
)
def test_the_time_zone_option_applies_only_to_times_without_one(times):
    assert nl.read(log(time=times), timezone="Asia/Tokyo").events["time"].to_list() == [NOON.timestamp()] * 2


def test_a_catalogues_times_keep_their_zone():
    items = pd.DataFrame({"item": ["a", "b"], "opens": [PARIS, None]})
    opens = nl.read(log(), items=items, timezone="Asia/Tokyo").items["opens"]
    assert opens.cast(float).to_list() == [NOON.timestamp(), None]


def test_cells_of_any_type_are_read():
    frame = log(learner=[UUID(int=7), 3.0], band=pd.cut([1, 9], 2), spent=pd.to_timedelta([1, 2], "s"), n=[[1], "x"])
    assert set(nl.read(frame).events["learner"]) == {str(UUID(int=7)), "3"}


def test_a_repeated_name_is_refused_only_where_it_matters():
    rows = [[1, "a", "x", "y"]]
    assert len(nl.read(pd.DataFrame(rows, columns=["learner", "item", "note", "note"])).events) == 1
    with pytest.raises(nl.InputError, match="two columns named 'item'"):
        nl.read(pd.DataFrame(rows, columns=["learner", "item", "item", "note"]))


def test_an_index_may_also_be_a_column():
    frame = log().set_index("learner").set_index("item", append=True, drop=False)
    assert set(nl.read(frame).events.select("learner", "item").rows()) == {("1", "a"), ("2", "b")}


@pytest.fixture(scope="module")
def numbered():
    return nl.train(nl.read(pl.DataFrame({"learner": [3, 3, 4, 4, 5], "item": [1, 2, 2, 6, 7]})), "popular")


@pytest.mark.parametrize("learner", [3, " 3", 3.0, np.float32(3), np.int8(3), np.array(3), np.str_("3")], ids=repr)
def test_any_kind_of_number_is_an_id(numbered, learner):
    assert numbered.knows(learner)
    assert {each.item for each in numbered.recommend(learner)} == {"6", "7"}


@pytest.mark.parametrize(
    "ids",
    [
        pd.DataFrame({"learner": [3, 4]}),
        pl.DataFrame({"learner": [3, 4]}),
        pd.Series([3.0, 4.0], index=[8, 9]),
        np.array([[3], [4]], np.float32),
        range(3, 5),
    ],
    ids=lambda ids: type(ids).__name__,
)
def test_one_column_is_a_list_of_ids(numbered, ids):
    assert numbered.recommend_all(learners=ids).equals(numbered.recommend_all(learners=["3", "4"]))


def test_a_filter_takes_an_array(numbered):
    assert {each.item for each in numbered.recommend(where={"item": np.array([1, 7])})} == {"1", "7"}


@pytest.mark.parametrize("value", [[3], (3,), pd.Series([3]), np.nan, pd.NA, True, b"3", np.float32(2**24)], ids=str)
def test_what_is_not_one_id_is_refused(numbered, value):
    for name, call in [
        *(("learner", each) for each in (numbered.recommend, numbered.knows, numbered.history, numbered.unfinished)),
        ("item", numbered.similar),
        ("goal", lambda goal: numbered.path(3, goal)),
        ("exclude", lambda item: numbered.recommend(exclude=[item])),
    ]:
        with pytest.raises(nl.InputError, match=f"^{name} has "):
            call(value)


@pytest.mark.parametrize("ids", ["34", b"34", 3, np.array(3), log(), np.ones((2, 2)), pl.LazyFrame({"learner": [3]})])
def test_what_is_not_a_list_of_ids_is_refused(numbered, ids):
    for name, call in [
        ("learners", numbered.recommend_all),
        *((name, numbered.recommend) for name in ("history", "only", "exclude")),
    ]:
        with pytest.raises(nl.InputError, match=f"^{name} takes "):
            call(**{name: ids})
