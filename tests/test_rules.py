"""What may be offered, and the paths through it."""

import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logs import ART, LAW, events_of, items

import nextlesson as nl


def table(columns, *rows):
    return pl.DataFrame(rows, schema=dict.fromkeys(columns.split(), str), orient="row")


def log(*events):
    return table("learner item type", *(each.split() for each in events))


POOL = [*ART[:6], *LAW[:4], "added-1", "added-2"]
in_pool = st.sampled_from(POOL)
STATES = {
    "open": (None, None, None),
    "hidden": ("true", None, None),
    "not yet open": (None, "2999-01-01", None),
    "closed": (None, None, "2001-01-01"),
}


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    states=st.dictionaries(in_pool, st.sampled_from(list(STATES)), max_size=4),
    audiences=st.dictionaries(in_pool, st.sets(st.sampled_from(["acme", "globex"]), min_size=1), max_size=5),
    needs=st.lists(st.tuples(in_pool, in_pool, st.sampled_from([None, "a", "b"])), max_size=14),
    events=st.lists(
        st.tuples(in_pool, st.sampled_from(["view", "complete", "fail", "withdraw"])),
        max_size=6,
        unique_by=lambda each: each[0],
    ),
    company=st.sampled_from([None, "ACME", "globex", "acme|globex"]),
    k=st.integers(1, 90),
    variety=st.sampled_from([0, 1]),
)
def test_no_list_breaks_a_rule_or_is_needlessly_short(model, states, audiences, needs, events, company, k, variety):
    needs = [(item, required, label) for item, required, label in needs if POOL.index(item) > POOL.index(required)]
    rows = [
        (
            item,
            f"Title {item}",
            *STATES[states.get(item, "open")],
            "|".join(f"company={each}" for each in sorted(audiences.get(item, ()))),
        )
        for item in POOL
    ]
    changed = model.with_tables(
        items=table("item title hidden opens closes audience", *rows),
        learners=table("learner company", ("ana", company)),
        prerequisites=table("item requires any_of", *needs),
    ).with_events(table("learner item type", ("bo", ART[0], "pass"), *(("ana", *each) for each in events)))

    did = dict(events)
    met = {item for item, kind in events if kind == "complete" or (kind == "view" and item != ART[0])}
    companies = set((company or "").lower().split("|"))
    seen = {
        item
        for item in [*ART, *LAW, "new", *POOL]
        if states.get(item, "open") == "open" and audiences.get(item, companies) & companies
    }

    def is_unlocked(item, done):
        own = [(required, label) for each, required, label in needs if each == item]
        return all(
            required in done or (label and any(other in done for other, same in own if same == label))
            for required, label in own
        )

    eligible = {item for item in seen if item not in did and is_unlocked(item, met)}
    found = changed.recommend("ana", k=k, variety=variety)
    assert len(found) == len(set(items(found))) == min(k, len(eligible))
    assert set(items(found)) <= eligible
    assert {each.why.item for each in found} <= {None, *(seen & did.keys())}
    scores = [each.score for each in found if each.why.kind != "new" and not variety]
    assert scores == sorted(scores, reverse=True)
    assert set(changed.recommend_all(100, learners=["bo", "ana"]).filter(learner="ana")["item"]) == eligible
    assert set(items(changed.similar(LAW[9], 100, learner="ana"))) == eligible - {LAW[9]}
    unfinished = {item for item in seen if did.get(item) in ("view", "fail") and is_unlocked(item, met)}
    assert set(items(changed.unfinished("ana"))) == unfinished

    if did.get(POOL[-1]) == "view":  # a look meets a prerequisite, and does not reach a goal
        met.remove(POOL[-1])
    reachable = set(met)
    for item in POOL:
        reachable |= {item} if item in seen and is_unlocked(item, reachable) else set()
    if POOL[-1] not in reachable:
        with pytest.raises(nl.InputError, match="no path"):
            changed.path("ana", POOL[-1])
        return
    done = set(met)
    for step in items(changed.path("ana", POOL[-1])):
        assert step in seen - done
        assert is_unlocked(step, done)
        done.add(step)
    assert POOL[-1] in done


@pytest.mark.parametrize(
    ("events", "is_tracked", "is_met"),
    [
        ("view", False, True),
        ("enrol withdraw view", False, False),
        ("withdraw enrol", False, True),
        ("start", True, False),
        ("fail view", True, False),
        ("fail pass", True, True),
        ("complete fail", True, False),
        ("pass fail withdraw", True, True),
        ("complete withdraw", True, True),
    ],
)
def test_when_a_prerequisite_is_met(events, is_tracked, is_met):
    others = [f"bo basics {'complete' if is_tracked else 'view'}", "bo advanced complete"]
    data = nl.read(
        log(*others, *(f"ana basics {each}" for each in events.split())),
        prerequisites=table("item requires", ("advanced", "basics")),
    )
    model = nl.train(data, "popular")
    assert [(each.item, each.reason) for each in model.recommend("ana")] == [
        ("advanced", "Unlocked by basics")
    ] * is_met
    assert items(model.recommend(history=["basics"])) == ["advanced"]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (
            {"prerequisites": table("item requires", ("a", "b"), ("b", "c"), ("c", "a"))},
            "circle: '[abc]' requires '[abc]' requires '[abc]'",
        ),
        ({"prerequisites": table("item requires", ("a", "a"))}, "circle"),
        ({"prerequisites": table("item requires", ("a", "typo"))}, "'a' requires 'typo'"),
        ({"items": table("item audience", ("a", "acme"))}, "company=acme"),
        ({"items": table("item availability", ("a", "{broken"))}, "availability of 'a'"),
    ],
)
def test_bad_rules_are_refused_in_training_and_afterwards(tables, message):
    events = events_of({"ana": "a b c"})
    with pytest.raises(nl.InputError, match=message):
        nl.train(nl.read(events, **tables), "popular")
    with pytest.raises(nl.InputError, match=message):
        nl.train(nl.read(events), "popular").with_tables(**tables)


