"""implicit's ALS, called directly, ranking in the peers' environment. Usage: als.py TRAIN.csv MAX_LEARNERS"""

import statistics
import sys
import time

import numpy as np
import pandas as pd
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

events = pd.read_csv(sys.argv[1], dtype=str).drop_duplicates(["learner", "item"])
taken = csr_matrix((np.ones(len(events), "f"), (pd.factorize(events.learner)[0], pd.factorize(events.item)[0])))
with threadpool_limits(1, "blas"):  # as implicit asks, for fitting
    model = AlternatingLeastSquares(factors=64, regularization=30, alpha=5, iterations=3, random_state=0)
    model.fit(taken, show_progress=False)
asked = taken[: int(sys.argv[2])]


def seconds(blas_threads):
    with threadpool_limits(blas_threads, "blas"):
        started = time.perf_counter()
        model.recommend(np.arange(asked.shape[0]), asked, N=10)
        return time.perf_counter() - started


print(min(statistics.median(seconds(threads) for _ in range(3)) for threads in (1, None)))
