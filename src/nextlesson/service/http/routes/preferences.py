"""A learner's interests, goal and dismissed items, for a client with a page of its own."""

from fastapi import HTTPException
from msgspec.structs import asdict, replace

from nextlesson.service.http.auth import CurrentWorker, guarded
from nextlesson.service.http.routes.lists import Learner
from nextlesson.service.http.schemas import PreferenceChanges, Preferences
from nextlesson.store import preferences
from nextlesson.store.identities import canonical_id

read_router, write_router = guarded("read", "plugin", tag="preferences"), guarded("write", "plugin", tag="preferences")


@read_router.get("/v1/preferences")
def get_preferences(worker: CurrentWorker, learner: Learner) -> Preferences:
    """The same ones as on the learner's page. An unknown learner's are empty."""
    learner = canonical_id(worker.store, learner)
    with worker.store.reading() as connection:
        return Preferences(**asdict(preferences.stored_in(connection, learner)))


@write_router.put("/v1/preferences")
def put_preferences(worker: CurrentWorker, learner: Learner, sent: PreferenceChanges) -> Preferences:
    """They shape all of the learner's lists from the next request on. Gives them as they now are."""
    snapshot, learner = worker.models.now(), canonical_id(worker.store, learner)

    def item_id(field: str, given: str, stored: list[str]) -> str:
        """What is stored may be sent back, even if the item has gone since."""
        item = snapshot.item_id(given)
        if item not in stored and snapshot.engine.index.number_of(item) is None:
            raise HTTPException(422, f"body.{field}: there is no item {item!r}. Give an item's id, not its title.")
        return item

    with worker.store.writing() as connection:
        own = preferences.stored_in(connection, learner)
        values = {
            "interests": sent.interests or "",
            "goal": item_id("goal", sent.goal, [own.goal]) if sent.goal else "",
            "dismissed": list(
                dict.fromkeys(item_id("dismissed", each, own.dismissed) for each in sent.dismissed or ())
            ),
        }
        own = replace(own, **{name: values[name] for name in sent.model_fields_set})
        preferences.put(connection, learner, own)
    return Preferences(**asdict(own))
