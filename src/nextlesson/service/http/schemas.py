"""The JSON that the API takes and gives."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    WithJsonSchema,
    model_validator,
)

from nextlesson.data.event_types import EVENT_TYPES, event_type
from nextlesson.pipeline.results import Recommendation
from nextlesson.pipeline.wording import wording
from nextlesson.service import limits
from nextlesson.store.identities import MAX_ID_BYTES, checked_id
from nextlesson.store.keys import SCOPES, Scope

T = TypeVar("T")
EARLIEST_YEAR, LATEST_YEAR = 1970, 2190


def _whole_number_as_text(given: object) -> object:
    return str(given) if type(given) is int else given


def _known_type(spelling: str) -> str:
    if (name := spelling if spelling in EVENT_TYPES else event_type(spelling)) is None:
        raise ValueError(f"choose from {', '.join(EVENT_TYPES)}")
    return name


def _plausible(moment: datetime) -> datetime:
    if 19_000_101 <= moment.replace(tzinfo=UTC).timestamp() <= 21_000_101:
        raise ValueError("that looks like a date without its hyphens; write it as 2026-03-31")
    if not EARLIEST_YEAR <= moment.year <= LATEST_YEAR:
        raise ValueError(f"give a time from {EARLIEST_YEAR} to {LATEST_YEAR}")
    return moment


def _known_language(language: str) -> str:
    wording(language)
    return language


Id = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ID_BYTES),
    BeforeValidator(_whole_number_as_text),
    AfterValidator(lambda text: checked_id(text, "id")),
]
Batch = Annotated[list[T], Field(max_length=limits.MAX_PER_BATCH, fail_fast=True)]
Ids = Batch[Id]
Moment = Annotated[
    datetime,
    AfterValidator(_plausible),
    WithJsonSchema({"type": ["string", "number"], "description": "ISO 8601, or Unix seconds or milliseconds"}),
]
Length = Annotated[int, Field(ge=1, le=limits.MAX_K)]
Language = Annotated[str, Field(max_length=20, examples=["en"]), AfterValidator(_known_language)]
Shown = Annotated[bool, Field(description="The learner is about to see this list: count it on the Impact page.")]
Interests = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]
Text = Annotated[str, Field(max_length=limits.MAX_CELL_CHARACTERS)]
Cell = Text | bool | int | float | Annotated[list[Text | int | float], Field(max_length=limits.MAX_FIELDS)] | None
Cells = Annotated[dict[Text, Cell], Field(max_length=limits.MAX_FIELDS)]


def _strict(example: dict[str, Any], extra: Literal["allow", "forbid"] = "forbid") -> ConfigDict:
    return ConfigDict(extra=extra, allow_inf_nan=False, json_schema_extra={"examples": [example]})


class Event(BaseModel):
    model_config = _strict({"learner": "ana", "item": "sql-1", "time": "2026-03-31T09:30:00Z", "type": "complete"})

    learner: Id
    item: Id
    time: Moment | None = None
    type: Annotated[str, Field(max_length=40, examples=list(EVENT_TYPES)), AfterValidator(_known_type)] | None = None
    rating: Annotated[float, Field(ge=-1e9, le=1e9)] | None = None
    id: Id | None = None


class Item(BaseModel):
    """Any other field is a tag. A field that is left out keeps its value, and null empties it."""

    model_config = _strict({"item": "sql-1", "title": "SQL basics", "url": "https://learn.example.org/sql-1"}, "allow")
    __pydantic_extra__: dict[str, Cell]

    item: Id
    title: Text | None = None
    description: Text | None = None
    url: Annotated[Text, Field(pattern=r"^[hH][tT][tT][pP][sS]?://")] | None = None
    hidden: bool | None = None
    opens: Annotated[str, Field(max_length=60)] | float | None = None
    closes: Annotated[str, Field(max_length=60)] | float | None = None
    audience: Annotated[Text, Field(examples=["company=acme|company=globex"])] | None = None
    run_of: Id | None = None
    assigned: bool | None = None


class Learner(BaseModel):
    """Any other field is an attribute. One that is left out keeps its value, and null empties it."""

    model_config = _strict({"learner": "ana", "job": "analyst"}, "allow")
    __pydantic_extra__: dict[str, Cell]

    learner: Id


class Prerequisite(BaseModel):
    model_config = _strict({"item": "sql-2", "requires": "sql-1"})

    item: Id
    requires: Id
    any_of: Id | None = None


class RecommendationRequest(BaseModel):
    model_config = _strict({"history": ["sql-1"], "attributes": {"job": "analyst"}, "k": 5})

    learner: Id | None = None
    history: Ids = []
    attributes: Cells | None = None
    interests: Interests | None = None
    k: Length = 10
    only: Ids | None = None
    exclude: Ids = []
    where: Cells | None = None
    variety: Annotated[float, Field(ge=0, le=1)] = 0
    language: Language = "en"
    shown: Shown = False

    @model_validator(mode="after")
    def _shown_to_someone(self) -> Self:
        if self.shown and not self.learner:
            raise ValueError("`shown` needs a `learner`")
        return self


class Opened(BaseModel):
    model_config = _strict({"learner": "ana", "item": "sql-2"})

    learner: Id
    item: Id


class PreferenceChanges(BaseModel):
    """A field that is left out keeps its value, and null empties it."""

    model_config = _strict({"interests": "sql, charts", "dismissed": []})

    interests: Interests | None = None
    goal: Id | Literal[""] | None = None
    dismissed: Ids | None = None


class Preferences(BaseModel):
    interests: str
    goal: str = Field(description="An item's id, or empty.")
    dismissed: list[str] = Field(description="Items that stay off the learner's lists.")


class EmbedRequest(BaseModel):
    model_config = _strict({"learner": "ana", "language": "fr"})

    learner: Id
    language: Annotated[str, Field(max_length=20)] | None = None
    seconds: Annotated[int, Field(ge=1, le=3_600, description="How long the token can open the page.")] = 300


class NewKey(BaseModel):
    model_config = _strict({"name": "Moodle", "scopes": ["write"]})

    name: Annotated[Id, Field(max_length=100)]
    scopes: Annotated[list[Scope], Field(min_length=1, max_length=len(SCOPES))]


class Recommendations(BaseModel):
    items: list[Recommendation]
    model: str = Field(examples=["auto-3", "popular"])


class Invitee(BaseModel):
    learner: str
    rank: int
    score: float
    reason: str


class Invitees(BaseModel):
    learners: list[Invitee]
    model: str


class Receipt(BaseModel):
    stored: int
    skipped: dict[str, int] = Field(examples=[{"duplicate": 2}])


class Changed(BaseModel):
    received: int
    left_out: dict[str, str] = Field(default={}, examples=[{"email": "identifies a person"}])


class Problem(BaseModel):
    detail: str = Field(examples=["body[3].item: Field required"])
