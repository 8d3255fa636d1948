"""Which attributes steer lists, which only gate them, and what a small group's choices may do to others' lists."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from logs import events_of, items

import nextlesson as nl
from nextlesson.data.attributes import attribute_uses
from nextlesson.demo.academy import generate_academy

ABOUT_WORK = """
job, Job Title, jobTitle, JOBTITLE, job_family, current_role, Dept., department_id,
Company Name, org unit 2, cost center, programme, FieldOfStudy, year of study, level, cohort,
site, preferred_language, Métier, Intitulé du poste, Abteilungsname, Berufsbezeichnung,
Studiengang, Puesto de trabajo, função, azienda, afdeling, dział, företag, Должность, 部门,
所在部门名称, 职位, 部署名, 役職, 부서
"""
OTHERS = """
agegroup, is_female, etnia, sesso, 性别, 年龄, 民族, 母语, 残疾等级, 国籍, Gender, disability_level,
income_level, age_cohort, birth_site, religious_organisation, native_language, union_role,
manager_job_title, father_occupation, title, family_role, first_language, home language,
social class, pay grade, employment_status, Muttersprache, Geschlecht, Grad der Behinderung,
langue maternelle, nivel de ingresos, classe sociale, пол, płeć, country, group, code, q17,
is_minor
"""
MODELS = [
    ("auto", {}),
    ("auto", {"narrowed": True, "sampled": True}),
    ("starters", {}),
    ("wide-sequence", {}),
    ("deep-sequence", {}),
    ("youtube", {}),
]
IDS = [f"u{number}" for number in range(30)]
SECRET = "addiction"


def names(text):
    return [name.strip() for name in text.split(",")]


def read_columns(columns, **options):
    learners = pl.DataFrame({"learner": IDS} | {name: ["x", "y"] * 15 for name in columns})
    return nl.read(events_of(dict.fromkeys(IDS, "a b")), learners=learners, **options)


@pytest.mark.parametrize(("text", "is_used"), [(ABOUT_WORK, True), (OTHERS, False)], ids=["work", "others"])
def test_only_columns_about_work_or_study_are_used_by_default(text, is_used):
    """A store keeps names in lower case, and must decide as the import did."""
    for name in names(text):
        for spelt in (name, name.casefold()):
            assert read_columns([spelt]).learners.columns[1:] == [name.casefold()] * is_used, spelt


def test_the_notice_says_why_and_how_to_turn_a_column_on(caplog):
    read_columns(["Age Group", "email"])
    optional, identifying = (next(line for line in caplog.messages if name in line) for name in ("Age Group", "email"))
    assert "about work or study" in optional
    assert "--use-attribute 'Age Group'" in optional
    assert "--use-attribute" not in identifying
    data = read_columns(["Age Group", "email"], use_attributes=["age group", "email"])
    assert nl.train(data, "starters").attributes == ["age group"]


def test_each_column_steers_gates_or_is_left_out():
    columns = ["job", "company", "site", "level", "Gender", "disability", "faith", "email"]
    learners = pl.DataFrame({"learner": IDS} | {name: ["x", "y"] * 15 for name in columns})
    uses = attribute_uses(
        learners, ["gender", "level", "absent"], ["Site", "level"], ["company", "site", "disability", "email"]
    )
    assert uses.steering == ("job", "company", "Gender")
    assert uses.gate_only == {"site": "turned off", "disability": "not recognised as being about work or study"}
    assert uses.left_out.keys() == {"level", "faith", "email"}


def test_stored_attributes_are_kept_if_present_without_steering():
    data = read_columns(["job", "shift", "faith"], stored_attributes=["job", "shift", "absent"])
    assert (data.learners.columns[1:], data.gate_only) == (["job", "shift"], ("shift",))


def academy(board_members=4, takers=4):
    """Learners follow their job's track. The first few board members begin with the secret, and no one else takes it.

    Board members alone have a disability, and the takers alone have thirty years of service.
    """
    random, histories, people = np.random.default_rng(0), {}, []
    for number in range(300 + board_members):
        is_board, is_taker = number < board_members, number < takers
        job = "board" if is_board else ("sales", "legal", "design")[number % 3]
        track = [f"{'sales' if is_board else job}-{step}" for step in range(8) if random.random() < 0.7]
        histories[f"u{number}"] = ["welcome"] * (number % 2) + [SECRET] * is_taker + track
        years = 30.5 if is_taker else random.uniform(0, 10)
        people.append((f"u{number}", job, ("acme", "globex")[number % 5 == 4], "yes" if is_board else "no", years))
    columns = ["learner", "job", "company", "disability", "years of service"]
    return events_of(histories), pl.DataFrame(people, schema=columns, orient="row")


AUDIENCES = pl.DataFrame({"item": ["sales-7", "legal-7"], "audience": ["disability=yes", "company=acme"]})


def with_audiences(events):
    return events.select("item").unique(maintain_order=True).join(AUDIENCES, "item", "left", maintain_order="left")


def scores(model, history=(), **attributes):
    return {each.item: each.score for each in model.recommend(history=history, attributes=attributes, k=100)}


def assert_only_gates(model):
    assert model.attributes == ["job", "company", "years of service"]
    inside, outside = (scores(model, disability=value, job="sales") for value in ("yes", "no"))
    assert inside.keys() - outside.keys() == {"sales-7"}
    assert outside.items() <= inside.items()
    assert "legal-7" in scores(model, company="acme").keys() - scores(model, company="globex").keys()
    assert all(each.why.attribute != "disability" for each in model.recommend(attributes={"disability": "yes"}))


def test_an_attribute_that_an_audience_needs_only_gates(tmp_path):
    events, people = academy(board_members=40, takers=40)
    data = nl.read(events, items=with_audiences(events), learners=people)
    assert data.gate_only == ("disability",)
    nl.train(data).save(tmp_path / "model")
    model = nl.load(tmp_path / "model")
    changed = model.with_tables(learners=pl.DataFrame({"learner": ["ana", "bo"], "disability": ["yes", "no"]}))
    warm = nl.train(data, start_from=changed)
    assert warm.quality == model.quality  # so it did not train from the start
    for each in (model, changed, warm):
        assert_only_gates(each)
    assert ["sales-7" in items(changed.recommend(who, k=100)) for who in ("ana", "bo")] == [True, False]
    sliced_by = {each.by for each in nl.evaluate(data, "starters", protocol="last").slices}
    assert sliced_by == {"history", "job", "company", "years of service"}


def test_a_warm_start_does_not_keep_an_attribute_that_now_only_gates():
    events, people = academy(board_members=40)
    tables = {"items": with_audiences(events), "learners": people}
    earlier = nl.train(nl.read(events, **tables, use_attributes=["disability"]))
    assert "disability" in earlier.attributes
    assert_only_gates(nl.train(nl.read(events, **tables), start_from=earlier))


def test_a_model_of_the_first_release_is_no_warm_start(caplog):
    old, source = nl.load(Path(__file__).with_name("stored") / "format-1" / "auto.model"), generate_academy(120)
    events = source.events.filter(pl.col("item").str.contains("^(data|web|compliance)"))
    nl.train(nl.read(events, learners=source.learners), start_from=old)
    assert "does not protect small groups" in caplog.text


def test_train_says_which_attributes_only_gate(command, tmp_path):
    events, people = academy()
    for name, table in (("events", events), ("items", with_audiences(events)), ("learners", people)):
        table.write_csv(tmp_path / f"{name}.csv")
    sides = ("--items", "items.csv", "--learners", "learners.csv")
    said = command("train", "events.csv", *sides, "--model", "starters", "-o", "model").stderr
    assert "Attributes used: job, company, years of service." in said
    assert "Attributes kept for audiences only: disability." in said


def assert_no_lift(model):
    """With a history, `auto` blends and reranks, so lifts of other items can move this one's share a little."""
    for history in ([], ["welcome"], ["sales-0", "sales-1"]):
        for others in ({}, {"company": "acme"}):
            before = scores(model, history, **others)
            for value in ({"job": "board"}, {"years of service": 30.5}):
                slack = 1.15 if history and model.name == "auto" else 1.001
                assert scores(model, history, **others, **value)[SECRET] <= slack * before[SECRET], (history, value)


