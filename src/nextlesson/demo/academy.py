"""A generated academy, for trying the product and for testing it. None of its people or companies exist."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

# A track's courses, in the order in which they build on each other.
TRACKS = {
    "data": "Spreadsheet Basics, Pivot Tables, Introduction to SQL, SQL Joins, Charts That Explain, "
    "Statistics for Analysts, Python for Data, Forecasting",
    "web": "HTML and CSS, JavaScript Basics, Version Control with Git, Building Web APIs, Automated Testing, "
    "Web Accessibility, Containers, Web Performance",
    "security": "Security Basics, Networks Explained, Linux Administration, Identity and Access, Threat Modelling, "
    "Secure Coding, Cloud Security, Incident Response",
    "leadership": "First-Time Manager, Giving Feedback, Running Meetings, Delegating Well, Coaching Your Team, "
    "Hiring and Interviewing, Leading Change, Setting Strategy",
    "sales": "Sales Foundations, Finding Prospects, Discovery Calls, Product Demonstrations, Handling Objections, "
    "Negotiating Deals, Managing Accounts, Planning a Sales Territory",
    "design": "Design Principles, Colour and Type, User Research, Sketching Wireframes, Building Prototypes, "
    "Usability Testing, Design Systems, Writing for Interfaces",
}
JOBS = {
    "analyst": ("data", "web"),
    "developer": ("web", "security"),
    "administrator": ("security", "data"),
    "manager": ("leadership", "data"),
    "salesperson": ("sales", "leadership"),
    "designer": ("design", "web"),
}
COMPANIES = {"Example Bank": "Financial Conduct", "Example Clinic": "Patient Privacy", "Example Works": "Site Safety"}
PREREQUISITES = (
    ("data-4", "data-3", None),
    ("data-8", "data-6", None),
    ("data-8", "data-4", "a way to query data"),
    ("data-8", "data-7", "a way to query data"),
    ("web-4", "web-2", None),
    ("security-6", "security-5", None),
    ("security-6", "web-2", None),
    ("sales-6", "sales-5", None),
)
NEW_ITEM = ("data-9", "SQL Window Functions", "data", "intermediate")
CLOSED_ITEM, CLOSED_ON = "web-8", "2025-06-30"
# Everyone is enrolled in the first at once, and no event says that it is assigned. Those on the second say so.
BULK_ITEM, ASSIGNED_ITEM = ("conduct", "Code of Conduct"), ("first-aid", "First Aid")
BULK_TIME = datetime(2025, 11, 3, 6, tzinfo=UTC)
# A workshop with a new id for each run: its id, its term, and the day on which it began. The last is yet to be taken.
WORKSHOP = "Presenting Well"
RUNS = (("ws-1", "Spring 2025", "2025-03-03"), ("ws-2", "Autumn 2025", "2025-09-01"), ("ws-3", "Spring 2026", None))
RUN_LENGTH = timedelta(days=60)
Event = tuple[str, str, datetime, str, int | None]
OPENING_DAY = datetime(2025, 1, 6, 9, tzinfo=UTC)


@dataclass(frozen=True)
class Academy:
    events: pl.DataFrame
    items: pl.DataFrame
    learners: pl.DataFrame
    prerequisites: pl.DataFrame
    new_items: pl.DataFrame  # to be added after training


def generate_academy(learners: int = 1200, seed: int = 0) -> Academy:
    """Most learners follow the track of their job, skipping and straying. One in twenty has yet to take anything."""
    random = np.random.default_rng(seed)
    people = []
    events: list[Event] = []
    for number in range(1, learners + 1):
        learner, job, company = (
            f"learner-{number}",
            str(random.choice(list(JOBS))),
            int(random.integers(len(COMPANIES))),
        )
        people.append((learner, job, list(COMPANIES)[company]))
        time = OPENING_DAY + timedelta(days=int(random.integers(300)))
        for item in _courses_taken(job, company, random) if number % 20 else ():
            time += timedelta(minutes=int(random.exponential(6 * 24 * 60)) + 1)
            events.append((learner, item, time, "enrol", None))
            time += timedelta(minutes=int(random.exponential(2 * 24 * 60)) + 1)
            outcome = str(random.choice(["complete", "fail", "withdraw"], p=[0.9, 0.05, 0.05]))
            events.append((learner, item, time, outcome, int(random.integers(3, 6)) if outcome == "complete" else None))
    jobs = {learner: job for learner, job, _ in people}
    events += [*_workshop_events(events, random), *_assigned_events(events, jobs, random)]
    schema = {"learner": str, "item": str, "time": pl.Datetime("us", "UTC"), "type": str, "rating": int}
    return Academy(
        events=pl.DataFrame(events, schema=schema, orient="row").sort("time", maintain_order=True),  # type: ignore[arg-type]
        items=_catalogue(),
        learners=pl.DataFrame(people, schema=["learner", "job", "company"], orient="row"),
        prerequisites=pl.DataFrame(PREREQUISITES, schema=["item", "requires", "any_of"], orient="row"),
        new_items=pl.DataFrame([NEW_ITEM], schema=["item", "title", "track", "level"], orient="row"),
    )


def _courses_taken(job: str, company: int, random: np.random.Generator) -> list[str]:
    taken = [f"compliance-{company + 1}"] if random.random() < 0.3 else []
    reached = dict.fromkeys(TRACKS, 0)
    track = JOBS[job][int(random.random() < 0.15)]
    for _ in range(int(random.geometric(0.17))):
        if random.random() < 0.2:
            track = str(random.choice(JOBS[job] if random.random() < 0.7 else list(TRACKS)))
        reached[track] += int(random.geometric(0.8))
        if reached[track] <= len(TRACKS[track].split(", ")):
            taken.append(f"{track}-{reached[track]}")
    return taken


def _workshop_events(chosen: list[Event], random: np.random.Generator) -> Iterator[Event]:
    """Those who have just finished Running Meetings or Product Demonstrations often join the run that is open."""
    finished = {
        event[0]: event[2] for event in chosen if event[1] in ("leadership-3", "sales-4") and event[3] == "complete"
    }
    for learner, time in finished.items():
        for run, _, day in RUNS:
            if (
                day
                and time - RUN_LENGTH < (start := datetime.fromisoformat(day).replace(tzinfo=UTC))
                and random.random() < 0.7
            ):
                joined = max(time, start) + timedelta(minutes=int(random.integers(60, 7 * 24 * 60)))
                yield from [
                    (learner, run, joined, "enrol", None),
                    (learner, run, joined + timedelta(days=2), "complete", None),
                ]
                break


def _assigned_events(chosen: list[Event], jobs: dict[str, str], random: np.random.Generator) -> Iterator[Event]:
    arrivals = {event[0]: event[2] for event in reversed(chosen)}
    for learner, arrival in arrivals.items():
        given = [(BULK_ITEM[0], BULK_TIME, "enrol")] * (arrival < BULK_TIME)
        given += [(ASSIGNED_ITEM[0], arrival + timedelta(days=30), "assign")] * (jobs[learner] == "administrator")
        for item, time, kind in given:
            yield learner, item, time, kind, None
            if random.random() < 0.8:
                yield (
                    learner,
                    item,
                    time + timedelta(minutes=int(random.exponential(9 * 24 * 60)) + 60),
                    "complete",
                    None,
                )


def _catalogue() -> pl.DataFrame:
    rows = [
        (f"{track}-{number}", title, track, ("beginner", "intermediate", "advanced")[(number - 1) // 3])
        for track, titles in TRACKS.items()
        for number, title in enumerate(titles.split(", "), 1)
    ]
    rows += [
        (f"compliance-{number}", title, "compliance", "beginner") for number, title in enumerate(COMPANIES.values(), 1)
    ]
    rows += [(*each, "compliance", "beginner") for each in (BULK_ITEM, ASSIGNED_ITEM)]
    rows += [(run, f"{WORKSHOP} ({term})", "leadership", "intermediate") for run, term, _ in RUNS]
    ends = {run: str((datetime.fromisoformat(day) + 2 * RUN_LENGTH).date()) for run, _, day in RUNS if day}
    audiences = {f"compliance-{number}": f"company={company}" for number, company in enumerate(COMPANIES, 1)}
    return pl.DataFrame(rows, schema=["item", "title", "track", "level"], orient="row").with_columns(
        audience=pl.col("item").replace_strict(audiences, default=None),
        closes=pl.col("item").replace_strict({CLOSED_ITEM: CLOSED_ON, **ends}, default=None),
    )
