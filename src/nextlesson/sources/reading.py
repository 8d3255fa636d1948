"""Reading events and their side tables (items, learners, prerequisites) into a `Dataset`."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

import polars as pl

from nextlesson.data.audiences import audience_of
from nextlesson.data.catalogue import natural_order
from nextlesson.data.dataset import Dataset
from nextlesson.data.event_types import event_weights
from nextlesson.data.prerequisites import PREREQUISITE_SCHEMA
from nextlesson.plurals import counted
from nextlesson.sources.assembling import assemble
from nextlesson.sources.formats.moodle_rows import FRONT_PAGE
from nextlesson.sources.full_catalogue import COMPLETE_LIST, looks_full
from nextlesson.sources.gathering import gather
from nextlesson.sources.id_map import read_id_map
from nextlesson.sources.identities import sis_numbers
from nextlesson.sources.import_buffer import ImportBuffer
from nextlesson.sources.io.opening import Source
from nextlesson.sources.io.tables import Table
from nextlesson.sources.mapping import read_mapping
from nextlesson.sources.options import Options, ReadArguments
from nextlesson.sources.platform_ids import listed_item
from nextlesson.sources.prerequisites import FROM_AVAILABILITY, availability_prerequisites, listed_prerequisites
from nextlesson.sources.runs import lists_runs, runs_among, runs_of, with_courses
from nextlesson.sources.side_tables import ITEM_IDS, LEARNER_IDS, Match, id_columns, items_of, learners_of, open_table

logger = logging.getLogger(__name__)
_OF_COURSES = ("full name", "short name", "course name", "course title")  # columns that only a list of courses has


@dataclass(frozen=True)
class SideTables:
    """The items, learners and prerequisites tables, with their ids in the log's form."""

    items: pl.DataFrame | None
    learners: pl.DataFrame | None
    prerequisites: pl.DataFrame | None
    is_full_catalogue: bool | None = None  # where the user or the table itself says so
    gate_only: tuple[str, ...] = ()

    def prerequisites_over(self, earlier: pl.DataFrame, catalogue: pl.DataFrame | None) -> pl.DataFrame:
        """These prerequisites, or else `earlier`, plus those from the catalogue's `availability` column."""
        is_implied = pl.col("any_of").str.starts_with(FROM_AVAILABILITY).fill_null(False)
        listed = earlier.filter(~is_implied) if self.prerequisites is None else self.prerequisites
        return listed if catalogue is None else pl.concat([listed, availability_prerequisites(catalogue)])


def read(
    events: "Source | Sequence[Source]",
    *,
    items: "Source | None" = None,
    learners: "Source | None" = None,
    prerequisites: "Source | None" = None,
    weights: Mapping[str, float] | None = None,
    use_attributes: Collection[str] = (),
    **given: Unpack[ReadArguments],
) -> Dataset:
    """Read a log, with its catalogue, its learners' attributes and its prerequisites if there are any.

    A source is a file or folder in any format of docs/importing.md, a database URL with `query`, or a polars or pandas
    frame. `weights` changes the weights of event types. `use_attributes` names columns to use that are not about work
    or study. The other options are those of the command line.
    """
    options, chosen_weights = Options(**given), event_weights(weights)
    options = replace(options, has_prerequisites=options.has_prerequisites or prerequisites is not None)
    reader = _SideTableReader(items, learners, prerequisites, options)  # before the log, which may take long to read
    found = assemble(gather(events, options), reader.id_map, reader.parents())
    in_log = {
        side: found.events[side[:-1]].unique(maintain_order=True)
        for side in ("items", "learners")
        if getattr(reader, side)
    }
    sides = reader.read(in_log, found.report.options, use_attributes)
    matched = {side: (_count_listed(ids, getattr(sides, side)), len(ids)) for side, ids in in_log.items()}
    catalogue = _catalogue(sides.items, found.labels, found.events["item"], options)
    needs = sides.prerequisites_over(PREREQUISITE_SCHEMA.to_frame(), catalogue)
    # A model reads later events with these too.
    mappings = {file.headers_key: file.mapping for file in found.report.files if file.mapping}
    later = {"saved_mappings": mappings, "pass_mark": options.pass_mark, "has_prerequisites": len(needs) > 0}
    later = {name: value for name, value in later.items() if value not in (None, {}) and value is not False}
    report = replace(found.report, matched=matched, options={**found.report.options, **later})
    if sides.items is not None:
        report = replace(
            report, listed_items=len(sides.items), is_full_catalogue=_is_full(sides, in_log["items"], options)
        )
    data = Dataset(found.events, catalogue, sides.learners, chosen_weights, report, needs, sides.gate_only)
    return replace(data, staff_events=found.staff_events)


