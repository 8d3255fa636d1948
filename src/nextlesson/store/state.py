"""The store's one row of counters, and the settings that all its users share."""

import hashlib
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from nextlesson.store import import_records, schema
from nextlesson.store.database import Store, as_json, fetch


class State(NamedTuple):
    last_seq: int
    rules: int
    labels: int
    access: int
    erasures: int
    model: int | None
    is_training_wanted: bool
    importing_until: float
    importing: str

    @property
    def is_importing(self) -> bool:
        """Or restoring. An import that was killed counts until it has been discarded."""
        return bool(self.importing) or self.importing_until > time.time()


class StoreSettings(msgspec.Struct, frozen=True, omit_defaults=True):
    """Settings that earlier input fixed, so that later input gets the same ids and times."""

    level: str | None = None
    timezone: str = "UTC"
    dates: str | None = None
    site_url: str | None = None
    home: str | None = None
    platforms: list[str] = []
    item_ids: dict[str, str | None] = {}
    mappings: dict[str, dict[str, Any]] = {}  # how ordinary tables are read, by the key of their headers
    weights: dict[str, float] = {}
    attributes: list[str] = []  # every name that a learner's attribute has had
    use_attributes: list[str] = msgspec.field(default=[], name="sensitive")  # beyond those that are used by default
    attribute_choices: dict[str, bool] = {}  # turned on or off in the console
    origins: list[str] = []  # the sites, other than LTI platforms, that may frame the learner's page
    experiment: str = msgspec.field(default="", name="trial")  # the latest experiment's name; seeds its groups
    compared_share: float = 0  # the fraction of learners in the control group, who get "most popular"

    @property
    def attributes_on(self) -> set[str]:
        return {*self.use_attributes, *(name for name, is_on in self.attribute_choices.items() if is_on)}

    @property
    def attributes_off(self) -> set[str]:
        return {name for name, is_on in self.attribute_choices.items() if not is_on}

    def is_compared(self, learner: str) -> bool:
        draw = hashlib.sha256(f"{self.experiment} {learner}".encode()).digest()
        return int.from_bytes(draw[:4]) < self.compared_share * 2**32

    def reading(self) -> dict[str, Any]:
        """As `sources.options.Options`."""
        named = {name: getattr(self, name) for name in ("level", "timezone", "dates", "site_url", "home", "platforms")}
        return named | {"earlier_ids": {"learners": {}, "items": self.item_ids}, "keeps_event_ids": True}

    def after(self, changes: Mapping[str, Any]) -> "StoreSettings":
        """Lists and mappings are added to, and any other value is replaced."""
        fields = msgspec.structs.asdict(self)
        for name, value in changes.items():
            if isinstance(value, list):
                value = sorted({*fields[name], *value})
            fields[name] = fields[name] | value if isinstance(value, dict) else value
        return StoreSettings(**fields)

    def brought_by(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The changes, for `after`, that the options of a reader's report bring."""
        changes = {
            "level": options["level"],
            "home": options["home"],
            "platforms": list(options["platforms"]),
            "item_ids": dict(options["earlier_ids"]["items"].items() - self.item_ids.items()),
        }
        return {name: value for name, value in changes.items() if value is not None}


_STATE = sa.select(*(schema.state.c[name] for name in State._fields))
# An import's events count only once all of them are stored.
IS_COMMITTED = schema.events.c.source != sa.select(schema.state.c.importing).scalar_subquery()
_SETTINGS = sa.select(schema.state.c.settings)


def current(store: Store) -> State:
    return State._make(store.fetch_directly(_STATE)[0])


def state_in(connection: sa.Connection) -> State:
    return State._make(fetch(connection, _STATE)[0])


def settings_in(connection: sa.Connection) -> StoreSettings:
    return msgspec.json.decode(connection.execute(_SETTINGS).scalar_one(), type=StoreSettings)


def own_settings_in(connection: sa.Connection) -> StoreSettings:
    """Those that no import has set."""
    return msgspec.json.decode(
        connection.execute(sa.select(schema.state.c.own_settings)).scalar_one(), type=StoreSettings
    )


def put_own_settings(connection: sa.Connection, settings: StoreSettings) -> None:
    connection.execute(schema.state.update().values(own_settings=as_json(settings)))
    refresh_settings(connection)


def change_settings(connection: sa.Connection, **changes: Any) -> None:
    own = own_settings_in(connection)
    if (changed := msgspec.structs.replace(own, **changes)) != own:
        put_own_settings(connection, changed)


def refresh_settings(connection: sa.Connection) -> None:
    """Work the settings out again, from the own ones and those of each import that counts."""
    settings = own_settings_in(connection)
    for record in reversed(import_records.listed(connection, import_records.COUNTS)):
        # A later map overrules an earlier one that sent the new id elsewhere.
        targets = set(record.details.settings.get("item_ids", {}).values())
        kept = {old: new for old, new in settings.item_ids.items() if old not in targets}
        settings = msgspec.structs.replace(settings, item_ids=kept).after(record.details.settings)
    settings = msgspec.structs.replace(
        settings, item_ids={old: _final(old, settings.item_ids) for old in settings.item_ids}
    )
    if settings != settings_in(connection):
        connection.execute(schema.state.update().values(settings=as_json(settings), rules=schema.state.c.rules + 1))


def _final(item: str, item_ids: Mapping[str, str | None]) -> str | None:
    """An id may have been merged into one that was merged later."""
    seen = {item}
    while (later := item_ids.get(item, item)) and later not in seen:
        seen.add(item := later)
    return later and item
