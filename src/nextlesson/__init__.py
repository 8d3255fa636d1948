"""What should this learner take next, and why?"""

from importlib import import_module
from typing import TYPE_CHECKING

from nextlesson.errors import InputError, ModelFileError, NextlessonError, TrainingError

if TYPE_CHECKING:
    from nextlesson.data.dataset import Dataset
    from nextlesson.evaluation.results import Evaluation
    from nextlesson.evaluation.running import evaluate
    from nextlesson.ranking.quality import Quality
    from nextlesson.ranking.recommender import Recommendation, Recommender, load, train
    from nextlesson.sources.inspection import inspect
    from nextlesson.sources.reading import read

__version__ = "0.1.0"
__all__ = [
    "Dataset",
    "Evaluation",
    "InputError",
    "ModelFileError",
    "NextlessonError",
    "Quality",
    "Recommendation",
    "Recommender",
    "TrainingError",
    "evaluate",
    "inspect",
    "load",
    "read",
    "train",
]

# Loaded on first use, so that `nextlesson --help` does not wait for the numerical libraries.
_HOMES = {
    "Dataset": "data.dataset",
    "Evaluation": "evaluation.results",
    "evaluate": "evaluation.running",
    "Quality": "ranking.quality",
    "Recommendation": "ranking.recommender",
    "Recommender": "ranking.recommender",
    "inspect": "sources.inspection",
    "load": "ranking.recommender",
    "read": "sources.reading",
    "train": "ranking.recommender",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'nextlesson' has no attribute {name!r}")
        return getattr(import_module(f"nextlesson.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
