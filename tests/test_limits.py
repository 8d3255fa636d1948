"""Input that does not fit in memory, bodies that stall, and files that must stay private."""

import gzip
import io
import os
import resource
import signal
import socket
import sqlite3
import struct
import subprocess
import sys
import time
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import httpx
import polars as pl
import psutil
import pytest
import xlsxwriter
from servers import ADMIN_KEY, Service, wait_for

import nextlesson as nl
from nextlesson import memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
NEXTLESSON = [sys.executable, "-m", "nextlesson"]
GIB = 2**30


def capped(folder, *arguments, kind=resource.RLIMIT_AS, status=2):
    """The command's messages, under a limit of 5 GB."""
    start = f"import resource; resource.setrlimit({kind}, (5 * 10**9,) * 2); import nextlesson.cli.app as a; a.main()"
    few_threads = os.environ | {"POLARS_MAX_THREADS": "2", "OMP_NUM_THREADS": "1"}  # each reserves address space
    line = [sys.executable, "-c", start, *map(str, arguments)]
    result = subprocess.run(line, capture_output=True, text=True, cwd=folder, env=few_threads)
    assert result.returncode == status, result.stderr
    return result.stderr


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def xlsx_with_cell_at(row, column):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["learner", "item"])
        for number in range(1, 20):
            sheet.write_row(number, 0, ["ana", f"course-{number}"])
        sheet.write(row, column, "x")
    return buffer.getvalue()


def ods_with_rows_repeated(times):
    cell = '<table:table-cell office:value-type="string" office:string-value="{}"/>'.format
    spaces = " ".join(
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in ("office", "table")
    )
    content = (
        f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Log">'
        f"<table:table-row>{cell('learner')}{cell('item')}</table:table-row>"
        f'<table:table-row table:number-rows-repeated="{times}">{cell("ana")}{cell("x" * 30_000 if times > 1 else "a")}'
        "</table:table-row></table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def parquet(rows, **cells):
    columns = {"learner": "ana", "item": "excel"} | cells
    frame = pl.select(pl.repeat(cell, rows).alias(name) for name, cell in columns.items())
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture(scope="module")
def oversized(tmp_path_factory):
    folder, many = tmp_path_factory.mktemp("oversized"), parquet(30_000_000)
    (folder / "parts").mkdir()
    part = parquet(2_000_000)
    files = {
        "stray.xlsx": xlsx_with_cell_at(2**20 - 1, 2**14 - 1),
        "repeats.ods": ods_with_rows_repeated(1_000_000),
        "many.parquet": many,
        "many.parquet.gz": gzip.compress(many),
        "many.zip": zipped({"many.parquet": many}),
        "long.parquet": parquet(500_000, learner="x" * 20_000),
        "wide.csv": b"learner,item," + b",".join(b"c%d" % n for n in range(1_000)) + b"\na,b" * 1_000_000,
        "small.csv": b"learner,item\nana,excel\n",
        **{f"parts/{n}.parquet": part for n in range(15)},
    }
    files["stray.zip"] = zipped({"stray.xlsx": files["stray.xlsx"]})
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("kind", [resource.RLIMIT_AS, resource.RLIMIT_DATA], ids=["ulimit -v", "ulimit -d"])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        *((name, "stray cell") for name in ("stray.xlsx", "stray.zip", "repeats.ods")),
        *((name, "(30,000,000 rows) needs about") for name in ("many.parquet", "many.parquet.gz", "many.zip")),
        ("long.parquet", "the column 'learner'"),
        ("wide.csv", "(1,000,000 lines) needs about"),
        ("parts", "in other files"),
    ],
)
def test_input_that_cannot_fit_is_refused(oversized, name, message, kind):
    assert message in capped(oversized, "inspect", name, kind=kind)


@pytest.mark.parametrize("name", ["stray.xlsx", "many.parquet"])
@pytest.mark.parametrize("line", ["train -o m", "import", "import --items", "inspect small.csv --learners"])
def test_every_way_in_refuses_it(oversized, line, name):
    assert "memory" in capped(oversized, *line.split(), name)


