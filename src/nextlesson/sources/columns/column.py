"""What a column's header says, and what kind of values it holds."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import polars as pl

from nextlesson.errors import InputError
from nextlesson.sources.columns.times import read_times
from nextlesson.sources.columns.vocabulary import header_vocabulary, value_vocabulary
from nextlesson.sources.io.tables import Table, on_all_cores
from nextlesson.sources.options import Options

_SAMPLED, _FEW, _MAX_WORDS, _MAX_WORD_LENGTH = 1_000, 20, 60, 80
_MAX_UNKNOWN = 2
_TICKS, _CROSSES = "✓✔☑✅√", "✗✘☐❌"
_DAY, _MONTH = r"\d{1,2}(st|nd|rd|th|er|\.)?", r"\p{L}{3,10}\.?"
DATE = (
    r"^([\p{L}-]+\.?,? )?(\d{4}[-/.年] ?\d\d?[-/.月] ?\d\d?日?|\d\d?[-/.] ?\d\d?[-/.] ?(\d\d|\d{4})"
    rf"|{_DAY}[-/ ]?(de )?{_MONTH}[-/, ]+(de )?(\d\d|\d{{4}})|{_MONTH}[- ]{_DAY}[-, ]+\d{{4}})($|[ T,Z+])"
)
NUMBER = r"^[-+]?\d+([.,]\d+)?([eE][-+]?\d+)? ?%?$"
_SERIAL_DATE = r"^([2-7]\d{4}|\d{7,}|\d[.,]\d+[eE]\+?\d+)([.,]\d+)?$"  # Excel's days, 20260331, Unix time
_SEVERAL_DATES = r"(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4})\b.*[,;|] ?(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4})"
EXCEL_DAY = r"^4\d{4}([.,]\d+)?$"  # 2009 to 2036
NO_DAY = r"^1899-12-3\d[ T]"  # the day that a spreadsheet gives to a time of day
_CLOCK = r"^\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?$"
_PERSONS_NAME = r"^\p{L}[\p{L}'.-]*(,? \p{L}[\p{L}'.-]*)+$"
PEOPLE = ("student", "user", "employee")
COURSES = ("course", "subject", "class")
ITEMS = ("item", *COURSES, "resource", "topic", "task")
IDS = ("id", "number", "code")
WHEN = ("date", "time", "at")
_DATED = (*WHEN, "enrolled", "started", "ended", "completed", "passed", "withdrawn", "deleted", "assigned", "recorded")


class Header:
    """A header's words. Methods take the headings of header_words.toml."""

    def __init__(self, text: str) -> None:
        self.words = header_vocabulary().words(text.replace("%", " percent ").replace("#", " number "))
        self.has_unknown = not all(self.words)

    def has(self, *headings: str) -> bool:
        return any(not word.isdisjoint(headings) for word in self.words)

    def only(self, *headings: str) -> bool:
        """Whether every known word is under one of these headings or changes nothing, and few are unknown."""
        is_title = sum(not word for word in self.words) > _MAX_UNKNOWN
        return not is_title and all(not word.isdisjoint((*headings, "filler")) for word in self.words if word)

    def is_just(self, *headings: str) -> bool:
        return self.has(*headings) and self.only(*headings) and not self.has_unknown


def flag_of(cell: str) -> bool | None:
    if cell[0] in _TICKS + _CROSSES:
        return cell[0] in _TICKS
    if (whole := cell.removesuffix(".0")).isalnum() and (word := value_vocabulary("flag").whole(whole)):
        return "yes" in word
    return None


