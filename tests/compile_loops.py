"""Fills the cache of compiled loops before the tests start."""

import nextlesson as nl
from nextlesson.demo.academy import generate_academy

if __name__ == "__main__":
    academy = generate_academy(learners=200)
    data = nl.read(academy.events, items=academy.items, learners=academy.learners, prerequisites=academy.prerequisites)
    model = nl.train(data)
    model.recommend_all()
    model.recommend()