def test_input_that_fits_reads_under_the_same_limit(write, tmp_path):
    for content in (
        xlsx_with_cell_at(100_000, 5),
        ods_with_rows_repeated(1),
        parquet(1_000_000),
        parquet(500_000, unused="x" * 20_000),
    ):
        capped(tmp_path, "inspect", write(content, "log"), status=0)


def test_a_stray_cell_is_refused_with_no_limit_too(oversized):
    with pytest.raises(nl.InputError, match="stray cell"):
        nl.read(oversized / "stray.xlsx")


@pytest.mark.parametrize("footer", [b"", b"\x19\xfc\xff\xff\xff\x7f", b"\x1c" * 5_000, b"\x36\x02\x00"])
def test_a_damaged_parquet_footer_is_named(write, footer):
    with pytest.raises(nl.InputError, match="as Parquet"):
        nl.read(write(b"PAR1" + footer + struct.pack("<I", len(footer)) + b"PAR1"))


@pytest.mark.parametrize(
    ("line", "group", "limit", "usage", "cache"),
    [
        ("0::/pod/app", "pod", "memory.max", "memory.current", "inactive_file"),
        ("4:memory:/hidden", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    ],
)
def test_a_containers_limit_counts(oversized, tmp_path, monkeypatch, line, group, limit, usage, cache):
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    (tmp_path / group).mkdir()
    for name, text in {limit: GIB, usage: GIB * 3 // 4, "memory.stat": f"{cache} {GIB // 4}"}.items():
        (tmp_path / group / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    with pytest.raises(nl.InputError, match=r"of memory, and 0\.5 GiB are free"):
        nl.read(oversized / "many.parquet")


def open_files(pid, *folders):
    """Path and size, also of those that have lost their name."""
    found = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            if link.readlink().parent in folders:
                found[link.readlink()] = link.stat().st_size
    return found


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    """A service that waits two seconds for the next piece of a body."""
    folder = tmp_path_factory.mktemp("impatient")
    (folder / "tmp").mkdir()
    (folder / "sitecustomize.py").write_text("from nextlesson.service import limits\nlimits.MAX_IDLE_SECONDS = 2")
    path = os.pathsep.join([str(folder), *sys.path])
    with Service(folder, PYTHONPATH=path, TMPDIR=str(folder / "tmp")) as service:
        yield service


def signed_in(service):
    """The session's cookie, and the start of an upload's body."""
    cookie = httpx.post(f"{service.url}/sign-in", data={"key": ADMIN_KEY}).headers["set-cookie"].partition(";")[0]
    page = httpx.get(f"{service.url}/import", headers={"Cookie": cookie}).text
    token = page.partition('name="form_token" value="')[2].partition('"')[0]
    field = "--cut\r\nContent-Disposition: form-data; name="
    return cookie, f'{field}"form_token"\r\n\r\n{token}\r\n{field}"events"; filename="log.csv"\r\n\r\n'.encode()


def begin_request(service, route, kind, body, cookie=""):
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=30)
    connection.sendall(
        f"POST {route} HTTP/1.1\r\nHost: 127.0.0.1:{service.port}\r\nAuthorization: Bearer {ADMIN_KEY}\r\n"
        f"X-Experience-API-Version: 1.0.3\r\nCookie: {cookie}\r\nContent-Type: {kind}\r\n"
        f"Content-Length: {len(body) + 100}\r\n\r\n".encode()
        + body
    )
    return connection


def reply_until_closed(connection):
    with connection, connection.makefile("rb") as stream:
        return stream.read()


def test_stalled_bodies_get_408_and_are_closed(impatient):
    routes = {"/v1/events": "json", "/xapi/statements": "json", "/sign-in": "x-www-form-urlencoded"}
    stalled = [begin_request(impatient, route, f"application/{kind}", b"[") for route, kind in routes.items()]
    assert [reply_until_closed(each)[:12] for each in stalled] == [b"HTTP/1.1 408"] * len(routes)


def test_stalled_uploads_hold_no_thread_and_leave_no_file(impatient):
    (cookie, start), pid, scratch = signed_in(impatient), impatient.process.pid, impatient.folder / "tmp"
    body = start + b"ana,excel\n" * 200_000
    stalled = [begin_request(impatient, "/import", "multipart/form-data; boundary=cut", body, cookie) for _ in range(9)]
    wait_for(lambda: open_files(pid, scratch), 10)
    impatient.call("GET", "/v1/models")  # there are more of them than threads
    assert {reply_until_closed(each)[:12] for each in stalled} == {b"HTTP/1.1 408"}
    assert (open_files(pid, scratch), list(scratch.iterdir())) == ({}, [])
    assert "Traceback" not in impatient.log


def test_a_slow_but_steady_upload_outlasts_the_timeout(impatient):
    cookie, start = signed_in(impatient)

    def pieces():
        yield start + b"learner,item\n"
        for number in range(10):
            time.sleep(0.3)
            yield b"ana,course-%d\n" % number
        yield b"\r\n--cut--\r\n"

    headers = {"Cookie": cookie, "Content-Type": "multipart/form-data; boundary=cut"}
    reply = httpx.post(f"{impatient.url}/import", content=pieces(), headers=headers, timeout=60)
    assert "/import/understood" in reply.headers["location"]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("recommend m --all", "lists.csv"),
        ("recommend m --all", "lists.parquet"),
        ("recommend m --learner ana", "lists.xlsx"),
        ("continue m --learner ana", "lists.csv"),
        ("path m --learner ana", "lists.csv"),
    ],
)
def test_lists_are_readable_by_their_owner_alone(command, groups, tmp_path, line, name):
    nl.train(groups, "popular").save(tmp_path / "m")
    for _ in ("new", "replaced"):
        command(*line.split(), "-o", name)
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o600
        (tmp_path / name).chmod(0o644)
    assert {each.name for each in tmp_path.iterdir()} == {"m", name}


