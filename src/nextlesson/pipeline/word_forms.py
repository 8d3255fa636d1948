"""Whether two words are forms of one word, as "API" and "APIs" are, and "Excel" and "excellence" are not."""

import re
from collections.abc import Sequence

import polars as pl
import Stemmer

LANGUAGES = ("english", "french", "spanish", "german", "portuguese", "italian", "dutch")
MIN_SHARED = 5  # letters, outside English: the text's language is unknown, and in Spanish "data" is a form of "date"
_INFLECTION = re.compile(r".{0,2}|.?(ing|ings|ed|er|ers)")


def without_accents(words: pl.Expr) -> pl.Expr:
    """Marks that are part of a letter in other scripts, such as Japanese or Hindi, stay."""
    return words.str.normalize("NFKD").str.replace_all(r"[\x{300}-\x{36f}]", "").str.normalize("NFC")


def forms_of(word: str, words: Sequence[str]) -> set[str]:
    """Those of `words` that have the same stem."""
    found = {word} & set(words)
    for language in LANGUAGES:
        stemmer = Stemmer.Stemmer(language)  # threads cannot share one
        stem, least = stemmer.stemWord(word), 0 if language == "english" else MIN_SHARED
        for other, other_stem in zip(words, stemmer.stemWords(words), strict=True):
            if other_stem == stem and word[:least] == other[:least] and _keeps_meaning(stem, word, other):
                found.add(other)
    return found


def _keeps_meaning(stem: str, *pair: str) -> bool:
    """A word that is its own stem is often a name, and then only an inflection of it means the same."""
    return stem not in pair or all(_INFLECTION.fullmatch(word.removeprefix(stem.removesuffix("e"))) for word in pair)
