"""What the lists lead to, and whether they do better than "most popular"."""

import math
import secrets
from dataclasses import dataclass
from typing import Annotated

from fastapi import Form, Response

from nextlesson.service.console.session import SignedIn, back_to, section
from nextlesson.store import impact, versions
from nextlesson.store.state import change_settings, settings_in

router = section(prefix="/impact")
MIN_PER_GROUP, MIN_STARTS = 50, 20
_Z = 1.96


@dataclass(frozen=True)
class Difference:
    """Between two shares, with Newcombe's 95% interval, which holds up for small shares too."""

    middle: float
    low: float
    high: float

    @classmethod
    def between(cls, first: tuple[int, int], second: tuple[int, int]) -> "Difference | None":
        """Each is a group's size and its successes. None if it is too early to tell."""
        if min(first[0], second[0]) < MIN_PER_GROUP or first[1] + second[1] < MIN_STARTS:
            return None
        (share, below, above), (other, other_below, other_above) = _wilson(*first), _wilson(*second)
        middle = share - other
        return cls(middle, middle - math.hypot(below, other_above), middle + math.hypot(above, other_below))


@router.get("")
def impact_page(console: SignedIn) -> Response:
    with console.worker.store.reading() as connection:
        shared, models = settings_in(connection), impact.by_model(connection)
        groups = impact.by_group(connection, shared.experiment, versions.name_of(None)) if shared.experiment else None
    return console.page(
        "impact",
        models=sorted(models, key=lambda each: (len(each["model"]) * each["model"].startswith("auto"), each["model"]))[
            ::-1
        ][:25],
        share=shared.compared_share,
        groups=groups,
        difference=groups and Difference.between(groups[False], groups[True]),
        fewest=(MIN_PER_GROUP, MIN_STARTS),
    )


@router.post("")
def compare(console: SignedIn, percent: Annotated[int, Form(ge=0, le=50)]) -> Response:
    """Each start draws a new group and counts afresh. The figures of the last one stay until then."""
    with console.worker.store.writing() as connection:
        experiment = secrets.token_hex(8) if percent else settings_in(connection).experiment
        change_settings(connection, experiment=experiment, compared_share=percent / 100)
    return back_to("/impact")


def _wilson(size: int, successes: int) -> tuple[float, float, float]:
    """The share, and how far its interval reaches below and above it."""
    share, pull = successes / size, _Z**2 / size
    centre, reach = (
        (share + pull / 2) / (1 + pull),
        _Z * math.sqrt((share * (1 - share) + pull / 4) / size) / (1 + pull),
    )
    return share, share - (centre - reach), centre + reach - share
