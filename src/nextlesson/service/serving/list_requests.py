"""`GET /v1/recommendations`: the request that there are most of."""

from collections import defaultdict
from typing import NamedTuple

import msgspec

from nextlesson.service.batching import Batcher
from nextlesson.service.serving.model_manager import ModelManager
from nextlesson.store.database import Store
from nextlesson.store.identities import own_ids
from nextlesson.store.state import current

MAX_ITEMS_PER_BATCH = 2_560


class ListRequest(NamedTuple):
    secret: str
    learner: str
    k: int = 10
    language: str = "en"


def answering(store: Store, models: ModelManager) -> Batcher[ListRequest, bytes | None]:
    """Gives the reply's body, or None if the key may not read."""
    encode = msgspec.json.Encoder().encode

    async def answer(asks: list[ListRequest]) -> list[bytes | None]:
        state = current(store)
        may_read = {
            secret: (key := models.key(secret, state)) is not None and key.allows("read")
            for secret in {ask.secret for ask in asks}
        }
        alike: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
        for place, ask in enumerate(asks):
            if may_read[ask.secret]:
                alike[ask.k, ask.language].append(place)
        bodies: list[bytes | None] = [None] * len(asks)
        for (k, language), places in alike.items():
            snapshot, ids = await models.fresh(state), own_ids(store, [asks[at].learner for at in places])
            for place, found in zip(places, snapshot.answers(ids, k, language), strict=True):
                bodies[place] = encode(found)
        return bodies

    return Batcher(answer, lambda ask: max(ask.k, 10), MAX_ITEMS_PER_BATCH)
