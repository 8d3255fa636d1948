"""An error refers to an option, and each interface words it."""

import pickle

import pytest

from nextlesson.errors import InputError, Option
from nextlesson.service.console.advice import for_console


@pytest.mark.parametrize(
    ("option", "flag", "field"),
    [
        (Option("id_map"), "--id-map", "an “Id map”"),
        (Option("dates", ("day-first", "month-first")), "--dates day-first or --dates month-first", "“Dates”"),
        (Option("column", ("NAME",), "learner"), "--column learner=NAME", "“Learner column”"),
        (Option("column", role="item"), "--column item=", "“Item column”"),
        (Option("query"), "--query", "--query"),  # the form has no such field
    ],
)
def test_an_option_is_a_flag_or_a_field_also_after_pickling(option, flag, field):
    error = pickle.loads(pickle.dumps(InputError("Use ", option, ".")))
    assert str(error) == f"Use {flag}."
    assert for_console(error).startswith(f"Use {field}")


def test_text_from_a_file_is_never_reworded():
    text = "Its columns are: --dates, {level}, %s."
    assert str(InputError(text)) == for_console(InputError(text)) == text
