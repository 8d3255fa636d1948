"""Splitting a header or a cell into words, and looking them up. The words are in the TOML files beside this one."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files

from nextlesson.data.attribute_words import folded
from nextlesson.data.term_names import SEASONS

Word = frozenset[str]  # the headings that it is under; none if it is unknown
UNKNOWN, NOT = Word(), Word({"not"})
_MAX_TEXT, _MAX_PHRASE, _MAX_ENDING = 120, 4, 4
_NEGATIONS = ("un", "in", "non", "not", "des", "dis", "nicht", "nie", "ne", "on", "не", "不", "未")
# Other short words would be found inside any word.
_SHORT_PARTS = ("id", "nr", "no", "is", "dt", "cd", "at", "on", "has", "sis")
_LINKS = ("", "s", "n", "en", "e")  # between the parts of a compound, as in Schulungsdatum


class Vocabulary:
    def __init__(self, headings: Mapping[str, str], *, has_compounds: bool = False) -> None:
        self._has_compounds = has_compounds
        self._words, self._stems = defaultdict[str, Word](Word), defaultdict[str, Word](Word)
        for heading, entries in headings.items():
            for entry in entries.split():
                self._words[folded(entry)] |= {heading}
                if entry.endswith("*"):
                    self._stems[folded(entry)] |= {heading}

    def whole(self, text: str) -> Word:
        return self._words.get(folded(text), UNKNOWN)

    def abbreviated(self, text: str) -> Word:
        """The heading of the words that start so, if they all have the same one."""
        start = folded(text)
        found = {word for entry, word in self._words.items() if len(start) > 2 and entry.startswith(start)}
        return found.pop() if len(found) == 1 else UNKNOWN

    def words(self, text: str) -> list[Word]:
        """The longest known phrase comes first, so that "no show" is not "no" and "show"."""
        tokens, found = tokens_of(text[:_MAX_TEXT]), []
        while tokens:
            lengths = range(min(_MAX_PHRASE, len(tokens)), 1, -1)
            length = next((each for each in lengths if "".join(tokens[:each]) in self._words), 1)
            found += self._parts("".join(tokens[:length]))
            tokens = tokens[length:]
        return found

    def _parts(self, token: str) -> list[Word]:
        if token in self._words:
            return [self._words[token]]
        if self._has_compounds and (parts := self._compound(token)):
            return parts
        if word := self._inflected(token):
            return [word]
        for rest in (token.removeprefix(prefix) for prefix in _NEGATIONS if token.startswith(prefix)):
            if (len(rest) > 3 or not rest.isascii()) and (parts := self._parts(rest))[0]:
                return [NOT, *parts]
        return next(self._known_end(token), [UNKNOWN]) if self._has_compounds else [UNKNOWN]

    def _inflected(self, token: str) -> Word:
        stems = (token[:-length] for length in range(1, _MAX_ENDING + 1))
        return next((self._stems[stem] for stem in stems if stem in self._stems), UNKNOWN)

    def _compound(self, token: str) -> list[Word]:
        """The fewest known words that make up the token, if any do."""
        best: dict[int, list[Word]] = {0: []}  # by how many letters they cover
        for start in range(len(token)):
            for end in range(start + 1, len(token) + 1) if start in best else ():
                part = token[start:end]
                if self._can_be_part(part):
                    parts = [*best[start], self._words[part]]
                    links = [link for link in _LINKS if token[end:-1].startswith(link) and (len(part) > 3 or not link)]
                    for reached in (end + len(link) for link in links):
                        best[reached] = min(best.get(reached, parts), parts, key=len)
        return best.get(len(token), [])

    def _can_be_part(self, text: str) -> bool:
        if (word := self._words.get(text)) is None:
            return False
        return len(text) > (3 if word == {"filler"} else 2) or text in _SHORT_PARTS or _is_ideographic(text)

    def _known_end(self, token: str) -> Iterator[list[Word]]:
        """A compound with one unknown part, longest known part first."""
        lengths = range(len(token) - 1, 1, -1) if _is_ideographic(token) else range(len(token) - 3, 4, -1)
        for length in lengths:
            if word := self._words.get(token[-length:]):
                yield [UNKNOWN, word]
            if word := self._words.get(token[:length]):
                yield [word, UNKNOWN]


def tokens_of(text: str) -> list[str]:
    """Split at punctuation, at digits and where a capital starts a word: `userSourcedID2` has four tokens."""
    text = unicodedata.normalize("NFC", text)
    spaced = "".join(
        " " * (letter.isupper() and (before.islower() or (before.isupper() and after.islower()))) + letter
        for before, letter, after in zip(f" {text}", text, f"{text[1:]} ", strict=False)
    )
    return [token for each in re.findall(r"\d+|[^\W\d_]+", spaced) if (token := folded(each))]


def _is_ideographic(text: str) -> bool:
    return unicodedata.east_asian_width(text[0]) == "W"


@cache
def header_vocabulary() -> Vocabulary:
    return Vocabulary(tomllib.loads(_text_of("header_words.toml")), has_compounds=True)


@cache
def value_vocabulary(section: str) -> Vocabulary:
    return Vocabulary(_value_sections()[section])


@cache
def season_vocabulary() -> Vocabulary:
    """Its headings are the numbers of months."""
    own = _value_sections()["season"]
    return Vocabulary({month: f"{words} {SEASONS.get(int(month), '')}" for month, words in own.items()})


@cache
def _value_sections() -> dict[str, dict[str, str]]:
    return tomllib.loads(_text_of("value_words.toml"))


def _text_of(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
