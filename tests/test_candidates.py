import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from logs import events_of

import nextlesson as nl
from nextlesson.models.top_k import NONE, best_eligible

TOOK_THE_FIRST_ITEM = nl.read(events_of({"ana": "a"})).encoded().learners


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    count=st.integers(1, 2000), width=st.integers(1, 300), levels=st.sampled_from([2, 30, 10**6]), gaps=st.floats(0, 1)
)
def test_selection_equals_a_full_sort(count, width, levels, gaps):
    random = np.random.default_rng(count)
    scores = random.integers(-levels, levels, count).astype(np.float32)
    scores[random.random(count) < gaps] = np.nan
    scores[random.random(count) < 0.1] = -np.inf
    popularity = random.integers(5, size=count).astype(np.float32)

    eligible = [item for item in range(1, count) if scores[item] != -np.inf]
    eligible.sort(key=lambda item: (1, -popularity[item]) if np.isnan(scores[item]) else (0, -scores[item]))
    found, _, is_fallback = best_eligible(scores[None].copy(), popularity, TOOK_THE_FIRST_ITEM, width)
    assert found[0].tolist() == (eligible + [NONE] * width)[:width]
    assert is_fallback.sum() == np.isnan(scores[eligible[:width]]).sum()
