"""`nextlesson demo`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import nextlesson as nl
from nextlesson.cli.terminal import notice, progress_bar

if TYPE_CHECKING:
    from nextlesson.sources.academy import Academy

MARKER = "GENERATED.txt"
SHOWN = 5


def demo(folder: Annotated[Path, typer.Option(help="Where to leave the example files.")] = Path("demo")) -> None:
    """Generate a small academy, train on it, and show some learners' next courses."""
    from nextlesson.sources.academy import generate_academy

    academy = generate_academy()
    _write(academy, folder)
    data = nl.read(folder / "events.csv", items=folder / "items.csv", learners=folder / "learners.csv")
    print(f"A generated academy, with no real people in it: {data.summary()}.", flush=True)
    notice("Training. The first run also compiles a few loops, which takes about twenty seconds.")
    with progress_bar() as progress:
        model = nl.train(data, progress=progress)
    model.save(folder / "academy.model")

    titles = dict(academy.items.select("item", "title").iter_rows())
    for learner, job, company in _examples(academy, model):
        print(f"\n{learner}, {job} at {company}")
        print("  Has taken:", " > ".join(titles[item] for item in model.history(learner)) or "nothing yet (a newcomer)")
        for rank, found in enumerate(model.recommend(learner, k=SHOWN), 1):
            print(f"  {rank}. {found.title:<28} {found.reason}")

    command = "nextlesson" if sys.argv[0].endswith(".py") else sys.argv[0]
    path = shlex.quote(str(folder / "academy.model"))
    print(f"\nOn this generated data, {model.quality}")
    print(f"\nThe files in {folder} show the formats. Try:\n  {command} recommend {path} --history data-1,data-2")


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
    wanted = (("analyst", 3), ("developer", 5), ("salesperson", 1), ("designer", 0))
    return [
        next(row for row in academy.learners.iter_rows() if row[1] == job and len(model.history(row[0])) == length)
        for job, length in wanted
    ]