def test_moodles_availability(tmp_path):
    def done(module, state=1):
        return {"type": "completion", "cm": module, "e": state}

    conditions = {
        3: {"op": "|", "c": [done(1), {"op": "&", "c": [done(2), done(-1), {"type": "date"}]}]},
        4: {"op": "&", "c": [done(3, 2), done(1, 0)]},
        5: {"op": "|", "c": [done(4), {"type": "group"}]},
    }
    catalogue = table(
        "item availability", *((f"module-{n}", json.dumps(conditions.get(n, {}))) for n in (1, 2, 0, 3, 4, 5))
    )
    nl.train(nl.read(events_of({"bo": "module-0"}), items=catalogue), "popular").save(tmp_path / "model")
    model = nl.load(tmp_path / "model")

    def offered(*taken):
        return sorted(int(each[-1]) for each in items(model.recommend(history=[f"module-{n}" for n in taken])))

    assert (offered(), offered(1), offered(2), offered(2, 0), offered(1, 3)) == (
        [0, 1, 2, 5],
        [0, 2, 3, 5],
        [0, 1, 5],
        [1, 3, 5],
        [0, 2, 4, 5],
    )


def test_a_partial_change_keeps_the_other_availability():
    def needs(module):
        return json.dumps({"op": "&", "c": [{"type": "completion", "cm": module, "e": 1}]})

    catalogue = table("item availability", ("1", None), ("2", needs(1)), ("3", needs(-1)))
    model = nl.train(nl.read(events_of({"bo": "1 2 3"}), items=catalogue), "popular").with_tables(
        items=catalogue[1:].reverse()
    )
    assert [items(model.recommend(history=taken)) for taken in ([], ["1"], ["1", "2"])] == [["1"], ["2"], ["3"]]


def test_change_files_do_what_they_say_or_are_refused(academy_model):
    draft = table("item title course hidden", ("data-99", "Draft", "data-1", "true"))
    assert items(academy_model.with_tables(items=draft).recommend(only=["data-1", "data-99"])) == ["data-1"]
    for change, message in (
        (table("item hidden", ("Data-1", "true")), "no item 'Data-1'"),
        (table("item visible", ("data-1", "no"), ("data-2", "draft")), "true or false"),
    ):
        with pytest.raises(nl.InputError, match=message):
            academy_model.with_tables(items=change)


def test_an_audiences_attribute_can_come_later():
    model = nl.train(nl.read(events_of({"bo": "a"}), items=table("item audience", ("a", "team=t0"))), "popular")
    later = model.with_tables(learners=table("learner team", *((f"u{n}", f"t{n}") for n in range(9))))
    assert later.recommend_all().select("learner", "item").rows() == [("u0", "a")]


def test_a_retake_or_a_stated_history_counts_after_a_setback():
    needs = table("item requires", ("next", "exam"), ("other", "left"))
    events = log("ana exam complete", "ana exam fail", "ana left withdraw", "bo next view", "bo other view")
    model = nl.train(nl.read(events, prerequisites=needs), "popular")
    assert items(model.with_events(log("ana exam complete")).recommend("ana")) == ["next"]
    assert items(model.recommend("ana", history=["left"])) == ["other"]


def test_filters_on_the_catalogue():
    catalogue = table("item Language minutes", ("a", "en|FR", "10"), ("b", "fr", "45"), ("c", "es", None))
    model = nl.train(nl.read(events_of({"bo": "a b c"}), items=catalogue), "popular")
    assert items(model.recommend(where={"language": "fr"})) == ["a", "b"]
    assert items(model.recommend(where={"minutes": 10.0})) == ["a"]
    assert items(model.recommend(where={"language": ["en", "es"]})) == ["a", "c"]
    assert items(model.recommend(where={"language": "fr", "minutes": [">10", "<=45"]})) == ["b"]
    for where, message in (({"colour": "red"}, "no column 'colour'"), ({"language": "<3"}, "not a number")):
        with pytest.raises(nl.InputError, match=message):
            model.recommend(where=where)


