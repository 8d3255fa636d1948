"""A database that an earlier format version wrote opens, whole, and so does its backup.

Each file in stored/databases is a `nextlesson backup` of a service on a generated log, written by the release that
introduced its format. Never rewrite one.
"""

import gzip
from pathlib import Path

import pytest
from pages import Console
from servers import ADMIN_KEY, Service

from nextlesson.store.database import FILE_NAME, FORMAT_VERSION

STORED = Path(__file__).with_name("stored") / "databases"


@pytest.mark.parametrize("version", range(2, int(FORMAT_VERSION) + 1))
def test_it_opens_with_its_events_rules_keys_and_model(version, new_database, tmp_path):
    service = Service(tmp_path, database=(database := new_database()), key=None)
    service.http.headers["authorization"] = f"Bearer {ADMIN_KEY}"
    service.data.mkdir()
    (service.data / FILE_NAME).write_bytes(gzip.decompress((STORED / f"format-{version}.backup.gz").read_bytes()))
    if database:
        service.command("restore", service.data / FILE_NAME)
    with service:
        assert [each["item"] for each in service.events("u1")] == ["c1", "c8", "c15"]
        offered = service.items("u1", k=30)
        assert (service.model(), offered[0]) == ("auto-2", "c22")
        # Locked by a key and by a file, hidden by a file and by hand, private, and closed.
        assert {"c0", "c6", "c2", "c5", "c3", "c4"}.isdisjoint(offered)
        assert service.items("old-u1", k=30) == offered
        assert service.call("GET", "/v1/learners", learner="u1")["attributes"] == {"job": "analyst"}
        resent = [{"learner": learner, "item": "c1", "time": 1_780_000_010} for learner in ("u1", "gone")]
        resent.append({"learner": "early", "item": "old-c1", "time": "2099-01-01T00:00:00Z"})
        assert service.send(*resent)["skipped"] == {"duplicate": 2, "erased": 1}
        assert service.command("export").stdout.count("\n") == 1 + 601
        (tmp_path / "items.csv").write_text("item,hidden\nc2,false\n")
        service.command("import", "--items", "items.csv")
        assert ("c2" in service.items("u1", k=30)) == (
            version > 2
        )  # format 2 does not say whether a file or a key hid it
        assert "It is working" in Console(service).text("/")