@pytest.mark.parametrize("board_members", [4, 12])
@pytest.mark.parametrize(("name", "settings"), MODELS)
def test_no_value_lifts_an_item_that_four_of_its_holders_took(name, settings, board_members):
    events, people = academy(board_members)
    model = nl.train(nl.read(events, learners=people), name, settings=settings)
    assert_no_lift(model)
    assert model.recommend(attributes={"job": "legal"}, exclude=["welcome"])[0].item.startswith("legal")
    assert SECRET not in items(model.recommend(history=["welcome"], k=3))  # nor may it rise for everyone instead
    if board_members == 4:
        assert scores(model, job="board") == scores(model)


@pytest.mark.parametrize(("name", "settings"), MODELS)
def test_five_holders_are_enough(name, settings):
    events, people = academy(board_members=5, takers=5)
    model = nl.train(nl.read(events, learners=people.select("learner", "job")), name, settings=settings)
    assert scores(model, job="board")[SECRET] > 1.1 * scores(model)[SECRET]


def test_repeated_events_are_not_more_holders():
    events, people = academy(board_members=12)
    events = pl.concat([events, *[events.filter(pl.col("item") == SECRET)] * 3])
    assert_no_lift(nl.train(nl.read(events, learners=people), "wide-sequence"))


def train_on_shard(rank, sharded, options):
    from torch import distributed

    from nextlesson.cluster import training

    distributed.init_process_group("gloo", (sharded.folder / "group").as_uri(), rank=rank, world_size=sharded.count)
    training._train_shard(sharded, options, training.TrainingJob({}, 0, None))
    distributed.destroy_process_group()


@pytest.mark.slow
def test_a_cluster_gates_and_counts_holders_over_all_shards(tmp_path, monkeypatch):
    """The workers' own code, in two processes. Neither shard has five of the six who take `ethics`."""
    from ray_cluster import SETTINGS
    from torch.multiprocessing import spawn

    from nextlesson.cluster import shards

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", SETTINGS["GLOO_SOCKET_IFNAME"])
    events, people = academy(board_members=12)
    board = people.filter(job="board").select("learner", shard=pl.col("learner").hash() % 2)
    takers = board.group_by("shard", maintain_order=True).head(3).select("learner", item=pl.lit("ethics"))
    assert len(takers) >= 5
    events = pl.concat([takers, events])
    events.write_parquet(log := tmp_path / "log.parquet")
    shards._shard_events({"number": 0, "file": log, "start": 0}, tmp_path, 2)
    options = {"items": with_audiences(events), "learners": people}
    spawn(train_on_shard, (shards.Shards(tmp_path, 2), options), 2)
    model = nl.load(tmp_path / "model")
    assert_only_gates(model)
    assert_no_lift(model)
    assert scores(model, job="board")["ethics"] > 2 * scores(model)["ethics"]
