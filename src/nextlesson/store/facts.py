"""What each source has said of an item or a learner, and which statement counts.

A source changes only what it says. The latest statement on a cell counts, with two exceptions. A file that repeats what
the file before it said makes no statement. And a restriction is lifted only by a source of at least the same rank.
"""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
import polars as pl

from nextlesson.store.database import as_json

LABEL, FILE, KEY, CONSOLE = range(4)  # by rising rank
_CHANGING = ("hidden", "closes")  # the labels of which the latest counts
Cells = Mapping[str, str | None]  # None empties a cell


class Source(NamedTuple):
    kind: int
    id: str


BY_HAND = Source(CONSOLE, "console")


class Fact(msgspec.Struct, array_like=True, frozen=True):
    kind: int
    sources: list[str]  # imports that say the same share a fact
    cells: dict[str, str | None]
    is_label: bool = False  # what events say of an item: it only fills gaps, except for `_CHANGING`
    inherited_by: str = ""  # the source that merged another id, whose fact this was, into this one
    time: float = 0  # for a key or the console, whose facts change


decode = msgspec.json.Decoder(list[Fact]).decode


def cells_by_id(table: pl.DataFrame) -> dict[str, Cells]:
    """The ids are in the first column."""
    key = table.columns[0]
    return {row.pop(key): row for row in table.iter_rows(named=True)}


def added(facts: Sequence[Fact], source: Source, cells: Cells, *, is_label: bool = False) -> list[Fact]:
    """A key's or the console's statement replaces its own earlier one. An import's is kept whole, for an undo."""
    alike = [each for each in facts if (each.kind, each.is_label, each.inherited_by) == (source.kind, is_label, "")]
    if source.kind == FILE and alike and alike[-1].cells == cells:
        shared = msgspec.structs.replace(alike[-1], sources=[*alike[-1].sources, source.id])
        return [shared if each is alike[-1] else each for each in facts]
    own = [each for each in alike if each.sources == [source.id]]
    if is_label:
        said = {name: cell for each in own for name, cell in each.cells.items()}
        cells = {
            name: cell for name, cell in cells.items() if name not in said or (name in _CHANGING and said[name] != cell)
        }
    older = (_without_cells(each, cells) if each in own else each for each in facts)
    new = Fact(source.kind, [source.id], dict(cells), is_label, time=0 if source.kind == FILE else time.time())
    return _without_empty([*older, new])


def replaced(facts: Sequence[Fact], source: Source, cells: Cells) -> list[Fact]:
    """For a sync, which is one import that speaks many times. Only its latest statement on each cell is kept."""
    kept = [_without_cells(each, cells) if each.sources == [source.id] else each for each in facts]
    return [
        *(each for each in kept if each.cells or each.sources != [source.id]),
        Fact(FILE, [source.id], dict(cells), time=0.0),
    ]


def inherited(facts: Sequence[Fact], source: Source) -> list[Fact]:
    """For the id that these facts' own id is merged into. That a merged id was hidden by its platform stays behind."""
    kept = (_without_cells(each, _CHANGING * each.is_label) for each in facts)
    return [msgspec.structs.replace(each, inherited_by=source.id) for each in kept]


def without(facts: Sequence[Fact], sources: Collection[str]) -> list[Fact]:
    kept = (
        msgspec.structs.replace(each, sources=[one for one in each.sources if one not in sources]) for each in facts
    )
    return [each for each in kept if each.sources and each.inherited_by not in sources]


def merged(from_backup: Sequence[Fact], facts: Sequence[Fact]) -> list[Fact]:
    """An import's facts never change. Of a key's or the console's statements on one cell, the later one is kept."""
    imports = {source for each in facts if each.kind == FILE for source in each.sources}
    both, said = [*without(from_backup, imports), *facts], dict[tuple[object, ...], set[str]]()
    for place, fact in sorted(enumerate(both), key=lambda pair: (pair[1].time, pair[0]), reverse=True):
        if fact.kind != FILE:
            later = said.setdefault((*fact.sources, fact.is_label, fact.inherited_by), set())
            both[place] = _without_cells(fact, later)
            later.update(fact.cells)
    return _without_empty(both)


def merge_mark(source: Source) -> Fact:
    """It parts an id's own facts from those that came once another id was merged into it."""
    return Fact(FILE, [source.id], {}, is_label=True, inherited_by=source.id)


def restrictions(facts: Sequence[Fact]) -> list[Fact]:
    kept = (
        _without_cells(each, [name for name, cell in each.cells.items() if not _restricts(name, cell)])
        for each in facts
    )
    return [each for each in kept if each.cells]


def as_columns(facts: Sequence[Fact]) -> dict[str, str]:
    return {"facts": as_json(facts), "cells": as_json(dict(sorted(resolved(facts).items())))}


def resolved(facts: Sequence[Fact]) -> dict[str, str]:
    cells: dict[str, str | None] = {}
    labels: dict[str, str | None] = {}
    ranks: dict[str, int] = {}
    is_inherited: dict[str, bool] = {}
    from_files: dict[tuple[str, bool, str], str | None] = {}
    for fact in sorted(facts, key=lambda each: not each.inherited_by):
        for name, cell in fact.cells.items():
            if fact.is_label and name not in _CHANGING:
                labels.setdefault(name, cell)
                continue
            if fact.kind == FILE:
                # The first file to list an item under a new id does not show it just by not hiding it.
                unsaid = "false" if name == "hidden" and is_inherited.get(name) else None
                if from_files.setdefault(key := (fact.inherited_by, fact.is_label, name), unsaid) == cell:
                    continue
                from_files[key] = cell
            rank = LABEL if fact.is_label else fact.kind
            if not _restricts(name, cells.get(name)) or rank >= ranks[name]:
                cells[name], ranks[name], is_inherited[name] = cell, rank, bool(fact.inherited_by)
    return {name: cell for each in (labels, cells) for name, cell in each.items() if cell is not None}


def _restricts(name: str, cell: str | None) -> bool:
    return cell == "true" if name == "hidden" else cell is not None and name in ("audience", "opens", "closes")


def _without_empty(facts: Iterable[Fact]) -> list[Fact]:
    """A file's fact stays, since it says that the file listed the id."""
    return [each for each in facts if each.cells or each.kind == FILE]


def _without_cells(fact: Fact, names: Collection[str]) -> Fact:
    return msgspec.structs.replace(fact, cells={name: cell for name, cell in fact.cells.items() if name not in names})
