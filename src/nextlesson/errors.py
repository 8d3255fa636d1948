"""The exceptions that nextlesson raises on purpose. Each message names the cause and the way out."""

from typing import NamedTuple


class Option(NamedTuple):
    """A reading option that a message refers to. It prints as its command-line flag."""

    name: str
    values: tuple[str, ...] = ()  # to suggest
    role: str = ""  # of the option `column`: "learner", "item" and so on

    def __str__(self) -> str:
        flag = f"--{self.name.replace('_', '-')} {self.role and f'{self.role}='}"
        return " or ".join(flag + value for value in self.values) or flag.rstrip()


class NextlessonError(Exception):
    """Base of all the others."""


class InputError(NextlessonError, ValueError):
    """A file, frame or argument cannot be used as given. Its arguments are the message's parts: text and `Option`s."""

    def __str__(self) -> str:
        return "".join(map(str, self.args))


class ModelFileError(NextlessonError):
    """A model file is missing, damaged or from a later release."""


class TrainingError(NextlessonError):
    """Training did not produce a usable model."""


class StoreError(NextlessonError):
    """The service's database cannot be reached or written."""
