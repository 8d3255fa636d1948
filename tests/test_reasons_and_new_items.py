import string
import tomllib
from importlib.resources import files
from pathlib import Path

import polars as pl
import pytest
from faithfulness import share_of_true_reasons
from logs import ART, LAW, events_of, items

import nextlesson as nl

MARS = Path(__file__).parents[2] / "shared" / "data" / "mars-en"


def test_every_language_has_every_reason_with_known_fields():
    languages = tomllib.loads(files("nextlesson.pipeline").joinpath("wording.toml").read_text("utf-8"))
    assert languages.keys() >= {"en", "fr", "es"}
    for wording in languages.values():
        assert wording.keys() == languages["en"].keys()
        for kind, text in wording.items():
            own, english = (
                {part[1] for part in string.Formatter().parse(each)} - {None, "attribute"}
                for each in (text, languages["en"][kind])
            )
            assert own == english


def test_a_reason_as_text_and_as_fields(academy_model):
    first = academy_model.recommend(history=["sales-1", "sales-2"], language="fr-CA")[0]
    assert (first.reason, first.why) == ("Souvent suivi après Finding Prospects", nl.Reason("after", "sales-2"))
    alone, together = academy_model.recommend("learner-1"), academy_model.recommend_all(learners=["learner-1"])
    assert together.select("reason", "reason_kind", "reason_item").rows() == [
        (each.reason, each.why.kind, each.why.item) for each in alone
    ]
    with pytest.raises(nl.InputError, match="en, fr, es"):
        academy_model.recommend(language="tlh")


def test_a_hidden_item_is_never_named(academy_model):
    model = academy_model.with_tables(items=pl.DataFrame({"item": ["sales-2"], "hidden": [True]}))
    found = [*model.recommend(history=["sales-1", "sales-2"]), *model.similar("sales-2")]
    assert not any("Finding Prospects" in each.reason or each.why.item == "sales-2" for each in found)


@pytest.mark.parametrize(("size", "reason"), [(4, nl.Reason("popular")), (5, nl.Reason("group", None, "job", "Vet"))])
def test_a_group_is_named_only_from_five_people(size, reason):
    histories = {f"u{n}": ["animals" if n < size else f"other-{n % 3}"] for n in range(200)}
    learners = pl.DataFrame({"learner": list(histories), "job": ["Vet"] * size + ["clerk"] * (200 - size)})
    model = nl.train(nl.read(events_of(histories), learners=learners), "starters")
    assert model.recommend(attributes={"job": "vet"}, only=["animals"])[0].why == reason


@pytest.mark.parametrize(("pairs", "kind"), [(4, "history"), (5, "after")])
def test_a_reason_does_not_tell_what_a_few_people_took(pairs, kind):
    model = nl.train(nl.read(events_of({f"u{n}": "a d" if n < pairs else "a b" for n in range(20)})), "transitions")
    assert model.recommend(history=["a"], only=["d"])[0].why.kind == kind


@pytest.mark.slow
@pytest.mark.skipif(not MARS.exists(), reason="needs the public data")
def test_the_item_that_a_reason_names_matters_more_than_another():
    data = nl.read(MARS / "events.csv.gz", items=MARS / "items.csv.gz")
    share, cases = share_of_true_reasons(nl.train(data), data, learners=120)
    assert cases > 200
    assert share >= 0.85


@pytest.mark.slow
@pytest.mark.skipif(not MARS.exists(), reason="needs the public data")
def test_new_items_are_ranked_better_than_by_tfidf():
    data = nl.read(MARS / "events.csv.gz", items=MARS / "items.csv.gz")
    ndcg = nl.evaluate(data, ["transitions", "tfidf"], protocol="new-items").to_frame()["ndcg@10"]
    assert ndcg[0] >= 1.25 * ndcg[1]


def test_an_added_item_is_offered_to_those_it_suits_with_no_retraining(model, tmp_path):
    model.with_tables(items=pl.DataFrame({"item": ["fresh"], "title": ["Painting colour"]})).save(tmp_path / "model")
    grown = nl.load(tmp_path / "model")
    found = grown.recommend(history=ART[2:8])
    assert (found[3].item, found[3].reason) == ("fresh", "New")
    assert items(found[:3] + found[4:]) == items(model.recommend(history=ART[2:8], k=9))
    assert grown.recommend(history=LAW[2:8]) == model.recommend(history=LAW[2:8])
    assert set(items(grown.similar("fresh", k=5))) <= set(ART)
    assert items(grown.recommend(history=[*LAW[2:8], "fresh"])) == items(model.recommend(history=LAW[2:8]))


def test_new_items_and_interests_in_chinese():
    titles = [
        "数据结构基础",
        "中国建筑史",
        "心理学概论",
        "经济学原理",
        "公司金融",
        "大学物理",
        "高级数据结构",
        "外国建筑史",
    ]
    catalogue = pl.DataFrame({"item": list("abcdefgh"), "title": titles})
    model = nl.train(nl.read(events_of({"ana": "a b c d e f"}), items=catalogue), "popular")
    assert [model.recommend(history=[taken], only=["g", "h"])[0].item for taken in "ab"] == ["g", "h"]
    assert sorted(items(model.recommend(interests="建筑", k=2))) == ["b", "h"]


