"""A log with its catalogue and learners, as clean tables: what every source yields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from nextlesson.data.attributes import AttributeSchema
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.event_types import EVENT_TYPES, EventType, event_weights
from nextlesson.data.histories import Histories
from nextlesson.data.import_report import ImportReport
from nextlesson.data.log import Log, Queries
from nextlesson.data.prerequisites import PREREQUISITE_SCHEMA
from nextlesson.data.process_group import SINGLE_PROCESS, ProcessGroup
from nextlesson.data.training_log import TrainingLog
from nextlesson.plurals import counted

EVENT_SCHEMA = pl.Schema(
    {"learner": pl.String(), "item": pl.String(), "time": pl.Float64(), "type": EventType, "rating": pl.Float32()}
)


@dataclass(frozen=True, repr=False)
class Dataset:
    """`events` follows `EVENT_SCHEMA`, oldest first, with times in Unix seconds. The other tables hold text."""

    events: pl.DataFrame
    items: pl.DataFrame | None = None
    learners: pl.DataFrame | None = None
    weights: Mapping[str, float] = field(default_factory=event_weights)
    report: ImportReport = field(default_factory=ImportReport)
    prerequisites: pl.DataFrame = field(default_factory=PREREQUISITE_SCHEMA.to_frame)
    gate_only: tuple[str, ...] = ()  # the columns of `learners` that audiences may read, and models may not
    staff_events: pl.DataFrame | None = None  # only for a store, which keeps them for an overrule

    def __repr__(self) -> str:
        return f"Dataset({self.summary()})"

    def summary(self) -> str:
        learners, items = (counted(self.events[noun].n_unique(), noun) for noun in ("learner", "item"))
        return f"{counted(len(self.events), 'event')} by {learners} on {items}"

    def learner_table(self) -> pl.DataFrame:
        """Everyone in the log, then everyone else in the learners table, with their attributes."""
        ids = self.events.select("learner")
        if self.learners is None:
            return ids.unique(maintain_order=True)
        ids = pl.concat([ids, self.learners.select("learner")]).unique(maintain_order=True)
        return ids.join(self.learners, on="learner", how="left", maintain_order="left")

    def encoded(self, schema: AttributeSchema | None = None, process_group: ProcessGroup = SINGLE_PROCESS) -> Log:
        """The same data as arrays, with a row for each learner in `learner_table`."""
        learner_table = self.learner_table()
        catalogue = Catalogue.of(self.items, pl.concat(process_group.each(self.events["item"].unique())))
        if process_group.sum(int(self.report.is_full_catalogue)):
            catalogue = catalogue.with_hidden(catalogue.ids[self.report.listed_items :])
        schema = schema or AttributeSchema.infer(learner_table, self.gate_only)
        histories = histories_of(self.events, learner_table["learner"], catalogue, self.weights)
        return Log(Queries(histories, schema.encode(learner_table)), catalogue, schema, process_group)

    @cached_property
    def training_log(self) -> TrainingLog:
        return TrainingLog.of(self.encoded(), self.prerequisites)

    def events_with_choices(self) -> pl.DataFrame:
        """The events, each with the id of its `course` and whether it `is_choice`, which scorers learn from."""
        log, learners = self.training_log, positions(self.events["learner"], self.learner_table()["learner"])
        in_log = learners.rank("ordinal").to_numpy() - 1
        courses = log.courses.of_item[log.recorded.histories.events.items[in_log]]
        return self.events.with_columns(
            course=log.recorded.catalogue.ids.gather(courses), is_choice=log.is_choice[in_log]
        )


def positions(values: pl.Series, among: pl.Series) -> pl.Series:
    """Each value's index in a series of distinct ids; null if it is not there."""
    return values.cast(pl.Enum(among), strict=False).to_physical().cast(pl.Int64)


def histories_of(
    events: pl.DataFrame, learners: pl.Series, catalogue: Catalogue, weights: Mapping[str, float]
) -> Histories:
    """A history for each of `learners`, from events that are in order. Other learners and items are left out."""
    numbered = events.with_columns(positions(events["learner"], learners), positions(events["item"], catalogue.ids))
    grouped = numbered.drop_nulls(["learner", "item"]).sort("learner", maintain_order=True)
    return Histories.of(
        lengths=np.bincount(grouped["learner"].to_numpy(), minlength=len(learners)),
        items=grouped["item"].to_numpy(),
        times=grouped["time"].to_numpy(),
        types=grouped["type"].to_physical().to_numpy(),
        ratings=grouped["rating"].to_numpy(),
        weights=weights,
    )


def events_in(histories: Histories, learners: pl.Series, catalogue: Catalogue) -> pl.DataFrame:
    """The inverse of `histories_of`, learner after learner."""
    rows, at = histories.flat()
    events = histories.events[at]
    columns = {
        "learner": learners.gather(rows),
        "item": catalogue.ids.gather(events.items),
        "time": events.times,
        "type": pl.Series(EVENT_TYPES, dtype=EventType).gather(events.types),
        "rating": events.ratings,
    }
    return pl.DataFrame(columns, schema=EVENT_SCHEMA, nan_to_null=True)
