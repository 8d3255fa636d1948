"""The catalogue and the learners table: finding their ids, tidying their cells, and matching them to the log."""

import logging
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass

import polars as pl

from nextlesson.data.attributes import OPTIONAL, attribute_uses, names_people
from nextlesson.data.catalogue import RESERVED_COLUMNS
from nextlesson.errors import InputError, Option
from nextlesson.sources import spellings
from nextlesson.sources.columns.column import Column, Header, flag_of
from nextlesson.sources.columns.item_columns import item_rank
from nextlesson.sources.columns.learner_columns import learner_rank
from nextlesson.sources.columns.times import ADVICE, read_times
from nextlesson.sources.gathering import SkippedInputs, without_ragged_rows
from nextlesson.sources.io.opening import Source, open_source
from nextlesson.sources.io.records import Records, as_table
from nextlesson.sources.io.tables import Table
from nextlesson.sources.options import Options
from nextlesson.sources.spellings import key_of

logger = logging.getLogger(__name__)
MIN_MATCHES = 0.05
ITEM_IDS = [*spellings.ITEM, "id", *spellings.COURSE, *spellings.RESOURCE, "code", "short name", "title", "name", "url"]
LEARNER_IDS = [*spellings.LEARNER, "id", "login id", "id number"]


@dataclass(frozen=True)
class Match:
    """How to find a table's ids, and what to match them with."""

    spellings: list[str]
    known: pl.Series
    rename: Callable[[pl.Series], pl.Series]  # to the form that the known ids have
    is_update: bool  # it updates a trained model, so its ids need not overlap with the known ones


def open_table(source: "Source", role: str, options: Options, id_spellings: Collection[str] = ()) -> Table:
    """Open a side table. In a workbook or folder, pick the one whose id column has the most usual name."""
    found, skipped = [], SkippedInputs()
    for open_it, is_optional in open_source(source, role, options):
        with skipped.unless_required(is_optional):
            opened = open_it()
            table, broken = without_ragged_rows(as_table(opened) if isinstance(opened, Records) else opened)
            if id_spellings and not id_columns(table, id_spellings, role):
                raise table.lacks("id", f"Name the one that holds the ids {role.rstrip('s')!r}.")
            if broken:  # a lost row could be the one that hides a course
                raise InputError(
                    f"{table.name}, {broken[0]}. Put quotation marks around a cell with a separator in it."
                )
            found.append(table)
    skipped.report(is_any_found=bool(found))
    best = next((spelling for spelling in id_spellings if any(table.has(spelling) for table in found)), None)
    alike = [table for table in found if best is None or table.has(best)]
    return min(
        alike,
        key=lambda table: bool(
            table.matching(spellings.LEARNER) and table.matching([*spellings.ITEM, *spellings.COURSE])
        ),
    )


def id_columns(table: Table, usual: Collection[str], role: str) -> list[str]:
    """Those with the usual names, and then any other that a table of events would have its ids in."""
    rank = item_rank if role == "items" else learner_rank
    ranked = {name: found for name in table.names if (found := rank(Header(name))) and not found[0]}
    return list(dict.fromkeys([*table.matching(usual), *sorted(ranked, key=ranked.__getitem__)]))


def items_of(table: Table, match: Match, options: Options) -> pl.DataFrame:
    key, ids = _best_key(table, match, "items")
    roles = {"title": spellings.TITLE, "description": spellings.DESCRIPTION, "url": spellings.URL}
    roles |= {name: [name] for name in RESERVED_COLUMNS if name not in ("item", *roles)}
    named = {role: found[0] for role, usual in roles.items() if (found := table.matching(usual))}
    if options.keeps_event_ids and key == named.get("title"):
        key, ids = _id_beside_title(table, match, key, ids)
    # "Published" may be a date, which says nothing of who can see the item.
    visible = [
        name for name in table.matching(["visible", "published"]) if not table.text(name).str.contains(r"\d{2}").any()
    ][:1]
    mandatory = [name for name in table.names if _says_mandatory(Column(table, name))]
    taken = (key, *named.values(), *visible, *mandatory)
    others = [name for name in table.names if name not in taken and key_of(name) != "item"]
    others = [name for name in others if not names_people(table.text(name))]
    columns = {"item": ids, **{role: table.text(name) for role, name in named.items()}, **_normalised(table, others)}
    if "joinable" in named:
        columns["joinable"] = _flags(table, named["joinable"]).cast(pl.String)
    if "hidden" in named or visible:
        flags = _flags(table, named.get("hidden") or visible[0])
        columns["hidden"] = (flags if "hidden" in named else ~flags).cast(pl.String)
    if "assigned" in named or mandatory:
        # A course that is not mandatory may still be assigned to some, so only `assigned` can say "never".
        stated = [_flags(table, name) for name in table.matching(["assigned"])]
        implied = [pl.when(_flags(table, name)).then(True) for name in mandatory]
        columns["assigned"] = pl.select(pl.coalesce(*stated, *implied).cast(pl.String)).to_series()
    if "run_of" in named:
        columns["run_of"] = match.rename(columns["run_of"])
    for role in {"opens", "closes"} & named.keys():
        text = columns[role].replace("0", None)
        seconds = timestamps_of(text, role, table.name, options, is_spreadsheet=table.container == "spreadsheet")
        table.refuse_if(text.is_not_null() & seconds.is_null(), named[role], ADVICE)
        columns[role] = seconds.cast(pl.String)
    return _one_row_per_id(table, pl.DataFrame(columns), key)