def _count_listed(ids: pl.Series, table: pl.DataFrame) -> int:
    """By id, or by title: a store matches those too."""
    names = [table[:, 0], *([table["title"]] if table.columns[0] == "item" and "title" in table else [])]
    return int(ids.is_in(pl.concat(names).implode()).sum())


def _is_full(sides: SideTables, logged: pl.Series, options: Options) -> bool:
    if sides.items is None or options.keeps_event_ids:  # a store knows more items than this log does, and decides
        return bool(sides.is_full_catalogue)
    is_full = looks_full(sides.items, logged) if sides.is_full_catalogue is None else sides.is_full_catalogue
    if is_full and (unlisted := (~logged.is_in(sides.items["item"].implode())).sum()):
        advice = "If the table holds only changes, say so with --catalogue changes"
        logger.warning(
            "The catalogue lacks %s of the log, which will not be offered. %s.", counted(int(unlisted), "item"), advice
        )
    return is_full


def read_buffer(buffer: ImportBuffer) -> Dataset:
    """A dataset from a buffer that is already filled, with no side tables."""
    found = assemble(buffer, read_id_map(buffer.options), {})
    items = _catalogue(None, found.labels, found.events["item"], buffer.options)
    return Dataset(found.events, items, report=found.report, staff_events=found.staff_events)


def read_changes(
    items: "Source | None",
    learners: "Source | None",
    prerequisites: "Source | None",
    catalogue: pl.DataFrame,
    learner_table: pl.DataFrame,
    given: Mapping[str, Any],
) -> SideTables:
    """Read updates to a trained model's side tables. Their ids may all be new."""
    reader = _SideTableReader(items, learners, prerequisites, options := Options(**given))
    known = {"items": catalogue["item"], "learners": learner_table["learner"]}
    sides = reader.read(known, given, {*learner_table.columns[1:], *in_audiences(catalogue)}, is_update=True)
    return replace(
        sides, items=_catalogue(sides.items, catalogue.select("item", course=None).clear(), catalogue["item"], options)
    )


class _SideTableReader:
    def __init__(
        self, items: "Source | None", learners: "Source | None", needs: "Source | None", options: Options
    ) -> None:
        self._options, self.id_map = options, read_id_map(options)
        self._item_ids, self._learner_ids = _ids(options, "item", ITEM_IDS), _ids(options, "learner", LEARNER_IDS)
        self.items = None if items is None else open_table(items, "items", options, self._item_ids)
        self.learners = None if learners is None else open_table(learners, "learners", options, self._learner_ids)
        self._needs = None if needs is None else open_table(needs, "prerequisites", options)

    def parents(self) -> dict[str, str]:
        """Resources' courses, where the catalogue lists both."""
        pairs = self.items.dump("item", "parent").select("item", "parent").drop_nulls().rows() if self.items else []
        return dict(pairs)

    def read(
        self,
        known: Mapping[str, pl.Series],
        log: Mapping[str, Any],
        asked_for: Collection[str],
        *,
        is_update: bool = False,
    ) -> SideTables:
        """`log` has the `level` and `platforms` of the log, which say what form its ids take."""
        level, has_parents, items, learners = log["level"], bool(self.parents()), None, None

        def as_in_log(ids: pl.Series, listed_level: str | None = level) -> pl.Series:
            for platform in log["platforms"]:
                ids = ids.map_elements(partial(listed_item, platform, listed_level), pl.String)
            return ids.replace(log["earlier_ids"]["items"] | self.id_map.items)

        if self.items:
            rename = partial(
                as_in_log, listed_level="course" if self.items.matching(_OF_COURSES) and not has_parents else level
            )
            has_runs = level != "resource" and (
                "Open edX" in log["platforms"] or lists_runs(self.items, self._item_ids, known["items"])
            )
            match = Match(self._item_ids, known["items"], rename, is_update)
            items = items_of(self.items, self._keeping_runs(self.items, match) if has_runs else match, self._options)
            items = with_courses(items) if has_runs else items
            if has_parents and level:
                items = items.filter(pl.col("parent").is_null() == (level == "course"))
            if "Moodle" in log["platforms"]:
                items = items.filter(pl.col("item") != f"course-{FRONT_PAGE}")
        gate_only: tuple[str, ...] = ()
        if self.learners:
            in_log, mapped = known["learners"], self.id_map.learners
            numbers = sis_numbers(log["earlier_ids"]["learners"])

            def as_learners(ids: pl.Series) -> pl.Series:
                """The table has either Canvas's numbers or SIS ids."""
                forms = [
                    spelt_as_in(in_log, ids.replace(each)) for each in (mapped, *[mapped | numbers] * bool(numbers))
                ]
                return max(forms, key=lambda form: form.is_in(in_log.implode()).sum())

            match = Match(self._learner_ids, in_log, as_learners, is_update)
            needed = {*in_audiences(items), *self._options.stored_attributes}
            learners, gate_only = learners_of(self.learners, match, asked_for, needed)
        needs = listed_prerequisites(self._needs, as_in_log) if self._needs else None
        kind = self._options.catalogue
        if items is not None and COMPLETE_LIST in items.columns:
            items, kind = items.drop(COMPLETE_LIST), kind or "full"
        return SideTables(items, learners, needs, kind == "full" if kind else None, gate_only)

    def _keeping_runs(self, table: Table, match: Match) -> Match:
        """A row that names a run keeps its own id, and matches the log if its course does."""
        runs = [runs_of(match.known, table.text(name)) for name in table.matching(match.spellings)]

        def rename(ids: pl.Series) -> pl.Series:
            return runs_among(ids).replace(self.id_map.items).fill_null(match.rename(ids))

        return replace(match, known=pl.concat([match.known, *runs]).unique(maintain_order=True), rename=rename)


