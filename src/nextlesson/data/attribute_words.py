"""Recognising a column that is about work or study, by its name. The vocabulary is `attribute_words.toml`."""

import tomllib
import unicodedata
from functools import cache
from importlib.resources import files

MAX_NAME = 100
_WITHOUT_STROKES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\N{LATIN SMALL LETTER DOTLESS I}": "i", "æ": "ae"})


def is_work_or_study(name: str) -> bool:
    """Whether the whole name is made of known words, at least one of which is about work or study.

    One unknown word can change the subject, as in "income level" and "native language". The name is segmented by the
    vocabulary rather than at its spaces and capitals: Chinese and German have none, and a store keeps names in lower
    case, yet must come to the same answer.
    """
    text, words = folded(name), _vocabulary()
    if len(text) > MAX_NAME:
        return False
    # By position: whether the text before it can be read with a word about work or study (True), or only without.
    reached = {0: False}
    for start in range(len(text)):
        for end in range(start + 1, len(text) + 1) if start in reached else ():
            piece = text[start:end]
            is_topic = piece in words["work_or_study"]
            is_link = start > 0 and (piece in words["endings"] or (piece in words["joining"] and end < len(text)))
            if is_topic or is_link or piece in words["neutral"] or piece.isdecimal():
                reached[end] = reached.get(end, False) or reached[start] or is_topic
    return reached.get(len(text), False)


def folded(text: str) -> str:
    """Only the letters and digits, in lower case and without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold())).translate(_WITHOUT_STROKES)


@cache
def _vocabulary() -> dict[str, frozenset[str]]:
    kinds = tomllib.loads(files(__package__).joinpath("attribute_words.toml").read_text("utf-8"))
    return {kind: frozenset(map(folded, " ".join(terms.values()).split())) for kind, terms in kinds.items()}
