"""The exceptions that nextlesson raises on purpose. Each message names the cause and the way out."""


class NextlessonError(Exception):
    """Base of all the others."""


class InputError(NextlessonError, ValueError):
    """A file, frame or argument cannot be used as given."""


class ModelFileError(NextlessonError):
    """A model file is missing, damaged or from a later release."""


class TrainingError(NextlessonError):
    """Training did not produce a usable model."""


class StoreError(NextlessonError):
    """The service's database cannot be reached or written."""
