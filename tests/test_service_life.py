"""A service from its first start to its last stop: retraining, rollback, several workers, and faults."""

import socket
import sqlite3
import stat
import subprocess
import time

import faults
import httpx
import psutil
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from servers import Postgres, Service, has_ended, wait_for

from nextlesson.store import schema
from nextlesson.store.database import Store, address_of


def walks(first, count, step, items=30, length=3):
    """Each learner goes through the items in strides of `step`."""
    return [
        {"learner": f"u{number}", "item": f"c{(number + place * step) % items}"}
        for number in range(first, first + count)
        for place in range(length)
    ]


@pytest.fixture(scope="module")
def database(new_database):
    return new_database()


@pytest.fixture(scope="module")
def service(database, tmp_path_factory):
    """The tests that share it run in order, as one story."""
    with Service(
        tmp_path_factory.mktemp("life"), "--retrain-events", 900, "--keep-models", 1, database=database
    ) as found:
        yield found


def test_an_empty_service_answers_from_the_catalogue_and_live_counts(service):
    assert service.items("ana") == service.call("POST", "/v1/recommendations", {})["items"] == []
    assert service.call("GET", "/v1/continue", learner="ana")["items"] == []
    assert "too little" in service.call("POST", "/v1/models/retrain", status=422)["detail"]
    service.call("PUT", "/v1/items", [{"item": f"c{number}", "title": f"Course {number}"} for number in range(30)])
    assert service.items("ana", k=3) == ["c0", "c1", "c2"]
    service.send(*({"learner": who, "item": item} for who, item in ("ax", "bx", "cx", "ay", "by")))
    assert (service.items("ana", k=3), service.items("c", k=2), service.model()) == (
        ["x", "y", "c0"],
        ["y", "c0"],
        "popular",
    )


def test_it_trains_once_there_is_enough_and_again_after_enough_new_events(service):
    service.send(*walks(0, 200, step=7))
    wait_for(lambda: service.model() == "auto-1")
    service.send({"learner": "ana", "item": "c1"})
    assert service.items("ana")[0] == "c8"
    service.send(*walks(200, 400, step=11))
    while service.model() == "auto-1":  # answers keep flowing
        assert len(service.items("ana")) == 10
        time.sleep(0.1)
    assert service.items("ana")[0] == "c12"
    newest = service.runs()[0]
    assert (newest["cause"], newest["figures"]["trial"]["questions"] >= 30) == ("new events", True)


def test_rollback(service):
    assert service.call("POST", "/v1/models/rollback") == {"live": "auto-1"}
    assert service.items("ana")[0] == "c8"
    service.call("POST", "/v1/models/rollback", status=422)


def test_a_model_that_is_clearly_worse_on_recent_events_does_not_go_live(service):
    faulty, sound, now = walks(600, 450, step=13, length=2), walks(2000, 120, step=7, length=2), time.time()
    service.send(*(each | {"time": now} for each in faulty + sound))
    run = wait_for(lambda: next((run for run in service.runs() if run["id"] == 3 and run["figures"]), None))
    assert (run["status"], service.model()) == ("rejected", "auto-1"), run
    assert "for the live model" in run["note"]
    wait_for(lambda: [run["status"] for run in service.runs()] == ["retired", "kept", "live"])  # one is kept


def test_a_crashed_training_leaves_the_old_model_and_says_why(service):
    service.call("POST", "/v1/models/retrain", status=202)
    service.trainer().kill()
    wait_for(lambda: service.runs()[0]["status"] == "failed")
    assert "SIGKILL" in service.runs()[0]["note"]
    assert "nextlesson_last_training_failed 1.0" in service.http.get("/metrics").text
    assert service.items("ana")[0] == "c8"


def test_the_next_training_drops_an_erased_learners_influence(service):
    for number in range(200, 1050):
        service.call("DELETE", "/v1/learners", learner=f"u{number}")
    run = service.retrain()
    assert (run["status"], run["figures"]["learners"]) == ("live", 324)
    wait_for(lambda: service.model() == run["name"])
    assert service.items("ana")[0] == "c8"


def test_kills_during_training_and_during_the_swap(service, database):
    faults.kill_in_training(service)
    faults.kill_in_swap(service, faults.model_file_watcher(service, database))


def test_the_migrations_give_the_schema(service, database):
    with Store(address_of(service.data, database)).reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_kills_under_write_load_lose_and_double_nothing(new_database, tmp_path):
    with Service(tmp_path, "--retrain-events", 0, database=new_database()) as service:
        assert faults.kills(service, 3) > 0


@pytest.fixture
def right_to_mount(tmp_path_factory):
    """Even root lacks it in most containers."""
    disk = tmp_path_factory.mktemp("disk")
    try:
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", disk], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs the right to mount a small disk")
    subprocess.run(["umount", disk], check=True)


@pytest.mark.usefixtures("right_to_mount")
@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_full_disk_refuses_writes_and_loses_nothing(kind, tmp_path, request):
    if kind == "postgresql":
        request.getfixturevalue("postgres_installed")
    with faults.service_on_a_small_disk(tmp_path, kind == "postgresql") as (service, disk, postgres):
        assert faults.full_disk(service, disk, postgres) > 0


