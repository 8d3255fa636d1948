"""A table that says which ids are the same person or course, where the files cannot."""

from dataclasses import dataclass, field

from nextlesson.sources.options import Options
from nextlesson.sources.side_tables import open_table


@dataclass(frozen=True)
class IdMap:
    """An id that maps to None is left out."""

    learners: dict[str, str | None] = field(default_factory=dict)
    items: dict[str, str | None] = field(default_factory=dict)


def read_id_map(options: Options) -> IdMap:
    found = IdMap(*(dict(options.earlier_ids.get(kind, {})) for kind in ("learners", "items")))
    if options.id_map is None:
        return found
    table = open_table(options.id_map, "id map", options)
    if not table.has("kind", "from", "to"):
        raise table.lacks(
            "'kind', 'from' and 'to'",
            "Each row says: this learner or item (kind) with this id (from) is that one (to).",
        )
    kind, source, target = table.matching(["kind", "from", "to"])
    kinds, sources, targets = table.text(kind).str.to_lowercase(), table.ids(source), table.ids(target)
    table.refuse_if(~kinds.is_in(["learner", "item"]).fill_null(False), kind, "Write learner or item.")
    table.refuse_if(sources.is_null(), source, "Fill it in or remove the row.")
    pair = kinds + " " + sources
    is_conflict = ~pair.is_first_distinct() & (pair + " " + targets.fill_null("")).is_first_distinct()
    table.refuse_if(is_conflict, source, "An earlier row maps that id to another: keep one of them.")
    for each, old, new in zip(kinds, sources, targets, strict=True):
        (found.learners if each == "learner" else found.items)[old] = new
    return found
