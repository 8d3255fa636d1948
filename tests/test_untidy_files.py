"""Files as people really save them give the same result as clean ones, or a message that names the cause."""

import gzip
import io
import json
import sqlite3
import zipfile
from datetime import datetime

import exports as x
import pytest

import nextlesson as nl
from nextlesson.sources import limits

EVENTS = [
    ["learner", "item", "time", "rating"],
    ["zoé", "a", "2026-03-14 09:30:00", "4.5"],
    ["007", "b", "2026-04-02 21:05:00", ""],
    ["zoé", "b", "2026-04-03 00:00:00", "3"],
]
ITEMS = [
    ["item", "title", "hours"],
    ["a", "Créer un tableau, déjà vu", "1.5"],
    ["b", 'Les "données"; à la française', "2"],
]
LEARNERS = [["learner", "job", "years"], ["zoé", "chargée de sécurité", "1.5"], ["007", "chargée de sécurité", "2.5"]]


def zipped(**files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


TITLE = [["Training report"], ["Exported:", "2 January"], []]
WAYS = {
    "semicolons and decimal commas": lambda rows: x.as_csv(commas(rows), delimiter=";"),
    "separator line": lambda rows: "sep=;\n" + x.as_csv(rows, delimiter=";"),
    "tabs": lambda rows: x.as_csv(rows, delimiter="\t"),
    "byte-order mark": lambda rows: "\ufeff" + x.as_csv(rows),
    "utf-16": lambda rows: x.as_csv(rows, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "windows": lambda rows: x.as_csv(rows, lineterminator="\r\n").encode("cp1252"),
    "old mac": lambda rows: x.as_csv(rows, lineterminator="\r"),
    "title rows": lambda rows: x.as_csv(TITLE + rows),
    "empty rows": lambda rows: x.as_csv(each for row in rows for each in (row, [], [""] * len(row))),
    "total row": lambda rows: x.as_csv([*rows, ["Total", "", "4"]] if rows is not EVENTS else rows),
    "markdown fence": lambda rows: f"```csv\n{x.as_csv(rows)}```\n",
    "rule under the header": lambda rows: x.as_csv([rows[0], ["-----"] * len(rows[0]), *rows[1:]]),
    "spaces around quoted cells": lambda rows: "\n".join(
        " , ".join('"{}"'.format(cell.replace('"', '""')) for cell in row) for row in rows
    ),
    "title of two lines": lambda rows: x.as_csv([["Training\nreport"], *rows], lineterminator="\r\n"),
    "null words": lambda rows: x.as_csv([cell or "n/a" for cell in row] for row in rows),
    "empty columns": lambda rows: x.as_csv(["", *row, "", ""] for row in rows),
    "spaces and capitals": lambda rows: x.as_csv(
        [f" {cell} " for cell in row] for row in [[name.upper() for name in rows[0]], *rows[1:]]
    ),
    "gzip": lambda rows: gzip.compress(x.as_csv(rows).encode()),
    "zip": lambda rows: zipped(
        **{"export/a.csv": x.as_csv(rows), "__MACOSX/a.csv": "junk", "readme.txt": "Hello there"}
    ),
    "xlsx": lambda rows: x.as_xlsx(TITLE + rows),
    "json lines": lambda rows: x.as_lines(dict(zip(rows[0], row, strict=True)) for row in rows[1:]),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_same_result_as_the_clean_files(way, write):
    def read(save):
        events, items, learners = (
            write(save(rows), str(number)) for number, rows in enumerate((EVENTS, ITEMS, LEARNERS))
        )
        data = nl.read(events, items=items, learners=learners)
        return [table.to_dicts() for table in (data.events, data.items, data.learners)], nl.inspect(data)["rows"]

    assert read(WAYS[way]) == read(x.as_csv)


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "%d/%m/%Y %H:%M",
            "%m/%d/%y %I:%M %p",
            "%d.%m.%Y %H:%M:%S",
            "%Y/%m/%d %H:%M",
            "%d-%b-%Y %H:%M",
            "%Y%m%d%H%M%S",
        ),
        *(
            "%A, %d %B %Y, %I:%M %p",
            "%b %d, %Y %H:%M",
            "%a, %d %b %Y %H:%M:%S GMT",
            "%Y-%m-%d %H:%M:%S+00",
            "serial",
            "cell",
        ),
    ],
)
def test_spellings_of_dates(spelling, write):
    def spell(when):
        serial = f"{(when - datetime(1899, 12, 30)).total_seconds() / 86400:.8f}".replace(".", ",")
        return {"serial": serial, "cell": when}.get(spelling) or when.strftime(spelling)

    rows = [EVENTS[0], *([*row[:2], spell(datetime.fromisoformat(row[2])), row[3]] for row in EVENTS[1:])]
    found = nl.read(write((x.as_xlsx if spelling == "cell" else x.as_csv)(rows))).events
    assert found.equals(nl.read(write(x.as_csv(EVENTS))).events)