class Column:
    """A value's shape is judged on cells from all over the column. Words are judged on every row."""

    def __init__(self, table: Table, name: str) -> None:
        self.table, self.name, self.header = table, name, Header(name)

    @cached_property
    def main_header(self) -> Header:
        """Without what it has in brackets."""
        return Header(re.sub(r"[(\[].*", "", self.name))

    @property
    def is_unnamed(self) -> bool:
        return bool(re.fullmatch(r"column \d+", self.name))

    @cached_property
    def cells(self) -> pl.Series:
        """Null where the cell is blank, or says "none" in one of the usual ways."""
        return self.table.measure(self.name)

    @cached_property
    def text(self) -> pl.Series:
        return self.cells if self.cells.dtype == pl.String else self.table.text(self.name)

    @cached_property
    def numbers(self) -> pl.Series:
        """Null for any other cell. A mark such as 17/20 is its first number."""
        if self.cells.dtype.is_numeric():
            numbers = self.cells.cast(pl.Float64)
        else:
            tidy = pl.first().str.replace(r" ?(%|/ ?\d+)$", "").str.replace(r"^(\d+),(\d{1,2})$", "$1.$2")
            numbers = on_all_cores(self.text, tidy.cast(pl.Float64, strict=False))
        return numbers.set(~numbers.is_finite().fill_null(True), None)

    @cached_property
    def is_readable(self) -> bool:
        dtype = self.table.frame[self.name].dtype
        return not (dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration))

    @cached_property
    def sample(self) -> pl.Series:
        """Filled cells at even steps, as text."""
        if not self.is_readable:
            return pl.Series(dtype=pl.String)
        values = self.table.frame[self.name].drop_nulls()
        few = Column(replace(self.table, frame=_spread(values).to_frame()), self.name).text.drop_nulls()
        if (few != "0").sum() >= _FEW or len(values) <= _SAMPLED:
            return few
        filled = self.text.drop_nulls()  # its few real values may all lie between the steps
        return pl.concat([_spread(filled.filter(filled != "0")), filled.filter(filled == "0").head(1)])

    @cached_property
    def _encoded(self) -> tuple[list[str], pl.Series]:
        """The distinct cells, and each row's place among them. The sample usually has them all, which saves a pass."""

        def places(cells: list[str]) -> pl.Series:
            return on_all_cores(self.text, pl.first().cast(pl.Enum(cells), strict=False).to_physical())

        cells = self.sample.unique().sort().to_list()
        if (found := places(cells)).null_count() == self.text.null_count():
            return cells, found
        cells = on_all_cores(self.text, pl.first().unique()).drop_nulls().sort().to_list()
        return cells, places(cells)

    @property
    def distinct(self) -> list[str]:
        return self._encoded[0]

    def translated(self, meanings: Mapping[str, object], dtype: pl.DataType) -> pl.Series:
        """Null for a cell that has no meaning there."""
        if not meanings:
            return pl.repeat(None, len(self.text), dtype=dtype, eager=True)
        cells, places = self._encoded
        return pl.Series([meanings.get(cell) for cell in cells], dtype=dtype).gather(places)

    @cached_property
    def words(self) -> list[str]:
        """The distinct cells, if they are few and short enough to be categories."""
        is_text = self.is_empty or (self.sample.str.len_chars() > _MAX_WORD_LENGTH).any()
        if is_text or self.sample.n_unique() > _MAX_WORDS:
            return []
        return self.distinct if len(self.distinct) <= _MAX_WORDS else []

    def share(self, pattern: str) -> float:
        """Of the filled cells. A 0 often stands for a blank, so it counts only where there is nothing else."""
        cells = self.sample if (self.sample == "0").all() else self.sample.filter(self.sample != "0")
        return int(cells.str.contains(pattern).sum()) / max(1, len(cells))

    @property
    def is_empty(self) -> bool:
        return self.sample.is_empty()

    @cached_property
    def filled_share(self) -> float:
        return self.text.count() / max(1, len(self.text))

    @cached_property
    def is_dates(self) -> bool:
        """Dates of a usual shape count under any header. Other spellings, and numbers, need a header about time."""
        header = self.header
        if self.is_clock or self.is_date_lists:
            return False
        if self.share(DATE) >= 0.5:
            return True
        if not header.has(*_DATED) or header.has(*IDS, "by"):
            return False
        if header.has("date", "time") and self.share(r"\d") >= 0.5 and not self.is_numbers:
            try:
                return 2 * read_times(self.sample, self.name, Options()).count() >= len(self.sample)
            except InputError:  # they are dates, whose order or zone is in doubt
                return True
        is_named = header.has("date") or not header.has_unknown
        return self.share(_SERIAL_DATE if is_named else r"^1\d{9}(\d{3})?(\.\d+)?$") >= 0.5

    @cached_property
    def is_date_lists(self) -> bool:
        return self.share(_SEVERAL_DATES) > 0.05

    @property
    def is_excel_days(self) -> bool:
        """Whether it has numbers, and all of them are days as a spreadsheet counts them. Other cells may be words."""
        return 0 < self.share(EXCEL_DAY) == self.share(NUMBER)

    @cached_property
    def is_clock(self) -> bool:
        return self.share(f"{_CLOCK}|{NO_DAY}") >= 0.5

    @cached_property
    def is_numbers(self) -> bool:
        return self.share(rf"{NUMBER}|^[\d.,]+ ?/ ?\d+$") >= 0.5

    @cached_property
    def is_flags(self) -> bool:
        is_likely = not self.is_empty and all(flag_of(cell) is not None for cell in self.sample.head(_FEW))
        return is_likely and bool(self.words) and all(flag_of(cell) is not None for cell in self.words)

    @property
    def is_names(self) -> bool:
        return self.share(_PERSONS_NAME) >= 0.5

    @cached_property
    def count(self) -> int:
        """Of distinct cells."""
        return self.text.drop_nulls().n_unique()

    @property
    def has_repeats(self) -> bool:
        return self.count < len(self.text)

    def depends_on(self, other: "Column", slips: float = 0.05) -> bool:
        """Whether rows that agree in the other column agree in this one, give or take that share of slips."""
        pairs = pl.DataFrame({"own": self.text, "other": other.text}).drop_nulls().unique()
        return len(pairs) <= (1 + slips) * pairs["other"].n_unique()

    def examples(self) -> str:
        return ", ".join(repr(cell[:40]) for cell in self.sample.unique(maintain_order=True).head(3))


def _spread(values: pl.Series) -> pl.Series:
    return values.gather_every(len(values) // _SAMPLED | 1)  # an odd step, since rows often alternate
