"""The settings of every network that trains with early stopping."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from nextlesson.models.base import Settings, Tuned

PLAIN_SGD_RATE = 0.3  # Adam scales its steps; plain SGD needs a far larger rate to move at all


class TrainingSettings(Settings):
    optimiser: Literal["adam", "sgd"] = "adam"
    learning_rate: Annotated[float, Tuned((0.001, 0.002, 0.005, 0.01, 0.02))] = Field(default=0.005, gt=0)
    weight_decay: Annotated[float, Tuned((0.0, 0.01, 0.05, 0.2, 0.5))] = Field(default=0.05, ge=0)  # Adam only
    batch: int = Field(default=256, ge=1)
    most_epochs: int = Field(default=40, ge=1)
    patience: int = Field(default=3, ge=1)  # epochs with no better validation loss before training stops

    @model_validator(mode="before")
    @classmethod
    def _suit_the_rate_to_the_optimiser(cls, given: Any) -> Any:
        is_sgd = isinstance(given, dict) and given.get("optimiser") == "sgd"
        return {"learning_rate": PLAIN_SGD_RATE, **given} if is_sgd else given
