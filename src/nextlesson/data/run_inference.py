"""Finding the items that are runs of one course: their names differ only by a term, and they were used in turn."""

import polars as pl

from nextlesson.data.catalogue import Catalogue
from nextlesson.data.term_names import as_words, names_season, without_term, year_in
from nextlesson.days import DAY

YEAR = 365.25 * DAY
MIN_LEARNERS = 5  # outside the largest run; the times of fewer may follow each other by chance
MIN_SPAN, MAX_RUN_LENGTH = 28 * DAY, YEAR
MIN_TERM, MIN_RETAKE_GAP = 60 * DAY, 300 * DAY
# Runs are usual on a platform where this many groups are clearly runs, and this share of all groups is used in turn.
MIN_CLEAR_GROUPS, MIN_SHARE_IN_TURN = 5, 0.8
MIN_SHARE_ALIKE = 0.9

_start, _end, _takers, _year = map(pl.col, ("start", "end", "takers", "year"))
_TITLE_HAS_TERM, _ID_HAS_TERM = pl.col("name") != pl.col("title"), pl.col("code") != pl.col("id_words")
# Each is a way to be alike: which items it applies to, and the columns in which they must agree.
_LIKENESSES = (
    (_ID_HAS_TERM, ("name", "code")),
    (pl.col("title").is_not_null(), ("title", "lasting_tags", "parent")),
    (pl.col("title").is_not_null(), ("name", "lasting_tags", "parent")),
    (_TITLE_HAS_TERM, ("name", "parent")),
)

# What can be said of a group of alike items, with a row for each term, in order of use. Unused ones have null times.
_HAS_ONE_TITLE = pl.col("title").n_unique() == 1
_FITS_YEAR = (1970 + _start / YEAR - _year).is_between(-1, 1.5)
_OUTSIDE_LARGEST = _takers.sum() - _takers.max()
_RETURNERS = pl.col("returners").sum()
_IS_YEARLY = (_start.count() > 1) & (_start.diff() >= MIN_RETAKE_GAP).all() & (_HAS_ONE_TITLE | ~_year.has_nulls())
_FACTS = {
    "used": _start.count(),
    # Nothing speaks against runs: they do not overlap, "Excel 2016" is not a version that stays in use, and `run_of`
    # does not name two courses.
    "is_consistent": (_start >= _end.shift()).all()
    & ((pl.col("title_year").n_unique() == 1) | _FITS_YEAR.all())
    & (pl.col("run_of").drop_nulls().n_unique() <= 1),
    # The same learners go through the parts of a course, but not through its runs, unless they retake it each year.
    "has_same_learners": (_RETURNERS >= MIN_LEARNERS) & (2 * _RETURNERS > _OUTSIDE_LARGEST) & ~_IS_YEARLY,
    # Enough learners, over enough time, for their order to be no chance.
    "is_clear": (_OUTSIDE_LARGEST >= MIN_LEARNERS)
    & (_start.max() - _start.min() >= MIN_SPAN)
    & (_end - _start <= MAX_RUN_LENGTH).all(),
    # More than the title is alike: lessons called "Introduction" may differ only in a tag or a description.
    "is_described_alike": ~_HAS_ONE_TITLE | _ID_HAS_TERM.all() | (pl.col("tags").n_unique() == 1),
    # The names give different terms, in years that fit the times of use.
    "is_dated": ~_year.has_nulls()
    & _FITS_YEAR.all()
    & ((pl.col("has_season").all() & ~_HAS_ONE_TITLE) | ((_year.n_unique() > 1) & _FITS_YEAR.any())),
    "is_termly": _HAS_ONE_TITLE & (_start.diff().mean() >= MIN_TERM),
}


def inferred_runs(catalogue: Catalogue, usage: pl.DataFrame, prerequisites: pl.DataFrame) -> list[pl.DataFrame]:
    """Tables of `number` and `group`, one for each way to be alike. An item whose `run_of` is its own id is in none."""
    items = _namesakes(catalogue, prerequisites)
    if items.is_empty():
        return []
    items = items.join(usage, on="item", how="left")
    return [_runs_among(items.filter(applies), columns) for applies, columns in _LIKENESSES]


def start_times(catalogue: Catalogue, usage: pl.DataFrame) -> pl.Series:
    """By item, about when it began. One with no date and no events is taken to be the newest that its name allows."""
    used = catalogue.ids.to_frame().join(usage, on="item", how="left", maintain_order="left")["start"]
    year = pl.coalesce(year_in(as_words(pl.lit(each))) for each in (catalogue.titles, catalogue.ids))
    opens = pl.lit(catalogue.column("opens")).cast(pl.Float64)
    return pl.select(pl.coalesce(opens, used, (year + 1 - 1970) * YEAR, float("inf"))).to_series()


