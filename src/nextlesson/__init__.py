"""What should this learner take next, and why?"""

from importlib import import_module
from typing import TYPE_CHECKING

from nextlesson.errors import InputError, ModelFileError, NextlessonError, TrainingError

if TYPE_CHECKING:
    from nextlesson.data.dataset import Dataset
    from nextlesson.data.quality import Quality
    from nextlesson.evaluation.evaluate import evaluate
    from nextlesson.evaluation.results import Evaluation
    from nextlesson.pipeline.results import Recommendation
    from nextlesson.pipeline.wording import Reason
    from nextlesson.recommender import Recommender, load, train
    from nextlesson.sources.inspection import inspect
    from nextlesson.sources.reading import read
    from nextlesson.training.suggested_prerequisites import suggest_prerequisites

__version__ = "0.2.0"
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
_MODULES = {
    "Dataset": "data.dataset",
    "Evaluation": "evaluation.results",
    "Quality": "data.quality",
    "Reason": "pipeline.wording",
    "Recommendation": "pipeline.results",
    "Recommender": "recommender",
    "evaluate": "evaluation.evaluate",
    "inspect": "sources.inspection",
    "load": "recommender",
    "read": "sources.reading",
    "suggest_prerequisites": "training.suggested_prerequisites",
    "train": "recommender",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'nextlesson' has no attribute {name!r}")
        return getattr(import_module(f"nextlesson.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
