"""`nextlesson suggest-prerequisites`."""

import nextlesson as nl
from nextlesson.cli import options
from nextlesson.cli.inputs import Inputs, ReadOptions
from nextlesson.cli.inspect import read_and_report
from nextlesson.cli.terminal import notice


def suggest_prerequisites(inputs: Inputs, read_options: ReadOptions, output: options.Output = None) -> None:
    """Propose prerequisites from the order in which learners take things, for a teacher to edit."""
    from nextlesson.cli.results import write_results

    options.check_output(output, *inputs.paths)
    write_results(nl.suggest_prerequisites(read_and_report(inputs, read_options)), output)
    notice("Nothing is enforced. Keep the rows that are real prerequisites, and give the table as --prerequisites.")
