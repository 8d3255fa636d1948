"""Finding the items that are runs of one course: their names differ only by a term, and they were used in turn."""

import polars as pl

from nextlesson.data.catalogue import Catalogue
from nextlesson.data.item_usage import DAY
from nextlesson.data.term_names import as_words, names_season, without_term, year_in

YEAR = 365.25 * DAY
MIN_LEARNERS = 5  # outside the largest run; the times of fewer may follow each other by chance
MIN_SPAN, MAX_RUN_LENGTH = 28 * DAY, YEAR
MIN_TERM, MIN_RETAKE_GAP = 60 * DAY, 300 * DAY
# Where this many groups are clearly runs, and this share of all groups is used in turn, small groups are runs too.
MIN_CLEAR_GROUPS, MIN_SHARE_IN_TURN = 5, 0.8
MIN_SHARE_ALIKE = 0.9

_start, _end, _takers = pl.col("start"), pl.col("end"), pl.col("takers")
# Each is a way to be alike: which items it applies to, and the columns in which they must agree.
_LIKENESSES = (
    (pl.col("code") != pl.col("id_words"), ("name", "code")),
    (pl.col("title").is_not_null(), ("title", "description", "tags", "parent")),
    (pl.col("title").is_not_null(), ("name", "summary", "tags", "parent")),
    (pl.col("name") != pl.col("title"), ("name", "parent")),
)


def inferred_runs(catalogue: Catalogue, usage: pl.DataFrame) -> list[pl.DataFrame]:
    """Tables of `number` and `group`, one for each way to be alike. An item whose `run_of` is its own id is in none."""
    items = _namesakes(catalogue)
    if items.is_empty():
        return []
    items = items.join(usage, on="item", how="left").sort("start", "end", "number", nulls_last=True)
    return [_in_turn(items.filter(applies), columns) for applies, columns in _LIKENESSES]


def start_times(catalogue: Catalogue, usage: pl.DataFrame) -> pl.Series:
    """By item, about when it began. One with no date and no events is taken to be the newest that its name allows."""
    used = catalogue.ids.to_frame().join(usage, on="item", how="left", maintain_order="left")["start"]
    year = pl.coalesce(year_in(as_words(pl.lit(each))) for each in (catalogue.titles, catalogue.ids))
    opens = pl.lit(catalogue.column("opens")).cast(pl.Float64)
    return pl.select(pl.coalesce(opens, used, (year + 1 - 1970) * YEAR, float("inf"))).to_series()


def _namesakes(catalogue: Catalogue) -> pl.DataFrame:
    """The items whose title, or else whose id, is another's apart from the term."""
    columns = {name: catalogue.column(name) for name in ("item", "title", "description", "parent", "run_of")}
    items = pl.DataFrame(columns).with_row_index("number").filter(pl.col("run_of").ne_missing(pl.col("item")))
    items = items.with_columns(name=without_term(as_words(pl.coalesce("title", "item"))))
    items = items.filter(pl.col("name").is_duplicated(), pl.col("name") != "")
    descriptions = items["description"].drop_nulls().unique()
    summaries = pl.select(without_term(as_words(pl.lit(descriptions))).hash()).to_series()
    items = items.with_columns(as_words(pl.col("title")), id_words=as_words(pl.col("item")))
    return items.with_columns(
        code=without_term(pl.col("id_words")),
        summary=pl.col("description").replace_strict(descriptions, summaries, default=None),
        tags=_lasting_tags(catalogue.table[items["number"]].select(catalogue.feature_columns), items["name"]),
        title_year=year_in(pl.col("title")),
        year=pl.coalesce(year_in(pl.col("title")), year_in(pl.col("id_words"))),
        has_season=names_season(pl.col("title")),
    )


def _lasting_tags(tags: pl.DataFrame, names: pl.Series) -> pl.Expr:
    """A hash of the columns in which namesakes nearly always agree: a subject, say, but not a room."""
    if tags.is_empty():
        return pl.lit(0)
    agree = tags.group_by(names.alias("item")).agg(pl.all().n_unique() == 1).drop("item").mean().row(0, named=True)
    lasting = [name for name, share in agree.items() if share >= MIN_SHARE_ALIKE]
    return pl.lit(tags.select(lasting).hash_rows() if lasting else 0)


def _in_turn(items: pl.DataFrame, columns: tuple[str, ...]) -> pl.DataFrame:
    """Of the groups that agree in `columns`, those whose use over time shows them to be runs."""
    year, returners = pl.col("year"), pl.col("returners").sum()
    fits_year = (1970 + _start / YEAR - year).is_between(-1, 1.5)  # "Excel 2016" is a version, and stays in use
    others = _takers.sum() - _takers.max()
    is_yearly = (_start.diff() >= MIN_RETAKE_GAP).all()
    groups = items.group_by(columns).agg(
        "number",
        used=_start.count(),
        is_in_turn=(_start >= _end.shift()).all(),
        # The same learners go through the weekly parts of a course, but not through its runs.
        is_series=(returners >= MIN_LEARNERS) & (2 * returners > others) & ~(is_yearly & (_start.count() > 1)),
        is_termly=(pl.col("title").n_unique() == 1) & (_start.diff().mean() >= MIN_TERM),
        is_versions=(pl.col("title_year").n_unique() > 1) & ~fits_year.all(),
        is_stated_apart=pl.col("run_of").drop_nulls().n_unique() > 1,
        is_clear=(others >= MIN_LEARNERS)
        & (_start.max() - _start.min() >= MIN_SPAN)
        & (_end - _start <= MAX_RUN_LENGTH).all(),
        is_dated=~year.has_nulls()
        & fits_year.all()
        & (pl.col("has_season").all() & (pl.col("title").n_unique() > 1) | (year.n_unique() > 1) & fits_year.any()),
    )
    is_consistent = pl.col("is_in_turn") & ~pl.col("is_versions") & ~pl.col("is_stated_apart")
    is_possible = is_consistent & ~pl.col("is_series")
    is_usual = ((is_possible & pl.col("is_clear")).sum() >= MIN_CLEAR_GROUPS) & (
        is_possible.filter(pl.col("used") > 1).mean() >= MIN_SHARE_IN_TURN
    )
    is_evident = is_possible & (pl.col("is_clear") | pl.col("is_dated") | is_usual)
    found = groups.filter(is_evident | (is_usual & is_consistent & pl.col("is_termly")))
    return found.select("number").with_row_index("group").explode("number")