def test_a_newcomers_interests_lead_the_list(academy_model):
    found = academy_model.recommend(interests="Pivot table, negotiating")
    assert [(each.title, each.why.value) for each in found[:2]] == [
        ("Pivot Tables", "Pivot table"),
        ("Negotiating Deals", "negotiating"),
    ]
    assert len(set(items(found))) == 10
    assert academy_model.recommend(interests="how to bake bread") == academy_model.recommend()


def test_variety_keeps_one_series_from_filling_a_list():
    titles = [f"Excel part {n}" for n in range(10)] + ["Feedback", "Git", "Safety", "Selling", "Design", "Law"]
    events = events_of({f"u{n}": titles[:n] for n in range(1, 17)})
    model = nl.train(nl.read(events, items=pl.DataFrame({"item": titles, "title": titles})), "popular")
    plain, varied = (items(model.recommend(variety=variety)) for variety in (0, 1))
    assert (plain, varied[0]) == (titles[:10], titles[0])
    assert sum(title.startswith("Excel") for title in varied) <= 6


@pytest.mark.slow
def test_a_text_model_matches_across_languages(academy_data, tmp_path):
    pytest.importorskip("sentence_transformers")
    nl.train(academy_data, "popular", text_model="multilingual").save(tmp_path / "model")
    model = nl.load(tmp_path / "model").with_tables(
        items=pl.DataFrame({"item": ["fresh"], "title": ["Embaucher et mener un entretien"]})
    )
    assert model.similar("fresh")[0].title == "Hiring and Interviewing"
    assert model.recommend(interests="Passwörter und Sicherheit")[0].title == "Security Basics"


def test_after_is_true_of_the_log():
    """Five take y straight after x. Nine take y long before x, which adds little to any score."""
    histories = {f"next {number}": "x y" for number in range(5)}
    histories |= {
        f"long before {number}": ["y", *(f"{number}-{each}" for each in range(60)), "x"] for number in range(9)
    }
    histories |= {f"in order {number}": "p q" for number in range(5)}
    model = nl.train(nl.read(events_of(histories)), "transitions")
    assert [model.recommend(history=[item], k=1)[0].reason for item in "xp"] == [
        "Often taken with x",
        "Often taken after p",
    ]


def test_few_reasons_say_nothing_and_all_that_name_courses_are_true(academy_data, academy_model):
    lists = academy_model.recommend_all(5)
    assert (lists["reason_kind"] == "history").mean() < 0.15
    firsts = academy_data.events_with_choices().group_by("learner", "course").agg(pl.min("time"))
    courses = dict(academy_data.events_with_choices().select("item", "course").rows()) | {"ws-3": "ws-1"}
    pairs = firsts.join(firsts, on="learner").group_by("course", "course_right")
    counts = {row[:2]: row[2] for row in pairs.agg((pl.col("time") < pl.col("time_right")).sum()).rows()}
    claims = lists.filter(pl.col("reason_kind").is_in(["after", "together", "both"]))
    assert set(claims["reason_kind"]) == {"after", "together", "both"}
    for item, kind, *named in claims.select("item", "reason_kind", "reason_item", "reason_value").unique().rows():
        for other in filter(None, named):
            after, before = counts[courses[other], courses[item]], counts[courses[item], courses[other]]
            assert after > max(4, before) if kind == "after" else after + before >= 5


@pytest.fixture(scope="module")
def worded():
    titles = [
        *("Coaching Approaches", "Customer Service Excellence", "Excel for Everyone", "Programación en Python"),
        *("Designing APIs", "Create a PivotTable", "Coding Interviews", "Datenbanken", "Save the Date"),
        *("Physical Therapy", "Animal Care", "Accountability", "C++", "C#", "E-learning mit Straßen", "JavaScript"),
    ]
    catalogue = pl.DataFrame({"item": titles, "title": titles, "topic": [None] * 15 + ["Web Development"]})
    return nl.train(nl.read(events_of({"ana": titles}), items=catalogue), "popular")


@pytest.mark.parametrize(
    ("interest", "titles"),
    [
        *((word, []) for word in ("chess", "data", "java", "physics", "animation", "accounting", "c")),
        ("c++", ["C++"]),
        *((word, ["E-learning mit Straßen"]) for word in ("elearning", "e-learning", "strasse")),
        ("excel", ["Excel for Everyone"]),
        ("programacion", ["Programación en Python"]),
        ("PROGRAMACIÓN", ["Programación en Python"]),
        ("api", ["Designing APIs"]),
        ("design", ["Designing APIs"]),
        ("code", ["Coding Interviews"]),
        ("pivot tables", ["Create a PivotTable"]),
        ("Datenbank", ["Datenbanken"]),
        ("development", ["JavaScript"]),
    ],
)
def test_interests_match_words_in_any_of_their_forms(worded, interest, titles):
    assert [each.title for each in worded.recommend(interests=interest) if each.why.kind == "interest"] == titles


def test_a_locked_match_gives_its_first_step(academy, academy_model):
    model = academy_model.with_tables(prerequisites=academy.prerequisites)
    first = model.recommend(interests="negotiation")[0]
    assert (first.title, first.reason) == ("Handling Objections", "A first step towards Negotiating Deals")
    assert model.recommend(interests="negotiation", history=[first.item])[0].title == "Negotiating Deals"
