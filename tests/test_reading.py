import gzip
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest
from logs import events_of
from polars.testing import assert_frame_equal

import nextlesson as nl

CSV = "learner,item,time,type,rating\n007,b,1700000002,Completed,4\n007,a,1700000001,VIEW,\nNA,1e3,1700000003,like,\n"


def test_ids_stay_text_and_close_times_keep_their_order(write):
    assert nl.read(write(CSV)).events.rows() == [
        ("007", "a", 1700000001, "view", None),
        ("007", "b", 1700000002, "complete", 4),
        ("NA", "1e3", 1700000003, "like", None),
    ]


def test_every_container_gives_the_same_events(write, tmp_path):
    text = pl.read_csv(write(CSV), infer_schema=False)
    typed = text.with_columns(pl.from_epoch(pl.col("time").cast(int)), pl.col("rating").cast(float))
    typed.write_parquet(tmp_path / "events.parquet")
    frame = pd.DataFrame(typed.to_dict(as_series=False))
    zoned = frame.assign(time=frame["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    packed = write(gzip.compress(CSV.encode()), "events.csv.gz")
    for source in (
        *(packed, tmp_path / "events.parquet", text, typed.lazy(), [text[:1], typed[1:]]),
        *(frame, zoned, frame.convert_dtypes(), frame.astype({"type": "category"}).set_index("learner")),
    ):
        assert_frame_equal(nl.read(source).events, nl.read(write(CSV)).events)


@pytest.mark.parametrize(
    "time",
    ["1700000000", "1700000000000", "2023-11-14T22:13:20Z", "2023-11-14 22:13:20", "2023-11-15T00:13:20.000+02:00"],
)
def test_spellings_of_one_time(write, time):
    expected = datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC).timestamp()
    assert nl.read(write(f"learner,item,time\nana,a,{time}\n")).events["time"][0] == expected


@pytest.mark.parametrize("time", [None, 5])
def test_without_times_or_at_equal_times_rows_decide(time):
    order = [f"i{n * 7 % 50}" for n in range(50)]
    events = events_of({"ana": order}).with_columns(time=pl.lit(time))
    assert nl.train(nl.read(events), "popular").history("ana") == order


def test_long_numeric_ids_come_back_exactly():
    events = pl.DataFrame({"learner": [-3499919498720038879, 2], "item": [8078873160882064481, 8078873160882064482]})
    assert nl.train(nl.read(events), "popular").recommend(-3499919498720038879)[0].item == "8078873160882064482"


def test_ids_that_a_float_has_rounded_are_refused():
    with pytest.raises(nl.InputError, match="loses digits"):
        nl.read(pl.DataFrame({"learner": [3.499919498720038879e18], "item": ["a"]}))


def test_unknown_type_counts_as_a_view_with_a_notice(write, caplog):
    assert nl.read(write("learner,item,type\nana,a,Teleported\n")).events["type"].to_list() == ["view"]
    assert "Teleported" in caplog.text


def test_a_resent_event_counts_once_and_a_repeat_counts_again(write):
    assert len(nl.read(write("learner,item,id\nana,a,1\nana,a,1\nana,a,2\nana,a,\nana,a,\n")).events) == 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("colour,item\nana,a\n", "learner.*colour"),
        ("learner,item\nana,a\n,b\n", "row 3: 'learner' is empty"),
        ("learner,item,time\nana,a,soon\n", "row 2: 'time' is 'soon'"),
        (gzip.compress(CSV.encode() * 50)[:-30], "Cannot read"),
        (b"PAR1 and nothing else", "Cannot read"),
    ],
)
def test_bad_files_are_named_with_the_cause(write, content, message):
    with pytest.raises(nl.InputError, match=f"events.csv.*{message}|{message}.*events.csv"):
        nl.read(write(content))


def test_a_log_with_no_events_can_be_inspected_and_not_trained_on(write):
    data = nl.read(write("learner,item\n"))
    assert nl.inspect(data)["rows"] == 0
    with pytest.raises(nl.InputError, match="no events"):
        nl.train(data)


def test_catalogue_rows_that_disagree_are_refused(write):
    with pytest.raises(nl.InputError, match="row 4: 'item' is 'a'"):
        nl.read(write(CSV), items=write("item,title\na,One\na,One\na,Two\n", "items.csv"))


@pytest.mark.parametrize("weights", [{"teleport": 1}, {"view": -1}, {"view": float("nan")}])
def test_bad_weights_are_refused(write, weights):
    with pytest.raises(nl.InputError, match="weight"):
        nl.read(write(CSV), weights=weights)


def test_identifying_and_sensitive_columns_are_neither_used_nor_saved(tmp_path):
    ids = [f"u{n}" for n in range(30)]
    learners = pl.DataFrame(
        {
            "learner": ids,
            "First Name": ["Ana", "Bo"] * 15,
            "contact": [f"{n % 3}@example.org" for n in range(30)],
            "badge": [str(70000 + n) for n in range(30)],
            "Gender": ["f", "m"] * 15,
            "date_of_birth": ["1990-01-01", "1991-01-01"] * 15,
            "job": ["x", "y", "z"] * 10,
            "language": ["en", "fr"] * 15,
            "company name": ["p", "q"] * 15,
        }
    )
    events = events_of(dict.fromkeys(ids, "a b"))
    data = nl.read(events, learners=learners)
    assert data.learners.columns == ["learner", "job", "language", "company name"]
    assert nl.train(data, "starters").attributes == ["job", "language", "company name"]
    asked = nl.read(events, learners=learners, use_attributes=["gender", "contact"])
    assert asked.learners.columns == ["learner", "gender", "job", "language", "company name"]


def test_the_summary_of_one_event_is_in_the_singular():
    assert nl.read(pl.DataFrame({"learner": ["ana"], "item": ["sql"]})).summary() == "1 event by 1 learner on 1 item"
