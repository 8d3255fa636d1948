"""An assignment that the log shows and no event states."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from nextlesson.plurals import counted

MIN_LEARNERS = 15  # that an assignment is inferred from


@dataclass(frozen=True)
class Assignment:
    """Whoever has an event on the course in this period, and is in this group, was given the course."""

    item: str
    kind: Literal["bulk", "group", "yearly"]
    learners: int  # how many it was inferred from
    start: float | None = None  # none if it holds at all times
    end: float | None = None
    attribute: str | None = None  # none if it holds for everyone
    value: str | None = None

    @property
    def evidence(self) -> str:
        learners, where = counted(self.learners, "learner"), f" with {self.attribute} = {self.value}" * bool(self.value)
        if self.kind == "yearly":
            return f"{learners}{where} took it again year after year"
        if self.start is None or self.end is None:
            return f"nearly everyone{where} took it: {learners}"
        first, last = (f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}" for time in (self.start, self.end))
        if self.kind == "bulk":
            return f"{learners} were enrolled in bulk on {first}"
        return f"nearly everyone{where} took it between {first} and {last}: {learners}"
