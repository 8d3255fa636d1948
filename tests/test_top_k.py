import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nextlesson.data.arrays import NONE
from nextlesson.models.top_k import top_k


@settings(max_examples=200, derandomize=True, deadline=None)
@given(count=st.integers(1, 2000), k=st.integers(1, 300), levels=st.sampled_from([2, 30, 10**6]), share=st.floats(0, 1))
def test_selection_equals_a_full_sort(count, k, levels, share):
    random = np.random.default_rng(count)
    scores = random.integers(-levels, levels, count).astype(np.float32)
    scores[random.random(count) < 0.1] = -np.inf
    is_eligible = random.random(count) < share

    wanted = sorted(np.flatnonzero(is_eligible & (scores > -np.inf)), key=lambda item: -scores[item])
    assert top_k(scores[None], k, is_eligible[None])[0].tolist() == (wanted + [NONE] * k)[: min(k, count)]