def _says_mandatory(column: Column) -> bool:
    return column.header.has("mandatory") and column.header.is_just("mandatory", "course") and column.is_flags


def _flags(table: Table, name: str) -> pl.Series:
    column = Column(table, name)
    flags = {cell: flag_of(cell) for cell in column.distinct}
    if None in flags.values():
        raise InputError(f"{table.name}: {name!r} has values such as {column.examples()}. Write true or false.")
    return column.translated(flags, pl.Boolean())


def timestamps_of(
    text: pl.Series, role: str, source: str, options: Options, *, is_spreadsheet: bool = False
) -> pl.Series:
    """When items open or close. One that closes on a date is open for all of that day."""
    is_date = ~text.str.contains(r":|^\d{9,}|^\d+[.,]\d+$")
    is_date |= text.str.ends_with(" 00:00:00") & is_spreadsheet  # its date cells read so
    return read_times(text, source, options) + 86_400 * (is_date & (role == "closes")).cast(pl.Int32)


def learners_of(
    table: Table, match: Match, asked_for: Collection[str], needed: Collection[str]
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """The columns that steer lists or are `needed` for audiences, and the names of those that are only needed."""
    key, ids = _best_key(table, match, "learners")
    others = [name for name in table.names if name != key and key_of(name) != "learner"]
    learners = _one_row_per_id(table, pl.DataFrame({"learner": ids, **_normalised(table, others)}), key)
    wanted = {name.strip().casefold() for name in asked_for}
    if not match.is_update and (absent := sorted(wanted - set(learners.columns))):
        raise InputError(f"{table.name} has no attribute {absent[0]!r}. Its columns are: {', '.join(table.names)}.")
    as_written = {name.strip().casefold(): name for name in others}  # letter case can part the words of a name
    uses = attribute_uses(learners.rename(as_written), wanted, in_audiences=needed)
    for name, why in uses.left_out.items():
        advice = f" To use it, give {Option('use_attribute')} {shlex.quote(name)}"
        advice += " (in Python, use_attributes; in the console, Learners > Attributes)."
        logger.warning("%s: left out the column %r (%s).%s", table.name, name, why, advice * (why in OPTIONAL))
    kept = learners.drop(name.strip().casefold() for name in uses.left_out)
    return kept, tuple(name.strip().casefold() for name in uses.gate_only)


def _best_key(table: Table, match: Match, role: str) -> tuple[str, pl.Series]:
    """Of the columns that could hold the ids, the one that matches the log best."""
    in_log = match.known
    candidates = {name: match.rename(table.text(name)) for name in id_columns(table, match.spellings, role)}
    matches = {name: int(in_log.is_in(ids.implode()).sum()) for name, ids in candidates.items()}
    key = max(matches, key=matches.__getitem__)
    if match.is_update:  # new ids match nothing, so trust a column that has the standard name
        key = next(iter(table.matching(match.spellings[:1])), key)
    table.refuse_if(table.ids(key).is_null(), key, "Fill it in or remove the row.")
    if not match.is_update and matches[key] < MIN_MATCHES * min(len(in_log), len(table.frame)):
        raise InputError(
            f"Only {matches[key]:,} of the log's {len(in_log):,} ids are in {table.name}. The log has ids such as "
            f"{_examples(in_log)}, and the column {key!r} has {_examples(table.text(key))}. "
            "Use the same ids in both, or say which are the same with ",
            Option("id_map"),
            ".",
        )
    return key, candidates[key]


def _id_beside_title(table: Table, match: Match, title: str, titles: pl.Series) -> tuple[str, pl.Series]:
    """A store matches titles itself, and needs the table's own ids too, since later input may use either."""
    for name in (
        table.matching(match.spellings) if titles.is_unique().all() and titles.equals(table.text(title)) else ()
    ):
        if (
            name != title
            and (ids := table.text(name)).is_unique().all()
            and not ids.has_nulls()
            and key_of(name) != "url"
        ):
            return name, match.rename(ids)
    return title, titles


def _one_row_per_id(table: Table, frame: pl.DataFrame, key: str) -> pl.DataFrame:
    """Rows with the same id must agree. Where different ids map to one, as reruns do, the last row wins."""
    written, name = table.text(key), frame.columns[0]
    is_new = frame.select(pl.struct(pl.all(), __written__=written).is_first_distinct()).to_series()
    table.refuse_if(
        is_new & ~written.is_first_distinct(), key, "An earlier row has that id with other values: keep one of them."
    )
    return frame.filter(is_new).drop_nulls(name).unique(name, keep="last", maintain_order=True)


def _normalised(table: Table, names: list[str]) -> dict[str, pl.Series]:
    """Names in lower case, and numbers without grouping or decimal commas.

    Columns that a spreadsheet left unnamed are dropped.
    """
    columns = {name.strip().casefold(): table.text(name) for name in names if not name.startswith("column ")}
    for name, text in columns.items():
        for groups, point in ((r"[.\s]", ","), (r"[,\s]", r"\.")):
            is_number = text.str.contains(rf"^-?(\d+|\d{{1,3}}({groups}\d{{3}})+)({point}\d+)?$").all()
            if is_number and text.str.contains(rf"{point}(\d{{1,2}}|\d{{4,}})$|^-?0{point}").any():
                columns[name] = text.str.replace_all(groups, "").str.replace(",", ".", literal=True)
    return columns


def _examples(ids: pl.Series) -> str:
    return ", ".join(repr(each[:60]) for each in ids.unique(maintain_order=True).head(3))
