"""The blend of content and SVD that the hybrid paper compares itself with."""

from functools import cached_property
from typing import Annotated

from pydantic import Field

from nextlesson.data.arrays import Arrays, Floats, nested, unnested
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Run, Scorer, Tuned
from nextlesson.models.baselines.svd import Svd, SvdSettings
from nextlesson.models.baselines.tfidf import Tfidf
from nextlesson.models.features.matrices import blend


class TfidfSvdSettings(SvdSettings):
    text_weight: Annotated[float, Tuned((0.1, 0.3, 0.5, 0.7, 0.9))] = Field(default=0.5, ge=0, le=1)


class TfidfSvd(Scorer[TfidfSvdSettings]):
    settings_type = TfidfSvdSettings
    reads_text = True

    @classmethod
    def learn(cls, log: Log, settings: TfidfSvdSettings, run: Run) -> Arrays:
        return nested("tfidf", Tfidf.learn(log, settings, run)) | nested("svd", Svd.learn(log, settings, run))

    def score(self, queries: Queries) -> Floats:
        return blend(self._tfidf.score(queries), self._svd.score(queries), self.settings.text_weight)

    @property
    def item_vectors(self) -> Floats:
        return self._svd.item_vectors

    @cached_property
    def _tfidf(self) -> Tfidf:
        return Tfidf(self.settings, unnested("tfidf", self.arrays), self.schema)

    @cached_property
    def _svd(self) -> Svd:
        return Svd(self.settings, unnested("svd", self.arrays), self.schema)
