"""Texts as vectors from a sentence-transformers model, for the extra `[text]`."""

from functools import cache
from typing import Any

import numpy as np

from nextlesson.data.arrays import Floats
from nextlesson.errors import InputError

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def sentence_vectors(model: str, texts: list[str]) -> Floats:
    return np.asarray(_loaded(model).encode(texts, normalize_embeddings=True, show_progress_bar=False), np.float32)


@cache
def _loaded(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError(
            "A text model needs sentence-transformers. Install nextlesson with the extra [text]."
        ) from None
    try:
        return SentenceTransformer(DEFAULT_MODEL if model == "multilingual" else model, device="cpu")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the text model {model!r}: {str(error).splitlines()[0]}") from None
