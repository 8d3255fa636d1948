"""What should this learner take next, and why?"""

from importlib import import_module
from typing import TYPE_CHECKING

from nextlesson.errors import InputError as InputError
from nextlesson.errors import ModelFileError as ModelFileError
from nextlesson.errors import NextlessonError as NextlessonError
from nextlesson.errors import TrainingError as TrainingError

if TYPE_CHECKING:
    from nextlesson.data.dataset import Dataset as Dataset
    from nextlesson.data.quality import Quality as Quality
    from nextlesson.evaluation.evaluate import evaluate as evaluate
    from nextlesson.evaluation.results import Evaluation as Evaluation
    from nextlesson.pipeline.results import Recommendation as Recommendation
    from nextlesson.pipeline.wording import Reason as Reason
    from nextlesson.recommender import Recommender as Recommender
    from nextlesson.recommender import load as load
    from nextlesson.recommender import train as train
    from nextlesson.sources.inspection import inspect as inspect
    from nextlesson.sources.reading import read as read
    from nextlesson.training.suggested_prerequisites import suggest_prerequisites as suggest_prerequisites

__version__ = "0.2.0"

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
    __all__ = sorted([*_MODULES, "InputError", "ModelFileError", "NextlessonError", "TrainingError"])

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'nextlesson' has no attribute {name!r}")
        return getattr(import_module(f"nextlesson.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
