"""What is asked for, for all the learners of a batch alike."""

from dataclasses import dataclass
from numbers import Integral

from nextlesson.data.arrays import Bools
from nextlesson.errors import InputError


@dataclass(frozen=True)
class Request:
    k: int
    unavailable: Bools  # by item: hidden, or not open at the time that is asked about
    excluded: Bools | None = None  # by item: what the request's own filters leave out
    interests: str | None = None  # in place of those that the learners have saved
    variety: float = 0

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral) or self.k < 1:
            raise InputError(f"k is {self.k!r}. Ask for a whole number of items, 1 or more.")
        if not isinstance(self.interests, str | None):
            raise InputError('interests takes one text, such as "excel, pivot tables".')
        if not isinstance(self.variety, int | float) or not 0 <= self.variety <= 1:
            raise InputError(f"variety is {self.variety!r}. Give a number from 0 to 1.")
