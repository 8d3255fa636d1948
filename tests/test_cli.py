import csv
import io
import subprocess
import sys

import pytest
from logs import events_of, items

import nextlesson as nl
from nextlesson.cli.config import chosen


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def saved(academy_model, tmp_path):
    academy_model.save(tmp_path / "academy.model")
    return "academy.model"


def test_demo_leaves_files_that_train_again_to_the_same_lists(command, tmp_path):
    shown = command("demo").stdout
    assert all(
        words in shown
        for words in (
            "generated",
            "newcomer",
            "Often taken after",
            "Your goal",
            "SQL Window Functions",
            "continue",
            '"most popular"',
        )
    )
    trained = command(
        "train",
        "demo/events.csv",
        "--items",
        "demo/items.csv",
        "--learners",
        "demo/learners.csv",
        "--prerequisites",
        "demo/prerequisites.csv",
        "-o",
        "m",
    )
    assert trained.stdout == ""
    assert "Attributes used: job, company." in trained.stderr
    assert '"most popular"' in trained.stderr.splitlines()[-1]
    assert (tmp_path / "m").read_bytes() == (tmp_path / "demo" / "academy.model").read_bytes()


def test_demo_does_not_overwrite_someone_elses_files(command, tmp_path):
    (tmp_path / "events.csv").write_text("mine")
    assert "holds other files" in command("demo", "--folder", ".", status=2).stderr
    assert (tmp_path / "events.csv").read_text() == "mine"


def test_a_fresh_process_gives_the_same_lists_from_the_file_alone(command, saved, academy_model, tmp_path):
    command("recommend", saved, "--all", "-k", 3, "-o", "all.csv")
    found = [(row["learner"], row["item"], row["title"]) for row in rows((tmp_path / "all.csv").read_text())]
    assert found == academy_model.recommend_all(3).select("learner", "item", "title").rows()


def test_one_person_by_id_history_or_attribute(command, saved, academy_model):
    for arguments, expected in (
        (["--learner", "learner-1"], academy_model.recommend("learner-1")),
        (["--history", "web-1, web-2"], academy_model.recommend(history=["web-1", "web-2"])),
        (["--attribute", "job=analyst"], academy_model.recommend(attributes={"job": "analyst"})),
    ):
        assert [row["item"] for row in rows(command("recommend", saved, *arguments).stdout)] == items(expected)


def test_ask_with_later_events(command, saved, tmp_path):
    (tmp_path / "ask.csv").write_text("learner\nfresh\nstranger\n")
    (tmp_path / "new.csv").write_text("learner,item,type\nfresh,sales-1,complete\nfresh,sales-2,complete\n")
    found = rows(command("recommend", saved, "--ask", "ask.csv", "--events", "new.csv", "-k", 1).stdout)
    assert [row["learner"] for row in found] == ["fresh", "stranger"]
    assert found[0]["item"] == "sales-3"


def test_formulas_are_escaped_and_negative_ids_are_not(command, tmp_path):
    taken = ["-3499919498720038879", "=1+1", "@home", "-2+3", "-7"]
    nl.train(nl.read(events_of({"ana": taken})), "popular").save(tmp_path / "m")
    found = {row["item"] for row in rows(command("similar", "m", "-7").stdout)}
    assert found == {"-3499919498720038879", "'=1+1", "'@home", "'-2+3"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train missing.csv -o out", "missing.csv"),
        ("train bad.csv -o out", "bad.csv, row 2"),
        ("train good.csv -o good.csv", "one of the inputs"),
        ("train good.csv -o nowhere/out", "does not exist"),
        ("train good.csv --model best -o out", "Choose from: auto"),
        ("train good.csv --weight view=lots -o out", "takes a number"),
        ("recommend good.csv --all -o out", "not a nextlesson model"),
        ("recommend academy.model -o out", "--learner ID"),
        ("recommend academy.model --all -k 0 -o out", "-k"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(command, saved, tmp_path, arguments, message):
    (tmp_path / "good.csv").write_text("learner,item\nana,a\n")
    (tmp_path / "bad.csv").write_text("learner,item,time\nana,a,soon\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in command(*arguments.split(), status=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_output_is_in_the_format_that_its_name_says(command, saved, tmp_path):
    command("recommend", saved, "--learner", "learner-1", "-o", "list.tsv")
    assert (tmp_path / "list.tsv").read_text().startswith("learner\titem\trank")
    assert "Cannot write .json" in command("recommend", saved, "--all", "-o", "list.json", status=2).stderr
    assert not (tmp_path / "list.json").exists()


@pytest.mark.parametrize("text", ["ranker, series", '["ranker","series"]'])
def test_a_setting_that_is_a_list_is_typed_like_other_lists(text):
    assert chosen(None, None, {"without": text}).settings == {"without": ["ranker", "series"]}
    assert chosen("youtube", None, {"layers": "16"}).settings == {"layers": [16]}


def test_help_loads_no_numerical_library_and_answering_does_not_load_pytorch(saved, tmp_path):
    program = (
        "import sys, nextlesson.cli.app, nextlesson as nl; assert not {'numpy', 'polars'} & set(sys.modules);"
        f"nl.load({saved!r}).recommend('learner-1'); assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 0
