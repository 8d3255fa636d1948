"""`nextlesson demo`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import nextlesson as nl
from nextlesson.cli.course_findings import course_lines
from nextlesson.cli.terminal import notice, progress_bar

if TYPE_CHECKING:
    from nextlesson.demo.academy import Academy

MARKER = "GENERATED.txt"
SHOWN = 5


def demo(folder: Annotated[Path, typer.Option(help="Where to leave the example files.")] = Path("demo")) -> None:
    """Generate a small academy, train on it, and show some learners' next courses."""
    from nextlesson.demo.academy import generate_academy

    academy = generate_academy()
    _write(academy, folder)
    tables = {name: folder / f"{name}.csv" for name in ("items", "learners", "prerequisites")}
    data = nl.read(folder / "events.csv", **tables)  # type: ignore[arg-type]
    print(f"A generated academy, with no real people in it: {data.summary()}.", flush=True)
    notice("Training. The first run also compiles a few loops, which takes about half a minute.")
    with progress_bar() as progress:
        model = nl.train(data, progress=progress)
    model.save(folder / "academy.model")

    titles = dict(academy.items.select("item", "title").iter_rows())
    examples = _examples(academy, model)
    for learner, job, company in examples:
        taken = " > ".join(titles[item] for item in model.history(learner)) or "nothing yet (a newcomer)"
        _show(f"{learner}, {job} at {company}\n  Has taken: {taken}", model.recommend(learner, k=SHOWN))
    _show_tutoring(model, data, folder, examples[0][0], academy.learners["learner"].to_list())

    command = "nextlesson" if sys.argv[0].endswith(".py") else sys.argv[0]
    path = shlex.quote(str(folder / "academy.model"))
    print(f"\nOn this generated data, {model.quality}")
    print(f"\nThe files in {folder} show the formats. Try:\n  {command} recommend {path} --history data-1,data-2")


def _show_tutoring(
    model: "nl.Recommender", data: "nl.Dataset", folder: Path, analyst: str, everyone: list[str]
) -> None:
    print("\nThe rules hold on every list: a company's own course goes only to its staff, Web Performance has closed,")
    print("and SQL Joins waits until Introduction to SQL is completed.")
    print("\nWhat the log shows of how courses are run")
    for label, text in course_lines(nl.inspect(data)):
        print(f"  {label:<11}{text}")
    resuming = next(learner for learner in everyone if len({each.why.kind for each in model.unfinished(learner)}) > 1)
    _show(f"For {resuming} to continue", model.unfinished(resuming))
    _show(
        "After Running Meetings: the workshop's open run, which no one has taken yet",
        model.recommend(history=["leadership-3"], k=3),
    )
    _show(f"The path to Forecasting for {analyst}", model.path(analyst, "data-8"))
    _show('A newcomer who is interested in "sql, usability"', model.recommend(interests="sql, usability", k=3))
    varied = model.recommend(history=["sales-1"], where={"level": "beginner"}, variety=1, k=3, language="fr")
    _show("Beginners' courses after Sales Foundations, with variety, and reasons in French", varied)
    grown = model.with_tables(items=folder / "new_items.csv")
    _show("After SQL Joins, with a course added since training", grown.recommend(history=["data-3", "data-4"], k=SHOWN))
    print("\nWhom to invite to the new course")
    for rank, learner, reason in grown.learners_for("data-9", 3).select("rank", "learner", "reason").rows():
        print(f"  {rank}. {learner:<30} {reason}")
    print("\nPrerequisites that the log suggests, for a teacher to judge")
    for row in nl.suggest_prerequisites(data).sort("learners", descending=True).head(3).iter_rows(named=True):
        print(
            f"  {row['requires_title']} before {row['title']}: {row['took_it_first']} of its {row['learners']} learners"
        )


def _show(heading: str, found: "list[nl.Recommendation]") -> None:
    print(f"\n{heading}")
    for rank, each in enumerate(found, 1):
        print(f"  {rank}. {each.title:<30} {each.reason}")


def _write(academy: "Academy", folder: Path) -> None:
    from nextlesson.files import write_atomically

    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / MARKER).exists():
            raise nl.InputError(f"{folder} holds other files. Name a new or empty folder with --folder.")
        (folder / MARKER).write_text(
            "`nextlesson demo` generated these files, and overwrites them. No one in them exists.\n"
        )
    except OSError as error:
        raise nl.InputError(f"Cannot use the folder {folder}: {error.strerror}. Name another with --folder.") from None
    for name, table in vars(academy).items():
        with write_atomically(folder / f"{name}.csv") as file:
            table.write_csv(file, datetime_format="%Y-%m-%dT%H:%M:%SZ")


def _examples(academy: "Academy", model: "nl.Recommender") -> list[tuple[str, str, str]]:
    """Learners with different jobs and histories of different lengths, the last of them a newcomer."""
    wanted = (("analyst", 4), ("developer", 6), ("salesperson", 2), ("designer", 0))
    return [
        next(row for row in academy.learners.iter_rows() if row[1] == job and len(model.history(row[0])) == length)
        for job, length in wanted
    ]