def in_audiences(items: pl.DataFrame | None) -> set[str]:
    rows = (
        items.select("item", "audience").drop_nulls().rows()
        if items is not None and "audience" in items.columns
        else []
    )
    return {name for item, text in rows for name, _ in audience_of(item, text)}


def read_learner_ids(source: "Source") -> pl.Series:
    table = open_table(source, "learners", Options(), LEARNER_IDS)
    return table.ids(id_columns(table, LEARNER_IDS, "learners")[0]).drop_nulls()


def spelt_as_in(log: pl.Series, ids: pl.Series) -> pl.Series:
    """An e-mail address matches in any letter case."""
    addresses = {each.lower(): each for each in log.filter(log.str.contains("@", literal=True))}
    return ids.str.to_lowercase().replace_strict(addresses, default=ids, return_dtype=pl.String) if addresses else ids


def _ids(options: Options, role: str, usual: list[str]) -> list[str]:
    mapped = [name for name, given in read_mapping(options.mapping or {}).columns.items() if given == role]
    return [options.columns[role], *usual] if role in options.columns else [*mapped, *usual]


def _catalogue(
    listed: pl.DataFrame | None, labels: pl.DataFrame, touched: pl.Series, options: Options
) -> pl.DataFrame | None:
    """The items table, with what the log says filling its gaps."""
    labels = labels.rename({"course": "parent"})
    labels = labels.select("item", *(column for column in labels.drop("item") if column.count()))
    if listed is None and labels.width == 1:
        return None
    # An item that only a dropped row named, such as a teacher's draft, is not offered.
    is_listed = pl.col("hidden").is_not_null() if "hidden" in labels.columns else pl.lit(False)
    labels = labels.filter(pl.col("item").is_in(touched.unique().implode()) | is_listed) if len(labels) else labels
    labels = labels.sort(natural_order(pl.col("item")), "item")
    catalogue = pl.concat([labels] if listed is None else [listed, labels], how="diagonal")
    catalogue = (
        catalogue.group_by("item", maintain_order=True).agg(pl.all().drop_nulls().first()) if len(labels) else catalogue
    )
    if "url" not in catalogue.columns:
        return catalogue
    url, site = pl.col("url"), pl.lit(options.site_url and options.site_url.rstrip("/"), pl.String)
    return catalogue.with_columns(
        url=pl.when(url.str.contains(r"(?i)^https?://")).then(url).when(url.str.starts_with("/")).then(site + url)
    )
