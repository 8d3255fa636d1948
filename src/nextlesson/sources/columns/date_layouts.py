"""Where the day, the month and the rest stand in a written date.

dateparser takes half a millisecond for a date, so it is asked once for each pattern, not for each cell. A pattern is a
cell with its digits set to 0, such as "00 mars 0000, 00:00". Each number is given a different value, and the place
where that value ends up in dateparser's answer says what the number means.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

# Month names can mean different months in different languages, so the earlier language wins.
LANGUAGES = (
    "en", "fr", "de", "es", "pt", "it", "ca", "nl", "sv", "da", "nb", "fi", "pl", "cs", "hu", "ro", "el", "tr",
    "ru", "uk", "ja", "zh", "ko",
)  # fmt: skip
FIELDS = ("year", "month", "day", "hour", "minute", "second", "fraction", "offset_hours", "offset_minutes")
_MAX_CHARACTERS = 100
# These two may have any value, so they are taken out before dateparser is asked.
_FRACTION = re.compile(r"(?<=00[:.]00[:.]00)(?P<fraction>[.,]0+)")
_OFFSET = re.compile(
    r"(?i)(?:(?<=:00)|(?<=:00 [ap]m)|(?= *\+)) *(?:gmt|utc)?"
    r"(?P<sign>[+-])(?P<offset_hours>00?):?(?P<offset_minutes>00)?(?!0)[^0]*"
)
_AM_OR_PM = re.compile(r"(?i)(?<=:\d\d) ?([ap])(?:\.? ?m)?\b\.?")
Span = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    spans: Mapping[str, Span]  # of the fields that are written in digits
    named_month: int | None
    is_ambiguous: bool  # the day and the month may be the other way round
    is_pm: bool | None  # None on a 24-hour clock
    offset_sign: int
    zone: str | None  # an abbreviation, such as CET
    zone_offset: float | None  # its usual meaning, in seconds


@lru_cache(maxsize=10_000)
def layout_of(pattern: str) -> Layout | None:
    """None if the pattern is not a whole date. Where the order is ambiguous, the day is put first."""
    if len(pattern) > _MAX_CHARACTERS:
        return None
    spans: dict[str, Span] = {}
    offset_sign = 1
    for part in (_FRACTION, _OFFSET):
        if found := part.search(pattern):
            spans |= {name: found.span(name) for name, text in found.groupdict().items() if text and name in FIELDS}
            offset_sign = -1 if "-" in found[0][: found[0].index("0")] else 1
            pattern = pattern[: found.start()] + " " * len(found[0]) + pattern[found.end() :]
    # From 4 to 9: each is valid in any field, and is told from a field that is absent, which reads 0 or 1.
    numbers = dict(enumerate((number.span() for number in re.finditer("0+", pattern)), 4))
    if not 2 <= len(numbers) <= 6 or any(end - start not in (1, 2, 4) for start, end in numbers.values()):
        return None
    values = {span: f"{2000 + value}" if span[1] - span[0] == 4 else f"{value:02}" for value, span in numbers.items()}

    def read(order: str, changes: Mapping[Span, str]) -> datetime | None:
        text = re.sub("0+", lambda number: (values | dict(changes))[number.span()], pattern)
        return _parse(_AM_OR_PM.sub(r" \1m", text), order)

    moment = read("DMY", {})
    if moment is None or (fields := _fields_of(moment, numbers)) is None:
        return None
    is_pm = moment.hour >= 12
    at_twelve = read("DMY", {fields["hour"]: "12"}) if "hour" in fields and not is_pm else None
    is_am = at_twelve is not None and at_twelve.hour == 0  # only a 12-hour clock reads 12 as midnight
    offset = moment.utcoffset()
    return Layout(
        spans=spans | fields,
        named_month=None if "month" in fields else moment.month,
        is_ambiguous="month" in fields and read("MDY", {}) not in (moment, None),
        is_pm=is_pm if is_pm or is_am else None,
        offset_sign=offset_sign,
        zone=moment.tzname(),
        zone_offset=None if offset is None else offset.total_seconds(),
    )


def _fields_of(moment: datetime, numbers: Mapping[int, Span]) -> dict[str, Span] | None:
    """The field that each number went to, if they all went to one."""
    unused, fields = dict(numbers), {}
    found = {"year": moment.year - 2000, "day": moment.day, "hour": moment.hour % 12, "minute": moment.minute}
    # The month comes last, because a named one can equal another field by chance.
    for name, value in (found | {"second": moment.second, "month": moment.month}).items():
        if value in unused:
            fields[name] = unused.pop(value)
    start, end = fields.get("year", (0, 0))
    return fields if not unused and "day" in fields and end - start > 1 else None


@lru_cache(maxsize=10_000)
def _parse(text: str, order: str) -> datetime | None:
    import dateparser  # slow to load, and ISO dates do without it

    moment: datetime | None = dateparser.parse(
        text,
        languages=list(LANGUAGES),
        settings={
            "DATE_ORDER": order,
            "STRICT_PARSING": True,
            "PARSERS": ["absolute-time"],
            "USE_GIVEN_LANGUAGE_ORDER": True,
        },
    )
    return moment
