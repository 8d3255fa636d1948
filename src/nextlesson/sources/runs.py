"""An Open edX catalogue lists runs, while its logs name the course that they are runs of."""

import polars as pl

from nextlesson.sources.io.tables import Table
from nextlesson.sources.platform_ids import edx_course, edx_run


def lists_runs(table: Table, id_spellings: list[str], known: pl.Series) -> bool:
    """Going by the form of its ids, where no Open edX log has come. Not if a plain log has the runs as its items."""
    if not any(table.text(name).str.starts_with("course-v1:").any() for name in table.matching(id_spellings)):
        return False
    return runs_of(known, known).len() == runs_among(known).count()


def runs_among(ids: pl.Series) -> pl.Series:
    """The key of the run that each id names, or null."""
    return ids.map_elements(edx_run, pl.String)


def runs_of(courses: pl.Series, cells: pl.Series) -> pl.Series:
    """The runs of these courses that the cells name."""
    runs = runs_among(cells).drop_nulls()
    return runs.filter(runs.map_elements(edx_course, pl.String).is_in(courses.implode()))


def with_courses(items: pl.DataFrame) -> pl.DataFrame:
    """Each run gets its `run_of` and its link. Its course is listed too, and hidden, so that only a run is offered."""
    run = runs_among(items["item"])
    if not run.count():
        return items
    course = run.map_elements(edx_course, pl.String)
    items = pl.concat(
        [items, pl.DataFrame(schema=dict.fromkeys(("run_of", "url", "hidden"), pl.String))], how="diagonal"
    )
    items = items.with_columns(
        pl.col("run_of").fill_null(course), pl.col("url").fill_null("/courses/" + run + "/about")
    )
    # The course takes its title, description and tags from its last run that is not hidden.
    runs = items.with_columns(item=course).drop_nulls("item").join(items, on="item", how="anti", maintain_order="left")
    runs = runs.sort(pl.col("hidden").ne_missing("true"), maintain_order=True)
    courses = runs.unique("item", keep="last", maintain_order=True).drop("opens", "closes", "audience", strict=False)
    return pl.concat([items, courses.with_columns(hidden=pl.lit("true"))], how="diagonal")
