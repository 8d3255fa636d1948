"""A model and its settings, from a config file and from `--set`."""

import json
from pathlib import Path
from typing import Any, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

import nextlesson as nl
from nextlesson.models.registry import scorer_type


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str
    settings: dict[str, Any] = {}


def read_config(path: Path) -> Config:
    try:
        return Config.model_validate_json(path.read_bytes())
    except OSError as error:
        raise nl.InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise nl.InputError(f'{path} is not a config ({cause}). Write: {{"model": "svd", "settings": {{}}}}') from None


def chosen(model: str | None, path: Path | None, changes: dict[str, str]) -> Config:
    config = read_config(path) if path else Config(model=model or "auto")
    if model not in (None, config.model):
        raise nl.InputError(f"{path} is for the model {config.model!r}, not {model!r}. Leave out --model.")
    fields = scorer_type(config.model).settings_type.model_fields
    lists = {name for name, field in fields.items() if get_origin(field.annotation) is tuple}
    given = {name: _values(text) if name in lists else _value(text) for name, text in changes.items()}
    return Config(model=config.model, settings=config.settings | given)


def _values(text: str) -> list[Any]:
    """As 64,32 or [64,32]."""
    return [_value(each.strip()) for each in text.strip("[]").split(",") if each.strip()]


def _value(text: str) -> Any:
    """JSON where it is JSON, as in 0.5 or null; else the text itself."""
    try:
        return json.loads(text)
    except ValueError:
        return text
