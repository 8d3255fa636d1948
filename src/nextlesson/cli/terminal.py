"""Progress and notices, which go to standard error."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache


def printable(text: str) -> str:
    """Control characters in someone's title or id must not reach the terminal as commands."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def notice(text: str) -> None:
    print(printable(text), file=sys.stderr)


_notice_once = cache(notice)


def counter(things: str) -> Callable[[int], None]:
    """For work of unknown length: a line whenever the count has doubled."""
    shown: set[int] = set()

    def report(count: int) -> None:
        if count >= 16 and count.bit_length() not in shown:
            shown.add(count.bit_length())
            notice(f"{count:,} {things} so far")

    return report


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _notice_once(f"Note: {record.getMessage()}")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal; elsewhere, a line for each quarter of the work."""
    if not sys.stderr.isatty():
        quarters: set[int] = set()

        def report(step: str, done: float) -> None:
            if int(4 * done) not in quarters:
                quarters.add(int(4 * done))
                notice(f"{done:4.0%} {step}")

        yield report
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=5) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda step, done: bar.update(task, description=step, completed=done)
