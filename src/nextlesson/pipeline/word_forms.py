"""Whether two words are forms of one word, as "API" and "APIs" are, and "Excel" and "excellence" are not."""

import re
from collections.abc import Sequence

import polars as pl
import Stemmer

LANGUAGES = ("english", "french", "spanish", "german", "portuguese", "italian", "dutch")
MIN_SHARED = 5  # letters, outside English: the text's language is unknown, and in Spanish "data" is a form of "date"
_ENDING = re.compile(r"|[aeo]s?|[nsxy]|en|i?e[drs]s?|ings?|ors?|e?ments?|(at|s|t)?ions?|at(e[ds]?|ing)")


def normalised(text: pl.Expr) -> pl.Expr:
    """Without accents, and with names such as "C++", "Python3" and "e-learning" in the forms that people type."""
    # Marks that are part of a letter in other scripts, such as Japanese or Hindi, stay.
    text = text.str.to_lowercase().str.normalize("NFKD").str.replace_all(r"[\x{300}-\x{36f}]", "").str.normalize("NFC")
    text = (
        text.str.replace_all(r"(\w)\+\+", "${1}plusplus")
        .str.replace_all(r"(\w)#", "${1}sharp")
        .str.replace_all("ß", "ss")
    )
    return text.str.replace_all(r"\b(\p{L}{1,2})-(\p{L}+)", "$1$2 $2").str.replace_all(r"(\p{L}{3})(\d)", "$1 $2")


def forms_of(word: str, words: Sequence[str]) -> set[str]:
    """Those of `words` that have the same stem, and differ by an ending that keeps the meaning."""
    found = {word} & set(words)
    for language in LANGUAGES:
        stemmer = Stemmer.Stemmer(language)  # threads cannot share one
        stem, least = stemmer.stemWord(word), 0 if language == "english" else MIN_SHARED
        alike = (other for other, own in zip(words, stemmer.stemWords(words), strict=True) if own == stem)
        found.update(other for other in alike if word[:least] == other[:least] and _keeps_meaning(stem, word, other))
    return found


def _keeps_meaning(stem: str, *pair: str) -> bool:
    """A stemmer also joins "physics" and "physical", and "animation" and "animal"."""
    shorter, longer = sorted(pair, key=len)
    # The stem may lose its last letter, as in "coding", or double it, as in "planning".
    roots = (stem, stem[:-1], stem + stem[-1])
    endings = [[word.removeprefix(root) for root in roots if word.startswith(root)] for word in pair]
    return longer in (shorter + "s", shorter + "es") or all(any(map(_ENDING.fullmatch, own)) for own in endings)