def test_a_file_is_written_where_there_are_no_unnamed_ones(groups, tmp_path, monkeypatch):
    monkeypatch.setattr("nextlesson.files._OPEN_FILES", str(tmp_path / "no proc"))
    nl.train(groups, "popular").save(tmp_path / "m")
    assert [(each.name, each.stat().st_mode & 0o777) for each in tmp_path.iterdir()] == [("m", 0o600)]


def kill_while_writing(line, *folders):
    """Stop the command again and again, to see what a kill would leave at each moment, and then do kill it."""
    before = {file: file.stat().st_size for folder in folders for file in folder.iterdir()}

    def with_content():
        return {file: size for folder in folders for file in folder.iterdir() if (size := file.stat().st_size)}

    environment = os.environ | {"TMPDIR": str(folders[0])}
    with subprocess.Popen([*NEXTLESSON, *map(str, line)], env=environment) as process:
        try:
            while True:
                process.send_signal(signal.SIGSTOP)
                assert process.poll() is None, "it ended before it could be killed"
                while psutil.Process(process.pid).status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                    time.sleep(0.0005)
                assert with_content() == before
                sizes = open_files(process.pid, *folders)
                if any(size > 2**20 for file, size in sizes.items() if file not in before):
                    break
                process.send_signal(signal.SIGCONT)
                time.sleep(0.002)
        finally:
            process.kill()
    assert {file: file.stat().st_size for folder in folders for file in folder.iterdir()} == before


def test_a_killed_backup_or_restore_leaves_no_copy(command, new_database, tmp_path):
    first, second = (["--database", url] if (url := new_database()) else ["--data", tmp_path / n] for n in "ab")
    number = pl.int_range(150_000)
    pl.select(learner=number // 10, item=number % 97, time=1_700_000_000 + number).write_csv(tmp_path / "log.csv")
    command("import", "log.csv", *first)
    scratch, out = tmp_path / "tmp", tmp_path / "out"
    scratch.mkdir()
    out.mkdir()

    kill_while_writing(["backup", "-o", out / "backup", *first], scratch, out)
    command("backup", "-o", out / "backup", *first)
    kill_while_writing(["backup", "-o", out / "backup", *first], scratch, out)
    kill_while_writing(["restore", out / "backup", *second], scratch, out)

    command("restore", out / "backup", *second)
    assert command("export", *second).stdout.count("\n") == 1 + 150_000
    with closing(sqlite3.connect(out / "backup")) as backup:
        assert backup.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
