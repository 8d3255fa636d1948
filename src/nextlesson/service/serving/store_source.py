"""The store as the source of learners and of the catalogue. Each answer reads its learners anew, so none is stale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import polars as pl

from nextlesson.data.catalogue import Catalogue
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.pipeline.learners import LearnerRecords
from nextlesson.store import preferences, reading, staff
from nextlesson.store.catalogue import Listing
from nextlesson.store.database import Store
from nextlesson.store.state import StoreSettings


@dataclass(frozen=True)
class StoreSource:
    """A `LearnerSource`. It takes the ids under which learners are stored, which each request looks up once."""

    store: Store
    artifact: ModelArtifact
    settings: StoreSettings

    def load(self, learners: Sequence[str]) -> LearnerRecords:
        index, schema, attributes = self.artifact.index, self.artifact.scorer.schema, [dict[str, str]()] * len(learners)
        histories = reading.histories(
            self.store, learners, index.catalogue.numbers, self.artifact.weights, self.settings.timezone
        )
        if schema.attributes or index.rules.has_audiences:
            attributes = list(map(schema.readable, reading.attributes_of(self.store, learners)))
        stated = preferences.of(self.store, learners, self.settings.item_ids)
        if self.settings.platforms and (taught := staff.courses_by_person(self.store, learners)):
            # Their events there do not count, yet no one is to be offered the course that they teach.
            stated = [
                msgspec.structs.replace(own, dismissed=[*own.dismissed, *taught.get(learner, ())])
                for learner, own in zip(learners, stated, strict=True)
            ]
        return LearnerRecords(histories, attributes, stated)


def with_listing(artifact: ModelArtifact, listing: Listing) -> ModelArtifact:
    """With the store's catalogue and rules. The items that the model was trained with keep their numbers.

    One that the store no longer has, after an undo or an id map, is hidden.
    """
    index = artifact.index
    known = index.catalogue.table[: len(index.popularity)].select("item", title=pl.lit(None, pl.String))
    catalogue = Catalogue(known).updated(listing.items)
    catalogue = catalogue.with_hidden(catalogue.ids.filter(~catalogue.ids.is_in(listing.items["item"].implode())))
    is_taken, is_tracked = (catalogue.ids.is_in(each).to_numpy() for each in (listing.taken, listing.tracked))
    statistics = replace(index.statistics, is_taken=is_taken, is_tracked=is_tracked)
    return replace(artifact, index=index.updated(catalogue, listing.prerequisites, statistics))
