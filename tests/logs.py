"""Small generated logs with known patterns."""

import numpy as np
import polars as pl

import nextlesson as nl

ART = [f"art-{number}" for number in range(40)]
LAW = [f"law-{number}" for number in range(40)]


def events_of(histories):
    """From {learner: "a b c"} or {learner: [...]}."""
    rows = [
        (learner, item)
        for learner, items in histories.items()
        for item in (items.split() if isinstance(items, str) else items)
    ]
    return pl.DataFrame(rows, schema=["learner", "item"], orient="row")


def items(found):
    return [each.item for each in found]


def accuracy(data, **settings):
    """Of `auto` on each learner's last item, over three seeds. The questions are the same whatever the settings."""
    found = [nl.evaluate(data, protocol="last", seed=seed, settings={"auto": settings}) for seed in range(3)]
    return np.mean([each.primary.metrics["ndcg"].value for each in found])


def two_groups(learners=300):
    """Even learners take art, odd ones law, and one crawler takes everything. `new` has no events."""
    random = np.random.default_rng(0)
    chances = 1 / np.arange(4, 44)
    histories = {
        f"u{number}": random.choice((ART, LAW)[number % 2], random.integers(3, 13), False, chances / chances.sum())
        for number in range(learners)
    }
    events = events_of({who: taken.tolist() for who, taken in histories.items()} | {"crawler": ART + LAW})
    times = 1_700_000_000 + random.integers(0, 10**7, len(events))
    events = events.with_columns(time=times, rating=random.integers(1, 6, len(events)))
    titles = [f"{'Painting colour' if item in ART else 'Contract court'} {item[0]}{item[4:]}" for item in ART + LAW]
    catalogue = pl.DataFrame({"item": [*ART, *LAW, "new"], "title": [*titles, "Brand new"]})
    people = pl.DataFrame({"learner": list(histories), "country": ["fr", "fr", "es", "es"] * (learners // 4)})
    return nl.read(events, items=catalogue, learners=people, use_attributes=["country"])


def chains(learners=400, length=30):
    """Each learner walks forwards or backwards along one row of items: only order tells what comes next."""
    random = np.random.default_rng(0)
    walks = {
        f"u{number}": (random.integers(length) + np.arange(random.integers(3, 6)) * (-1) ** number) % length
        for number in range(learners)
    }
    names = random.permutation(length)
    return nl.read(events_of({who: [f"c{names[at]}" for at in walk] for who, walk in walks.items()})), [
        f"c{name}" for name in names
    ]
