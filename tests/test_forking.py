"""In a forked process, a call gives its usual answer or an error. It never hangs."""

import faulthandler
import multiprocessing
import subprocess
import sys

import pytest

import nextlesson as nl

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]
REFUSED = "refused"


def in_a_fork(call):
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def answer():
        faulthandler.dump_traceback_later(60, exit=True, file=sys.__stderr__)
        try:
            sender.send(call())
        except nl.NextlessonError as error:
            sender.send(REFUSED if "spawn" in str(error) else str(error))

    child = multiprocessing.get_context("fork").Process(target=answer)
    child.start()
    sender.close()
    try:
        return receiver.recv()
    finally:
        child.join()


@pytest.fixture(scope="module")
def saved(academy_model, tmp_path_factory):
    academy_model.save(path := tmp_path_factory.mktemp("forking") / "model")
    return path


def test_work_on_tables_is_refused(academy, academy_data, academy_model, saved):
    for call in (
        academy_model.recommend_all,
        lambda: academy_model.with_events(academy.events),
        lambda: academy_model.with_tables(items=academy.items),
        lambda: academy_model.save(saved),
        lambda: nl.load(saved),
        lambda: nl.read(academy.events),
        *(lambda each=each: each(academy_data) for each in (nl.inspect, nl.train, nl.evaluate)),
        lambda: nl.suggest_prerequisites(academy_data),
    ):
        assert in_a_fork(call) == REFUSED


def test_single_answers_are_right_or_refused(academy, saved):
    model, learner, item = nl.load(saved), academy.events["learner"][0], academy.events["item"][0]
    plain = [
        lambda: model.history(learner),
        lambda: model.recommend(learner),
        lambda: model.recommend(history=[item], attributes={"job": "none"}, variety=0.5),
        lambda: model.similar(item),
        lambda: model.unfinished(learner),
        lambda: model.path(learner),
    ]
    searches = [lambda: model.recommend(interests="excel"), lambda: model.recommend(where={"item": item})]
    for call in plain + searches:
        assert in_a_fork(call) in (REFUSED, call())
    for call in plain:  # the parent has now done the work on tables that they need
        assert in_a_fork(call) == call()


POOL = """
import multiprocessing, sys
import polars as pl

def count(path):
    import nextlesson as nl
    try:
        return len(nl.load(path).recommend_all(1))
    except nl.NextlessonError as error:
        return "refused" if "spawn" in str(error) else error

if __name__ == "__main__":
    path, method, is_used = sys.argv[1:]
    if is_used:
        pl.DataFrame({"a": range(10_000)}).sort("a")
    with multiprocessing.get_context(method).Pool(1) as pool:
        print(pool.map_async(count, [path]).get(60)[0])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "is_used", "works"), [("fork", "", True), ("fork", "y", False), ("spawn", "y", True)]
)
def test_a_pool_works_unless_it_inherits_polars_threads(groups, write, tmp_path, method, is_used, works):
    (model := nl.train(groups, "popular")).save(tmp_path / "model")
    line = [sys.executable, write(POOL, "pool.py"), tmp_path / "model", method, is_used]
    printed = subprocess.run(line, capture_output=True, text=True, check=True).stdout.strip()
    assert printed == (str(len(model.recommend_all(1))) if works else REFUSED)