def test_the_continue_list_puts_recent_effort_first():
    events = [
        "ana old start",
        "ana failed fail",
        "ana done complete",
        "ana left withdraw",
        "ana begun start",
        "ana glanced view",
    ]
    found = nl.train(nl.read(log(*events)), "popular").unfinished("ana")
    assert [(each.item, each.why.kind) for each in found] == [
        ("begun", "started"),
        ("failed", "failed"),
        ("old", "started"),
        ("glanced", "looked"),
    ]


def test_a_path_chooses_the_alternative_that_suits_the_learner(groups):
    needs = table(
        "item requires any_of",
        ("new", "art-1", "x"),
        ("new", "law-1", "x"),
        ("new", "law-30", None),
        ("law-1", "law-0", None),
    )
    model = nl.train(groups, "knn").with_tables(prerequisites=needs)
    assert items(model.path(goal="new", history=ART[2:8])) == ["law-30", "art-1", "new"]
    found = model.path(goal="new", history=LAW[2:8])
    assert [(each.item, each.why.item) for each in found] == [
        ("law-30", "new"),
        ("law-0", "law-1"),
        ("law-1", "new"),
        ("new", None),
    ]
    assert model.path(goal="new", history=["new"]) == []


def test_a_plan_builds_on_its_own_steps(academy, academy_model):
    model = academy_model.with_tables(prerequisites=academy.prerequisites)
    assert items(model.path(history=["data-1"], steps=3)) == ["data-2", "data-3", "data-4"]


def test_suggestions_find_the_planted_order_and_are_not_enforced():
    histories = {f"u{n}": [f"x{n % 7}", "basics", *(["middle", "top"][: n % 3]), f"x{(n + 3) % 7}"] for n in range(60)}
    data = nl.read(events_of(histories | {f"v{n}": [f"x{n % 7}"] for n in range(60)}))
    found = nl.suggest_prerequisites(data)
    assert found.select("item", "requires", "learners", "took_it_first").rows() == [
        ("middle", "basics", 40, 40),
        ("top", "middle", 20, 20),
    ]
    model = nl.train(data, "popular")
    assert "top" in items(model.recommend())
    assert "top" not in items(model.with_tables(prerequisites=found).recommend())


def test_the_commands(command, academy, academy_model, tmp_path):
    academy_model.save(tmp_path / "m")
    for name, each in vars(academy).items():
        each.write_csv(tmp_path / f"{name}.csv")

    def column(name, line):
        return pl.read_csv(command(*line.split()).stdout.encode())[name].to_list()

    assert column("item", "path m --history data-3,data-4 --goal data-8 --prerequisites prerequisites.csv") == [
        "data-6",
        "data-8",
    ]
    assert column("reason", "recommend m --all -k 1 --items new_items.csv --only data-9 --language es")[0] == "Nuevo"
    assert column("item", "recommend m --interests sql --where level=beginner --exclude data-1 -k 1") == ["data-3"]
    failed = academy.events.filter(type="fail", item="data-1")["learner"][0]
    assert "data-1" in column("item", f"continue m --learner {failed}")
    assert "data-1" in column("requires", "suggest-prerequisites events.csv")


@pytest.mark.parametrize("name", ["auto", "transitions"])
@pytest.mark.parametrize("rule", ["prerequisites", "items"])
def test_trainings_own_check_scores_the_lists_that_the_rules_allow(name, rule):
    """Half of the learners go on to an item that the rules would not have offered them."""
    events = events_of({f"u{n}": f"{'ab'[n % 2]}{n % 10} {'ab'[n % 2]}" for n in range(600)})
    rules = {"prerequisites": table("item requires", ("a", "b")), "items": table("item audience", ("a", "site=north"))}
    free, ruled = (nl.train(nl.read(events, **tables), name).quality for tables in ({}, {rule: rules[rule]}))
    assert free.ndcg > 0.8
    assert ruled.ndcg < 0.7 * free.ndcg


@pytest.mark.parametrize(("kind", "is_offered"), [(None, False), ("changes", True)])
def test_an_item_outside_a_full_catalogue_is_not_offered(kind, is_offered):
    events = pl.DataFrame({"learner": list("aabbcc"), "item": ["x", "draft", "y", "draft", "x", "y"]})
    items = pl.DataFrame({"item": ["x", "y"], "title": ["X", "Y"]})
    model = nl.train(nl.read(events, items=items, catalogue=kind), "popular")
    assert ("draft" in [each.item for each in model.recommend("newcomer")]) == is_offered


def test_an_enrolment_is_not_a_start_and_a_suspended_one_leaves_continue():
    model = nl.train(
        nl.read(
            log("ana a enrol", "ana b enrol", "ana b suspended", "ana c suspended", "ana c enrol", "bo a complete")
        ),
        "popular",
    )
    assert {each.item: each.reason for each in model.unfinished("ana")} == dict.fromkeys("ac", "You enrolled in this")


def test_a_hidden_prerequisite_is_named(caplog):
    needs = table("item requires", ("b", "a"))
    model = nl.train(nl.read(log("ana a complete", "ana b complete"), prerequisites=needs), "popular")
    assert "hidden" not in caplog.text
    model.with_tables(items=table("item hidden", ("a", "true")))
    assert "'b' requires 'a', which is hidden or closed" in caplog.text
