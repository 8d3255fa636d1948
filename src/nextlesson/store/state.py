"""The store's one row of counters, and the settings that all its users share."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from nextlesson.errors import InputError
from nextlesson.store import schema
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


class StoreSettings(msgspec.Struct, frozen=True, omit_defaults=True):
    """Settings that earlier input fixed, so that later input gets the same ids and times."""

    level: str | None = None
    timezone: str = "UTC"
    dates: str | None = None
    site_url: str | None = None
    home: str | None = None
    platforms: list[str] = []
    item_ids: dict[str, str | None] = {}
    weights: dict[str, float] = {}
    attributes: list[str] = []  # every name that a learner's attribute has had
    sensitive: list[str] = []  # the sensitive attributes that may be kept
    origins: list[str] = []  # the sites, other than LTI platforms, that may frame the learner's page
    experiment: str = msgspec.field(default="", name="trial")  # the latest experiment's name; seeds its groups
    compared_share: float = 0  # the fraction of learners in the control group, who get "most popular"

    def is_compared(self, learner: str) -> bool:
        draw = hashlib.sha256(f"{self.experiment} {learner}".encode()).digest()
        return int.from_bytes(draw[:4]) < self.compared_share * 2**32

    def reading(self) -> dict[str, Any]:
        """As `sources.options.Options`."""
        named = {name: getattr(self, name) for name in ("level", "timezone", "dates", "site_url", "home", "platforms")}
        return named | {"earlier_ids": {"learners": {}, "items": self.item_ids}, "keeps_event_ids": True}

    def after(self, options: Mapping[str, Any]) -> "StoreSettings":
        """These settings, updated with the `options` of an import's report."""
        if self.level and options["level"] and self.level != options["level"]:
            raise InputError(
                f"This store holds events at {self.level} level, and these are at {options['level']} level."
            )
        return msgspec.structs.replace(
            self,
            level=self.level or options["level"],
            home=options["home"] if self.home is None else self.home,
            platforms=sorted({*self.platforms, *options["platforms"]}),
            item_ids=self.item_ids | options["earlier_ids"]["items"],
        )


_STATE = sa.select(*(schema.state.c[name] for name in State._fields))
_SETTINGS = sa.select(schema.state.c.settings)


def current(store: Store) -> State:
    return State._make(store.quickly(_STATE)[0])


def state_in(connection: sa.Connection) -> State:
    return State._make(fetch(connection, _STATE)[0])


def settings_in(connection: sa.Connection) -> StoreSettings:
    return msgspec.json.decode(connection.execute(_SETTINGS).scalar_one(), type=StoreSettings)


def put_settings(connection: sa.Connection, settings: StoreSettings) -> None:
    if settings != settings_in(connection):
        connection.execute(schema.state.update().values(settings=as_json(settings), rules=schema.state.c.rules + 1))


def change_settings(connection: sa.Connection, **changes: Any) -> None:
    put_settings(connection, msgspec.structs.replace(settings_in(connection), **changes))
