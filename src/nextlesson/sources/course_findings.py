"""What a log shows of how its courses are run, for `inspect`."""

from dataclasses import asdict
from typing import Any

from nextlesson.data.dataset import Dataset
from nextlesson.data.event_types import EventType


def course_findings(data: Dataset) -> dict[str, Any]:
    """Empty for a store's import, since the store infers these from all its sources together."""
    if data.events.is_empty() or data.events["type"].dtype != EventType or "id" in data.events.columns:
        return {"assignments": [], "assigned": {}, "learns_from_assigned": False, "runs": []}
    log = data.training_log
    catalogue, courses = log.recorded.catalogue, log.courses
    is_overruled = courses.in_any_run(catalogue.column("assigned").is_not_null().to_numpy())
    return {
        "assignments": [
            asdict(each) | {"title": catalogue.titles[number], "evidence": each.evidence}
            for each in log.assignments
            if not is_overruled[number := catalogue.numbers[each.item]]
        ],
        "assigned": log.assigned_learners_by_id,
        "learns_from_assigned": log.keeps_assigned,
        "runs": [
            {
                "title": catalogue.titles[runs[0]],
                "items": [catalogue.labels[run][0] for run in runs],
                "is_inferred": not courses.is_stated[runs].all(),
            }
            for runs in courses.groups()
        ],
    }
