"""A generated academy, for trying the product and for testing it. None of its people or companies exist."""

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
    events: list[tuple[str, str, datetime, str, int | None]] = []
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


def _catalogue() -> pl.DataFrame:
    rows = [
        (f"{track}-{number}", title, track, ("beginner", "intermediate", "advanced")[(number - 1) // 3])
        for track, titles in TRACKS.items()
        for number, title in enumerate(titles.split(", "), 1)
    ]
    rows += [
        (f"compliance-{number}", title, "compliance", "beginner") for number, title in enumerate(COMPANIES.values(), 1)
    ]
    audiences = {f"compliance-{number}": f"company={company}" for number, company in enumerate(COMPANIES, 1)}
    return pl.DataFrame(rows, schema=["item", "title", "track", "level"], orient="row").with_columns(
        audience=pl.col("item").replace_strict(audiences, default=None),
        closes=pl.col("item").replace_strict({CLOSED_ITEM: CLOSED_ON}, default=None),
    )
