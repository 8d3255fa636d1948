"""Written dates and their zones."""

from datetime import UTC, datetime

import exports as x
import polars as pl
import pytest

import nextlesson as nl
from nextlesson.sources.columns.times import platform_times


@pytest.fixture
def read(write):
    """The times in UTC, oldest first."""

    def read(*cells, **options):
        rows = [["learner", "item", "time"], *(["ana", number, cell] for number, cell in enumerate(cells))]
        return [f"{x.moment(time):%F %R}" for time in nl.read(write(x.as_csv(rows)), **options).events["time"]]

    return read


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-14 21:30:00 +0000 UTC",
        "2026-03-14 15:30:00.25 -0600 CST",
        "2026-03-15 03:00+05:30",
        "2026-03-14 22:30:00+01",
        "Sat Mar 14 21:30:00 UTC 2026",
        "Sat Mar 14 2026 22:30:00 GMT+0100 (Central European Standard Time)",
        "March 14th, 2026 at 9:30pm",
        "3/14/26 5:30\u202fPM EDT",
        "14/03/2026 9:30 p. m.",
        "samedi 14 mars 2026, 21h30",
        "Samstag, 14. März 2026 um 21:30",
        "sábado, 14 de marzo de 2026, 21:30",
        "14 maart 2026 21:30",
        "14 марта 2026, 21:30",
        "2026. 03. 14. 21:30",
        "２０２６年３月１４日 21:30",
    ],
)
def test_spellings_of_one_time(read, cell):
    assert read(cell, columns={"time": "time"}) == ["2026-03-14 21:30"]


def test_noon_and_midnight_on_a_12_hour_clock(read):
    cells = ("6/14/2026 12:05 AM", "6/14/2026 6:05 AM", "6/14/2026 12:05 PM", "June 14, 2026 11:05 PM")
    assert [time[11:] for time in read(*cells)] == ["00:05", "06:05", "12:05", "23:05"]


def test_every_named_month(read):
    days = [datetime(2025, month, month) for month in range(1, 13)]
    assert read(*(f"{day:%d %b %y} 07:08:09" for day in days)) == [f"{day:%F} 07:08" for day in days]


def test_one_column_may_mix_spellings(read):
    found = read("2026-01-02", "2026-01-03T04:05", "14-03-26", "1 April 2026", "1780000000")
    assert [time[:10] for time in found] == ["2026-01-02", "2026-01-03", "2026-03-14", "2026-04-01", "2026-05-28"]


@pytest.mark.parametrize("cell", ["March 2026", "14 March", "yesterday", "31/02/2026", "1.2.3", "Week 4 2026"])
def test_what_is_not_a_whole_date_is_not_completed_by_guessing(read, cell):
    with pytest.raises(nl.InputError, match=cell):
        read(cell)


@pytest.mark.parametrize("cell", ["03/04/2026", "3-4-26 9:30 PM", "mardi 03/04/2026 09:30", "03 04 2026"])
def test_the_order_of_day_and_month_is_never_guessed(read, cell):
    with pytest.raises(nl.InputError, match="--dates day-first or --dates month-first"):
        read(cell)
    assert [read(cell, dates=order)[0][:10] for order in ("day-first", "month-first")] == ["2026-04-03", "2026-03-04"]


def test_a_platforms_ambiguous_time_is_left_unread(caplog):
    times = platform_times(pl.Series(["2026-03-14T00:00:00Z", "03/04/2026"]), "log")
    assert times.to_list() == [datetime(2026, 3, 14, tzinfo=UTC).timestamp(), None]
    assert "'03/04/2026' are ambiguous" in caplog.text


@pytest.mark.parametrize(
    ("zone", "timezone", "expected"),
    [
        ("CST", "America/Chicago", "18:00"),
        ("CDT", "America/Chicago", "17:00"),
        ("CST", "Asia/Shanghai", "04:00"),
        ("BST", "Europe/London", "11:00"),
        ("BST", "Asia/Dhaka", "06:00"),
        ("IST", "Asia/Kolkata", "06:30"),
    ],
)
def test_an_ambiguous_zone_is_settled_by_the_option_or_named(read, zone, timezone, expected):
    cell = f"2026-03-14 12:00:00 {zone}"
    assert read(cell, timezone=timezone) == [f"2026-03-14 {expected}"]
    for options in ({}, {"timezone": "Europe/Paris"}):
        with pytest.raises(nl.InputError, match=f"zone {zone}.*--timezone"):
            read(cell, **options)
