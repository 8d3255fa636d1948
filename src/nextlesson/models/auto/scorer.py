"""`auto` as a scorer."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np

from nextlesson.data.arrays import NONE, Arrays, Bools, Floats, Ints, nested, unnested
from nextlesson.data.log import Log, Queries, RecentSteps
from nextlesson.data.quality import Quality
from nextlesson.models.auto import fitting, ranker
from nextlesson.models.auto.candidates import BLEND, SHORTLIST, CandidateGenerator, Retrievers
from nextlesson.models.base import AnyScorer, Attribution, Candidates, Cause, Run, Scorer
from nextlesson.models.baselines.popular import Popular
from nextlesson.models.features.recency import recency_bags
from nextlesson.models.neural.backend import Weights
from nextlesson.models.neural.next_item import softmax
from nextlesson.models.neural.wide_network import WideSettings
from nextlesson.models.signals.base import Signal
from nextlesson.models.signals.content import Content
from nextlesson.models.signals.series import Series
from nextlesson.models.signals.transitions import Transitions
from nextlesson.models.signals.trending import Trending
from nextlesson.models.top_k import put

LARGE_CATALOGUE = 10_000
POPULARITY_IN_BLEND = 0.5  # about what the trends and the network give an item for its share of all events
_TINY = np.float32(1e-30)


class AutoSettings(WideSettings):
    without: tuple[Literal["transitions", "trending", "starters", "content", "series", "ranker"], ...] = ()
    narrowed: bool | None = None  # the network scores only what the signals propose; by default, in a large catalogue


class Auto(Scorer[AutoSettings]):
    settings_type = AutoSettings

    @classmethod
    def learn(cls, log: Log, settings: AutoSettings, run: Run) -> Arrays:
        is_large = log.item_count > LARGE_CATALOGUE and "transitions" not in settings.without
        is_narrowed = is_large if settings.narrowed is None else settings.narrowed
        scorer_of = partial(cls, settings, schema=log.schema, device=run.device)
        return fitting.learn(log, run, settings, settings.without, is_narrowed, scorer_of)

    def score(self, queries: Queries) -> Floats:
        return self.retrieve(queries).scores

    def retrieve(self, queries: Queries) -> Candidates:
        if self.quality.serves_popular:
            return Popular(self.settings, self.arrays, self.schema).retrieve(queries)
        generator = CandidateGenerator(self._retrievers, queries)
        return Candidates(generator.blend, None, self._retrievers.width, partial(self._rerank, generator))

    @cached_property
    def quality(self) -> Quality:
        """Lists that lost to "most popular" in validation are not served. A checkpoint has no result yet."""
        ndcg, popular_ndcg, queries, margin = self.arrays.get("quality", np.zeros(4)).tolist()
        quality = Quality(ndcg, popular_ndcg, int(queries), margin)
        return replace(quality, serves_popular=quality.is_measured and ndcg < popular_ndcg)

    def following(self, recent: RecentSteps) -> Self:
        counts = np.bincount(recent.steps.items, minlength=len(self.arrays["popularity"])).astype(np.float32)
        followed = self._with_signals(lambda signal: signal.following(recent))
        return followed.with_arrays({"popularity": self.arrays["popularity"] + counts})

    def coarsened(self) -> Self:
        return self._with_signals(lambda signal: signal.coarsened())

    def uses_history(self, queries: Queries) -> Bools:
        return super().uses_history(queries) & (not self.quality.serves_popular)

    @property
    def uses_attributes(self) -> bool:
        return not self.quality.serves_popular

    def attribution(self, queries: Queries, items: Ints) -> Attribution:
        """What other learners did explains most. Where too few of them did, the catalogue's order or text may."""
        transitions, trending, series, content = map(
            self._retrievers.signals.get, ("transitions", "trending", "series", "content")
        )
        if not isinstance(transitions, Transitions):
            return super().attribution(queries, items)
        poolings = recency_bags(queries.histories, transitions.item_count)
        rising = trending.rises[items] if isinstance(trending, Trending) else np.zeros(items.shape, np.float32)
        found = transitions.attribution_over(poolings, items, self._popularity_in_blend[items], rising)
        if isinstance(series, Series) and not found.causes.all():
            found.fill((before := series.predecessors(poolings, items)) != NONE, Cause.SERIES, before)
            found.is_decisive[found.causes == Cause.SERIES] = True
        if isinstance(content, Content) and not found.causes.all():
            found.fill((alike := content.most_similar(poolings, items)) != NONE, Cause.SIMILAR, alike)
        return found

    def group_attribution(self, queries: Queries, items: Ints) -> Ints | None:
        starters = self._retrievers.signals.get("starters")
        return None if starters is None else starters.group_attribution(queries, items)

    @property
    def item_vectors(self) -> Floats:
        return self._retrievers.network.item_vectors

    def similarity(self, item: int) -> Floats:
        """The mean of three cosines: of the embeddings, of who took the items, and of their text."""
        parts: list[AnyScorer] = [self._retrievers.network, *self._retrievers.signals.values()]
        cosines = np.array([found for part in parts if (found := part.similarity(item)) is not None])
        return np.where(np.isnan(cosines).all(axis=0), np.nan, np.nansum(cosines, axis=0) / len(cosines))

    def _with_signals(self, change: Callable[[Signal], Signal]) -> Self:
        changed = (nested(name, change(signal).arrays) for name, signal in self._retrievers.signals.items())
        return self.with_arrays({name: array for arrays in changed for name, array in arrays.items()})

    def _rerank(self, generator: CandidateGenerator, candidates: Ints) -> Floats:
        """Probabilities that add up to one over the shortlist. Other items keep the blend's order, below those."""
        scored = generator.score_candidates(candidates)
        shortlist = scored.shortlist()
        logits = np.log(blend := shortlist.blend + _TINY)
        if trust := self.arrays["trust"].item():
            features, context = generator.features(shortlist)
            corrected = features[:, :, BLEND] + trust * ranker.corrections(self._ranker, features, context)
            logits = np.where(generator.is_newcomer[:, None], logits, corrected)
        probabilities = softmax(np.where(shortlist.items == NONE, np.float32(-1e30), logits))
        scale = np.maximum(probabilities.min(axis=1, keepdims=True) / blend[:, -1:], _TINY)
        generator.blend *= scale
        put(generator.blend, scored.items, np.hstack([probabilities, scored.blend[:, SHORTLIST:] * scale]))
        return generator.blend

    @cached_property
    def _retrievers(self) -> Retrievers:
        return Retrievers.of(self.arrays, self.settings, self.schema, self.device)

    @cached_property
    def _popularity_in_blend(self) -> Floats:
        shares: Floats = POPULARITY_IN_BLEND * self.arrays["popularity"] / self.arrays["popularity"].sum()
        return shares

    @cached_property
    def _ranker(self) -> Weights:
        return ranker.averaged(unnested("ranker", self.arrays))