@pytest.mark.parametrize("rows_before", [0, 150])
def test_a_typed_quotation_mark_beside_cells_of_several_lines(write, rows_before):
    rows = "".join(f'{number},"x\ny\nz"\n' for number in range(rows_before))
    items = write(f'item,title\n{rows}a,3" pipes\nb,"Welding,\npart 1"\n', "items.csv")
    titles = nl.read(write("learner,item\nana,a\n"), items=items).items["title"]
    assert titles.to_list() == [*["x\ny\nz"] * rows_before, '3" pipes', "Welding,\npart 1"]


@pytest.mark.filterwarnings("error")
def test_a_quotation_mark_far_into_a_file(write):
    events = nl.read(write("learner,item\n" + f"ana,{'a' * 100}\n" * 50_000 + 'bo,3" pipes\ncy,b\n')).events
    assert (len(events), set(events["item"])) == (50_002, {"a" * 100, '3" pipes', "b"})


def test_names_that_differ_only_in_spelling_are_two_columns(write):
    path = write("student_id,course_id,CourseID\nana,ART-1,27\nbo,ART-2,31\n")
    for name, expected in (("course_id", {"ART-1", "ART-2"}), ("CourseID", {"27", "31"})):
        assert set(nl.read(path, columns={"item": name}).events["item"]) == expected
    assert len(nl.read(path).events) == 2


def test_a_recbole_file_opens_as_a_table(write):
    path = write("user_id:token\titem_id:token\ttimestamp:float\nana\ta\t1700000000\n", "log.inter")
    columns = {"learner": "user_id:token", "item": "item_id:token", "time": "timestamp:float"}
    assert nl.read(path, columns=columns).events.select("learner", "item", "time").rows() == [("ana", "a", 1700000000)]


def test_a_date_and_a_time_in_two_columns(write):
    found = nl.inspect(nl.read(write("Student,Course Name,Date,Time\nana,Excel,14/03/2026,9:30 PM\n")))
    assert found["first"] == "2026-03-14T21:30:00+00:00"


def test_local_times_across_a_change_of_the_clocks(write):
    times = ["2026-03-29 01:30", "2026-03-29 02:30", "2026-07-01 12:00", "2026-07-01 12:00Z"]
    events = nl.read(
        write("learner,item,time\n" + "".join(f"ana,a,{time}\n" for time in times)), timezone="Europe/Paris"
    ).events
    assert [x.moment(time).strftime("%H:%M") for time in events["time"]] == ["00:30", "01:30", "10:00", "12:00"]


def test_training_records(write):
    rows = ["Employee ID,Course ID,Course Name,Type,Status,Enrolled On,Completed On"]
    rows += [
        "1,X,Excel,online,Completed,2026-01-01,2026-03-01",
        "1,W,Word,online,In Progress,2026-02-01,",
        "2,W,Word,,Withdrawn,2026-01-05,",
    ]
    data = nl.read(write("\n".join(rows)))
    assert data.events.select("item", "type").rows() == [("W", "withdraw"), ("W", "start"), ("X", "complete")]
    assert dict(data.items.select("item", "title").rows()) == {"X": "Excel", "W": "Word"}


def test_names_are_not_taken_for_ids_unless_asked(write):
    path = write("Employee Name,Course\nZed Quux,Excel\n")
    with pytest.raises(nl.InputError, match="--column learner="):
        nl.read(path)
    assert nl.read(path, columns={"learner": "employee name"}).events["learner"].to_list() == ["Zed Quux"]


@pytest.mark.parametrize(
    "content",
    ["userId,movieId,rating,timestamp\n1,31,2.5,1260759144\n", "1::31::2.5::1260759144\n", "1\t31\t2.5\t1260759144\n"],
)
def test_movielens_as_it_is(content, write):
    assert nl.read(write(content)).events.rows() == [("1", "31", 1260759144, "rate", 2.5)]


def test_an_encoding_can_be_named(write):
    path = write("learner,item\nana,Язык\n".encode("koi8-r"))
    assert nl.read(path, encoding="koi8-r").events["item"].to_list() == ["Язык"]


def test_a_sql_query_changes_nothing(tmp_path):
    with sqlite3.connect(tmp_path / "hr.db") as database:
        database.executescript("create table t (who, what, at); insert into t values (7, '50%: a', '2026-01-02')")
    url = f"sqlite:///{tmp_path}/hr.db"
    with pytest.raises(nl.InputError, match="Cannot query"):
        nl.read(url, query="delete from t")
    data = nl.read(
        url, query="select who as user_id, what as course, at as completed_at from t where what like '50%: a'"
    )
    assert data.events.rows() == [("7", "50%: a", 1767312000, "complete", None)]
    with pytest.raises(nl.InputError, match=r"ana:\*\*\*@"):
        nl.read("postgresql://ana:secret@localhost/hr")


