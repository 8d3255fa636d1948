"""`GET /v1/recommendations`: the request that there are most of."""

import asyncio
from collections import defaultdict
from functools import partial
from typing import NamedTuple

from nextlesson.service.batching import Batcher
from nextlesson.service.serving.model_manager import ModelManager
from nextlesson.store.database import Store
from nextlesson.store.identities import canonical_ids
from nextlesson.store.state import current

MAX_ITEMS_PER_BATCH = 2_560


class ListRequest(NamedTuple):
    secret: str
    learner: str
    k: int = 10
    language: str = "en"


def list_batcher(store: Store, models: ModelManager) -> Batcher[ListRequest, bytes | None]:
    """Gives the reply's body, or None if the key may not read."""

    async def answer(requests: list[ListRequest]) -> list[bytes | None]:
        state = current(store)
        may_read = {
            secret: (key := models.key(secret, state)) is not None and key.allows("read", "plugin")
            for secret in {request.secret for request in requests}
        }
        alike: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
        for place, request in enumerate(requests):
            if may_read[request.secret]:
                alike[request.k, request.language].append(place)
        bodies: list[bytes | None] = [None] * len(requests)
        for (k, language), places in alike.items():
            snapshot, ids = await models.fresh(state), canonical_ids(store, [requests[at].learner for at in places])
            encoded: dict[str, bytes] = {}
            for engine, own in snapshot.by_engine(ids).items():
                work = partial(engine.encoded_answers, batch := engine.queries.learners(own), k, language)
                # Matching interests may first have to index the texts, or load a text model.
                encoded.update(zip(own, await asyncio.to_thread(work) if batch.has_interests else work(), strict=True))
            for place, learner in zip(places, ids, strict=True):
                bodies[place] = encoded[learner]
        return bodies

    return Batcher(answer, lambda request: max(request.k, 10), MAX_ITEMS_PER_BATCH)
