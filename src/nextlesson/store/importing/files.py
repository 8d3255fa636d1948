"""The files of one import, and the digests by which the same input is recognised."""

import hashlib
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from nextlesson.files import StrPath
from nextlesson.sources.mapping import read_mapping


@dataclass(frozen=True)
class Files:
    events: Sequence[StrPath] = ()
    items: StrPath | None = None
    learners: StrPath | None = None
    prerequisites: StrPath | None = None
    weights: Mapping[str, float] = field(default_factory=dict)
    use_attributes: Collection[str] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    adds_prerequisites: bool = False  # to those of earlier files, which they otherwise replace

    @property
    def names(self) -> list[str]:
        """Without folders, and without a database's URL, which may hold a password."""
        given = filter(None, (*self.events, *self._side_tables))
        return ["a database query" if "://" in os.fspath(each) else Path(each).absolute().name for each in given]

    @cached_property
    def events_digest(self) -> str | None:
        """None where the input can be read only once, as a query or a pipe can."""
        return _contents_digest(self.events)

    @cached_property
    def digest(self) -> str | None:
        """Of the files and of the options that were given."""
        contents = [self.events_digest, *(_contents_digest([path] if path else []) for path in self._side_tables)]
        options = {name: value for name, value in self.options.items() if name not in ("id_map", "mapping")}
        if "mapping" in self.options:  # by what it says, wherever its file is
            options["mapping"] = read_mapping(self.options["mapping"])
        given = options, dict(self.weights), sorted(self.use_attributes), self.adds_prerequisites
        return None if None in contents else digest_of(contents, given)

    @property
    def _side_tables(self) -> list[StrPath | None]:
        return [self.items, self.learners, self.prerequisites, self.options.get("id_map")]


def digest_of(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()


def _contents_digest(sources: Iterable[StrPath]) -> str | None:
    digests = []
    for source in map(Path, sources):
        try:
            if not (source.is_dir() or source.is_file()):
                return None
            for path in filter(Path.is_file, source.rglob("*") if source.is_dir() else [source]):
                with path.open("rb") as file:
                    digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        except OSError:  # the reader says what is wrong
            return None
    return digest_of(sorted(digests))