def test_a_few_broken_rows_are_skipped_and_many_stop_the_read(write):
    sound, broken = ["ana,a,1700000000"] * 2000, ["bo,,1700000000", ",b,1700000000", "bo,b,c,1700000000"]
    found = nl.inspect(nl.read(write("\n".join(["learner,item,time", *broken, *sound]))))
    assert (found["rows"], found["dropped"]) == (2003, {"broken row": 3})
    assert sorted(found["files"][0]["examples"]) == [
        "row 2: 'item' is empty",
        "row 3: 'learner' is empty",
        "row 4: it has more cells than the header",
    ]
    with pytest.raises(nl.InputError, match="60 of its 2,060 rows are broken"):
        nl.read(write("\n".join(["learner,item,time", *broken * 20, *sound])))


STATEMENT = json.dumps(x.statement("viewed", x.activity("urn:a")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "learner,item,time\nana,a,01/02/2026\n", "--dates day-first or --dates month-first"),
        (lambda: "learner,item,time\nana,a,13/02/2026\nana,b,02/13/2026\n", "both day-first"),
        (lambda: "learner,item\n3.49992E+18,a\n", "loses digits"),
        (lambda: x.as_xlsx([["learner", "item"], [3499919498720038879, "a"]]), "loses digits"),
        (lambda: 'learner,item\nana,"a\nbo,b\ncy,c\n', "line 2: .*quotation mark"),
        (lambda: "learner,item,item\nana,a,b\n", "two columns named 'item'"),
        (lambda: b"learner,item\n" + b"ana,%s\n" % (b"a" * 100) * 50_000 + b"zo\xe9,a\n", "--encoding"),
        (lambda: "learner,item,rank,score,title,reason\nana,a,1,1,A,Popular\n", "holds recommendations"),
        (lambda: "learner,item\nana,a\0b\n" + "bo,b\n" * 200, "binary file"),
        (lambda: bytes(range(256)) * 20, "binary file"),
        (lambda: zipped(a="learner,item\nana,a\n")[:-30], "cut short"),
        (lambda: zipped(a=zipped(b="learner,item\nana,a\n")), "inside another"),
        (lambda: f"[{STATEMENT}, {STATEMENT[:50]}", "cut short"),
        (lambda: "[" * 100_000, "nested"),
        (lambda: f'{STATEMENT}\n{{"x": {"[" * 100_000}\n', "nested"),
        (lambda: f'{STATEMENT}\n{{"x": "{"a" * 2 * limits.MAX_LINE_BYTES}"}}', "line of over 16 MiB"),
        (lambda: gzip.compress(b"learner,item\n" + b"a,b\n" * 20_000_000, 6), "unpacks to over 300 times"),
        (lambda: "learner,item," + ",".join(map(str, range(3000))) + "\nana,a\n", "columns"),
    ],
)
def test_what_cannot_be_read_safely_is_refused(content, message, write):
    with pytest.raises(nl.InputError, match=message):
        nl.read(write(content()))


def test_side_tables_are_joined_on_the_column_that_matches(write):
    events = write("User ID,Course Name\n1,Excel\n2,Word\n")
    found = nl.inspect(nl.read(events, items=write("Course ID,Course Name\n10,Excel\n11,Slides\n", "items.csv")))
    assert found["matched"] == {"items": {"found": 1, "of": 2}}
    with pytest.raises(nl.InputError, match=r"log has ids such as '1', '2'.*'u1', 'u2'"):
        nl.read(events, learners=write("learner,job\nu1,x\nu2,y\n", "learners.csv"))


def test_hidden_closed_and_unopened_items_are_never_offered(write):
    rows = [
        "item,Hidden,opens,closes",
        "a,,,",
        "b,Yes,,",
        "c,no,2999-01-01,",
        "d,,,2001-01-01",
        f"e,,2001-01-01,{datetime.now():%Y-%m-%d}",
    ]
    model = nl.train(
        nl.read(write("learner,item\nana,a\nbo,b\n"), items=write("\n".join(rows), "items.csv"), timezone="Etc/GMT+12"),
        "popular",
    )
    assert [each.item for each in model.recommend()] == ["a", "e"]
    assert [each.item for each in model.similar("a")] == ["e"]
    assert set(model.recommend_all()["item"]) == {"a", "e"}


def test_inspect_and_train_say_what_they_understood(command, write):
    write(
        x.as_csv([*x.moodle_report([x.Act(7, 2, 1_700_000_000, "view")]), x.moodle_row("'7' has logged in.")]),
        "logs.csv",
    )
    found = json.loads(command("inspect", "logs.csv", "--json", "--timezone", "Asia/Tokyo").stdout)
    assert (found["format"], found["first"], found["dropped"]) == (
        "Moodle logs report",
        "2023-11-14T13:13:20+00:00",
        {"not a learning event": 1},
    )
    assert all(
        words in command("inspect", "logs.csv").stdout
        for words in ("utf-8", "learner = Description", "1 view", "Hardly")
    )
    assert (
        "1 not a learning event"
        in command("train", "logs.csv", "--site-url", x.SITE, "--model", "popular", "-o", "m").stderr
    )
    assert f"{x.SITE}/course/view.php?id=2" in command("recommend", "m", "--learner", "new").stdout
