"""What should this learner take next, and why?"""

from importlib import import_module
from typing import TYPE_CHECKING

from nextlesson.errors import InputError, ModelFileError, NextlessonError, TrainingError

if TYPE_CHECKING:
    from nextlesson.api.answers import Recommendation
    from nextlesson.api.recommender import Recommender, load, train
    from nextlesson.data.dataset import Dataset
    from nextlesson.evaluation.results import Evaluation
    from nextlesson.evaluation.running import evaluate
    from nextlesson.ranking.quality import Quality
    from nextlesson.sources.inspection import inspect
    from nextlesson.sources.reading import read
    from nextlesson.tutoring.suggestions import suggest_prerequisites
    from nextlesson.tutoring.wording import Reason

__version__ = "0.1.0"
__all__ = [
    "Dataset",
    "Evaluation",
    "InputError",
    "ModelFileError",
    "NextlessonError",
    "Quality",
    "Reason",
    "Recommendation",
    "Recommender",
    "TrainingError",
    "evaluate",
    "inspect",
    "load",
    "read",
    "suggest_prerequisites",
    "train",
]

# Loaded on first use, so that `nextlesson --help` does not wait for the numerical libraries.
_HOMES = {
    "Dataset": "data.dataset",
    "Evaluation": "evaluation.results",
    "Quality": "ranking.quality",
    "Reason": "tutoring.wording",
    "Recommendation": "api.answers",
    "Recommender": "api.recommender",
    "evaluate": "evaluation.running",
    "inspect": "sources.inspection",
    "load": "api.recommender",
    "read": "sources.reading",
    "suggest_prerequisites": "tutoring.suggestions",
    "train": "api.recommender",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'nextlesson' has no attribute {name!r}")
        return getattr(import_module(f"nextlesson.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
