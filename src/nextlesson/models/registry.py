"""The models by name. A new scorer is one file and one line here."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from nextlesson.errors import InputError

if TYPE_CHECKING:
    from nextlesson.models.base import AnyScorer, Settings

# Named rather than imported, so that a command loads only the model that it uses.
MODELS = {
    "auto": "models.auto.scorer:Auto",
    "deep-sequence": "models.neural.deep_sequence:DeepSequence",
    "hybrid": "models.hybrid:Hybrid",
    "popular": "models.baselines.popular:Popular",
    "svd": "models.baselines.svd:Svd",
    "neural-mf": "models.neural.neural_mf:NeuralMf",
    "youtube": "models.neural.youtube:YouTube",
    "autorec": "models.neural.autorec:AutoRec",
    "din": "models.neural.din:Din",
    "ddpg": "models.neural.ddpg:Ddpg",
    "bpr": "models.baselines.bpr:Bpr",
    "knn": "models.baselines.knn:Knn",
    "tfidf": "models.baselines.tfidf:Tfidf",
    "tfidf-svd": "models.baselines.tfidf_svd:TfidfSvd",
    "wide-sequence": "models.neural.wide_sequence:WideSequence",
    "transitions": "models.signals.transitions:Transitions",
    "trending": "models.signals.trending:Trending",
    "starters": "models.signals.starters:Starters",
}


def scorer_type(name: str) -> "type[AnyScorer]":
    if name not in MODELS:
        raise InputError(f"There is no model named {name!r}. Choose from: {', '.join(MODELS)}.")
    module, _, attribute = MODELS[name].partition(":")
    found: type[AnyScorer] = getattr(import_module(f"nextlesson.{module}"), attribute)
    return found


def settings_of(name: str, changes: Mapping[str, Any] | None = None) -> "Settings":
    """The model's default settings with the given ones in their place."""
    from pydantic import ValidationError

    settings_type = scorer_type(name).settings_type
    try:
        return settings_type.model_validate(changes or {})
    except ValidationError as error:
        problems = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        known = ", ".join(settings_type.model_fields) or "none"
        raise InputError(f"Bad settings for {name!r}: {problems}. Its settings are: {known}.") from None