@pytest.mark.usefixtures("postgres_installed")
def test_a_restart_of_postgresql_loses_nothing(tmp_path):
    postgres = Postgres()
    try:
        with Service(tmp_path, database=postgres.new_database()) as service:
            assert faults.database_restart(service, postgres) > 0
    finally:
        postgres.remove()


def test_workers_and_replicas_agree_at_once_and_share_one_model(new_database, academy_files, tmp_path):
    place = {"database": new_database(), "data": tmp_path / "data"}
    with (
        Service(tmp_path / "a", *academy_files, "--workers", 2, **place) as one,
        Service(tmp_path / "b", **place) as two,
    ):
        one.http.headers["connection"] = "close"  # so that requests reach both workers
        wait_for(lambda: {one.model() for _ in range(20)} == {two.model()} == {"auto-1"})
        for sender, asked in [(one, two), (two, one)] * 4:
            sender.send({"learner": "zed", "item": (first := asked.items("zed")[0]), "type": "complete"})
            assert first not in asked.items("zed", k=60)
        two.call("DELETE", "/v1/learners", learner="zed")
        assert [one.events("zed") for _ in range(6)] == [[]] * 6
        assert len(two.runs()) == 1
        assert 'nextlesson_events_total{outcome="stored",source="api"} 4.0' in one.http.get("/metrics").text
        workers = psutil.Process(one.process.pid).children()
        one.kill()
        wait_for(lambda: all(map(has_ended, workers)))


def test_readiness_waits_for_the_first_model_and_a_stop_is_clean(academy_files, tmp_path):
    service = Service(tmp_path, *academy_files).start(until="/healthz")
    try:
        service.call("GET", "/readyz", status=503)
        trainer = service.trainer()
    finally:
        assert service.stop() == 0
    assert not trainer.is_running()
    assert '"stopped"' in service.log
    with service:
        assert [run["status"] for run in service.runs()] == ["live", "interrupted"]


def test_it_makes_one_key_once_and_listens_on_loopback_only(tmp_path):
    service = Service(tmp_path, key=None)
    service.http.headers.pop("authorization")
    with service:
        [key], [listener] = (
            service.printed_key,
            {each.laddr.ip for each in psutil.Process(service.process.pid).net_connections()},
        )
        service.stop()
        service.start()
        assert httpx.get(f"{service.url}/v1/keys", auth=("", key)).status_code == 200
    assert (service.printed_key, listener, key in service.log) == ([key], "127.0.0.1", False)
    assert {stat.S_IMODE(each.stat().st_mode) & 0o77 for each in (service.data, *service.data.iterdir())} == {0}


def test_retention_and_the_schedule_with_settings_from_a_file_and_the_environment(new_database, tmp_path):
    (tmp_path / "settings.toml").write_text("retention_days = 9999\nretrain-hours = 0.0003\nport = 1\n")
    day, now = 86_400, time.time()
    service = Service(
        tmp_path, "--config", tmp_path / "settings.toml", database=new_database(), NEXTLESSON_RETENTION_DAYS="30"
    )
    (tmp_path / "old.csv").write_text(
        f"learner,item,time\nold,c1,{now - 40 * day}\nu1,c9,{now - 40 * day}\nu1,c2,{now}"
    )
    service.command("import", "old.csv")
    with service:
        wait_for(lambda: not service.events("old"))
        assert [each["item"] for each in service.events("u1")] == ["c2"]
        assert service.send({"learner": "old", "item": "c1", "time": now - 31 * day})["skipped"] == {"expired": 1}
        service.send(*walks(0, 30, step=7))
        wait_for(service.runs)
        service.send(*walks(30, 1, step=7))
        wait_for(lambda: service.runs()[0]["cause"] == "schedule")


def test_what_cannot_start_says_why(command, write, tmp_path, monkeypatch):
    def refusal(*arguments):
        return command("serve", "--port", 0, *arguments, status=2).stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in refusal("--port", taken.getsockname()[1])
    assert "no setting 'prot'" in refusal("--config", write("prot = 80", "settings.toml"))
    assert "postgresql://" in refusal("--database", "mysql://db/name")
    assert "circle" in refusal(
        write("learner,item\na,b\na,c"), "--prerequisites", write("item,requires\nb,c\nc,b", "needs.csv")
    )
    assert command("export").stdout.count("\n") == command("export", "items").stdout.count("\n") == 1
    with sqlite3.connect(tmp_path / "nextlesson-data" / "nextlesson.db") as database:
        database.execute("UPDATE alembic_version SET version_num = '999'")
    assert "Upgrade nextlesson" in refusal()
    monkeypatch.setenv("NEXTLESSON_ADMIN_KEY", "short")
    assert "20 characters" in refusal("--public-url", "https://next.example.org")


def test_the_challenger_check_scores_the_lists_that_the_rules_allow(tmp_path):
    with Service(tmp_path, "--retrain-events", 0) as service:
        service.send(*walks(0, 200, step=7))
        wait_for(lambda: service.model() == "auto-1")
        service.send(*walks(200, 200, step=7))
        service.call("PUT", "/v1/items", [{"item": f"c{number}", "audience": "site=north"} for number in range(30)])
        check = service.retrain()["figures"]["trial"]
    assert (check["questions"] >= 30, check["ndcg"], check["live_ndcg"]) == (True, 0, 0)
