"""Putting events, items and learners together."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

import polars as pl

from nextlesson.data.catalogue import natural_order
from nextlesson.data.dataset import Dataset
from nextlesson.data.event_types import event_weights
from nextlesson.sources.assembling import assemble
from nextlesson.sources.formats.moodle_tables import FRONT_PAGE
from nextlesson.sources.gathering import gather
from nextlesson.sources.id_map import IdMap, read_id_map
from nextlesson.sources.opening import Source
from nextlesson.sources.options import Given, Options
from nextlesson.sources.platform_ids import listed_item
from nextlesson.sources.side_tables import ITEM_IDS, LEARNER_IDS, items_of, learners_of, open_table

_OF_COURSES = ("full name", "short name", "course name", "course title")  # columns that only a list of courses has


def read(
    events: "Source | Sequence[Source]",
    *,
    items: "Source | None" = None,
    learners: "Source | None" = None,
    weights: Mapping[str, float] | None = None,
    use_attributes: Collection[str] = (),
    **given: Unpack[Given],
) -> Dataset:
    """Read a log, with its catalogue and its learners' attributes if there are any.

    A source is a file or folder in any format of docs/importing.md, a database URL with `query`, or a polars or pandas
    frame. `weights` changes the weights of event types. `use_attributes` names sensitive columns that may be used all
    the same. The other options are those of the command line.
    """
    options, chosen_weights = Options(**given), event_weights(weights)
    item_ids, learner_ids = _ids(options, "item", ITEM_IDS), _ids(options, "learner", LEARNER_IDS)
    item_table = None if items is None else open_table(items, "items", options, item_ids)
    learner_table = None if learners is None else open_table(learners, "learners", options, learner_ids)
    id_map, harvest = read_id_map(options), gather(events, options)
    has_parents = item_table is not None and item_table.has("item", "parent")
    parents = (
        item_table.dump("item", "parent").select("item", "parent").drop_nulls() if item_table and has_parents else None
    )
    found = assemble(harvest, id_map, {} if parents is None else dict(parents.iter_rows()))
    level, matched, listed, people = found.account.level, {}, None, None

    def as_in_log(ids: pl.Series) -> pl.Series:
        listed_level = "course" if item_table and item_table.matching(_OF_COURSES) and not has_parents else level
        for platform in sorted(harvest.platforms):
            ids = ids.map_elements(partial(listed_item, platform, listed_level), pl.String)
        return ids.replace(id_map.items)

    if item_table is not None:
        in_log = found.events["item"].unique(maintain_order=True)
        listed = items_of(item_table, item_ids, in_log, as_in_log, options)
        if has_parents and level:  # it lists both courses and their resources
            listed = listed.filter(pl.col("parent").is_null() == (level == "course"))
        if "Moodle" in harvest.platforms:
            listed = listed.filter(pl.col("item") != f"course-{FRONT_PAGE}")
        matched["items"] = (int(in_log.is_in(listed["item"].implode()).sum()), len(in_log))
    if learner_table is not None:
        in_log = found.events["learner"].unique(maintain_order=True)
        people = learners_of(learner_table, learner_ids, in_log, partial(_as_spelt_in, in_log, id_map), use_attributes)
        matched["learners"] = (int(in_log.is_in(people["learner"].implode()).sum()), len(in_log))
    catalogue = _catalogue(listed, found.labels, found.events["item"], options)
    return Dataset(found.events, catalogue, people, chosen_weights, replace(found.account, matched=matched))


def read_learner_ids(source: "Source") -> pl.Series:
    table = open_table(source, "learners", Options(), LEARNER_IDS)
    return table.ids(table.matching(LEARNER_IDS)[0]).drop_nulls()


def _as_spelt_in(log: pl.Series, id_map: IdMap, ids: pl.Series) -> pl.Series:
    """An e-mail address matches in any letter case."""
    addresses = {each.lower(): each for each in log.filter(log.str.contains("@", literal=True))}
    ids = ids.replace(id_map.learners)
    return ids.str.to_lowercase().replace_strict(addresses, default=ids, return_dtype=pl.String) if addresses else ids


def _ids(options: Options, role: str, usual: list[str]) -> list[str]:
    return [options.columns[role], *usual] if role in options.columns else usual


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
    if listed is not None and "complete_list" in listed.columns:
        # The platform itself made this list, so what it lacks has been deleted.
        gone = (
            touched.unique()
            .to_frame()
            .join(listed, on="item", how="anti")
            .sort("item")
            .with_columns(hidden=pl.lit("true"))
        )
        listed = pl.concat([listed.drop("complete_list"), gone], how="diagonal")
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
