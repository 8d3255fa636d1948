"""A model and its settings, from a config file and from `--set`."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

import nextlesson as nl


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
    return Config(model=config.model, settings=config.settings | {name: _value(text) for name, text in changes.items()})


def _value(text: str) -> Any:
    """JSON where it is JSON, as in [64,32] or null; else the text itself."""
    try:
        return json.loads(text)
    except ValueError:
        return text