def _runs_among(items: pl.DataFrame, columns: tuple[str, ...]) -> pl.DataFrame:
    """Of the groups that agree in `columns`, those whose use over time shows them to be runs."""
    # The sections of one term, which have that term in their title, are side by side and count as one.
    term = pl.when(_TITLE_HAS_TERM & (pl.col("title").n_unique().over(columns) > 1)).then("title").otherwise("item")
    sums = {
        "number": pl.col("number"),
        "start": _start.min(),
        "end": _end.max(),
        "takers": _takers.sum(),
        "returners": _RETURNERS,
    }
    terms = items.group_by(*columns, term=term).agg(pl.exclude(*sums, *columns).first(), **sums)
    by_group = (
        terms.sort("start", "end", nulls_last=True).with_columns(group=pl.struct(columns).hash()).group_by("group")
    )
    groups = by_group.agg(pl.col("number").explode(), **_FACTS)

    is_possible = pl.col("is_consistent") & ~pl.col("has_same_learners")
    is_usual = ((is_possible & pl.col("is_clear")).sum() >= MIN_CLEAR_GROUPS) & (
        is_possible.filter(pl.col("used") > 1).mean() >= MIN_SHARE_IN_TURN
    )
    on_its_own = is_possible & ((pl.col("is_clear") & pl.col("is_described_alike")) | pl.col("is_dated"))
    like_the_others = is_usual & (is_possible | (pl.col("is_consistent") & pl.col("is_termly")))
    return groups.filter(on_its_own | like_the_others).select("number", "group").explode("number")


def _namesakes(catalogue: Catalogue, prerequisites: pl.DataFrame) -> pl.DataFrame:
    """The items whose title, or else whose id, is another's apart from the term. Not those that require each other."""
    columns = {name: catalogue.column(name) for name in ("item", "title", "parent", "run_of")}
    items = pl.DataFrame(columns).with_row_index("number").filter(pl.col("run_of").ne_missing(pl.col("item")))
    items = items.with_columns(name=_plain(pl.coalesce("title", "item")))
    items = items.filter(pl.col("name").is_duplicated(), pl.col("name") != "")
    item_name, required_name = (
        pl.col(each).replace_strict(items["item"], items["name"], default=None, return_dtype=pl.String)
        for each in ("item", "requires")
    )
    sequels = prerequisites.filter(item_name == required_name)
    items = items.filter(~pl.col("item").is_in(pl.concat([sequels["item"], sequels["requires"]]).implode()))
    if items.is_empty():
        return items
    described = pl.DataFrame(map(catalogue.column, ("description", *catalogue.feature_columns)))
    tags = _without_dates(described[items["number"]])
    items = items.with_columns(as_words(pl.col("title")), _plain(pl.col("parent")), id_words=as_words(pl.col("item")))
    return items.with_columns(
        code=without_term(pl.col("id_words")),
        tags=_hashed(tags),
        lasting_tags=_hashed(_lasting(tags, items["name"])),
        title_year=year_in(pl.col("title")),
        year=pl.coalesce(year_in(pl.col("title")), year_in(pl.col("id_words"))),
        has_season=names_season(pl.col("title")),
    )


def _without_dates(cells: pl.DataFrame) -> pl.DataFrame:
    """A hash of each cell without terms and numbers. Runs repeat long descriptions, so each is worked out once."""
    distinct = pl.concat(cells.get_columns()).drop_nulls().unique()
    hashes = pl.select(_plain(pl.lit(distinct)).str.replace_all(r"\d", "").hash()).to_series()
    return cells.select(pl.all().replace_strict(distinct, hashes, default=None, return_dtype=pl.UInt64))


def _lasting(tags: pl.DataFrame, names: pl.Series) -> pl.DataFrame:
    """The columns in which namesakes nearly always agree: a subject or a description, say, but not a room."""
    agree = tags.group_by(names.alias("item")).agg(pl.all().n_unique() == 1).drop("item").mean().row(0, named=True)
    return tags.select(name for name, share in agree.items() if share >= MIN_SHARE_ALIKE)


def _hashed(columns: pl.DataFrame) -> pl.Expr:
    return pl.lit(0 if columns.is_empty() else columns.hash_rows())


def _plain(text: pl.Expr) -> pl.Expr:
    return without_term(as_words(text))
