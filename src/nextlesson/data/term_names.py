"""The part of a title or a code that names a term, as in "Biology (Fall 2025)" or "BIO101-2025T1"."""

import polars as pl

SEASONS = {  # by the month in which such a term is taken to start
    1: "winter hiver invierno inverno 冬 冬季 hilary lent",
    2: "spring printemps primavera frühjahr voorjaar 春 春季",
    4: "sommersemester sose easter trinity",
    6: "summer été verano verão estate sommer 夏 夏季",
    9: "fall autumn automne otoño outono autunno herbst najaar 秋 秋季",
    10: "wintersemester wise michaelmas",
}
_SEASON = "|".join(" ".join(SEASONS.values()).split())
_SHORT_SEASON = "fa|sp|su|wi|ss|ws|ay|fy"
_MONTH = (
    "(?:jan|feb|fév|mar|apr|avr|abr|may|mai|jun|jui|jul|aug|aoû|ago|sep|oct|okt|nov|dec|déc|dez|dic|ene)[a-zéû]{0,6}"
)
_NUMBERED = "term|sem|semester|semestre|trimester|trimestre|quarter|run|cohort|batch|intake|edition|[stqh]"
_NUMBERED_TERM = rf"(?:(?:{_NUMBERED}) \d\d?|\d (?:st|nd|rd|th|er|e|o) (?:{_NUMBERED}))"
_YEAR = r"(?:199\d|20[0-5]\d)"
_TERM_CODE = r"(?:0[1-9]|1[0-2]|[2-9]0)?"  # 202509 is a month, and 202530 a term in many student record systems
_BEFORE_YEAR = rf"(?:(?:\d\d? )?{_MONTH}(?: \d\d?)?|\d\d? \d\d?|{_SHORT_SEASON}|\d [stq])"
_AFTER_YEAR = rf"(?:{_NUMBERED_TERM}|\d\d?|[a-z]|{_SHORT_SEASON}|{_MONTH})"
_WITH_YEAR = rf"(?:{_BEFORE_YEAR} )?{_YEAR}{_TERM_CODE}(?: {_AFTER_YEAR}\b)*"
_WITH_SHORT_YEAR = rf"(?:(?:{_SHORT_SEASON})(?: \d\d\b)+|(?:[fsw]|[23]\d) [23]\d)"
_TERM = rf"\b(?:{_WITH_YEAR}|(?:{_SEASON})(?: \d\d\b)*|{_WITH_SHORT_YEAR}|{_NUMBERED_TERM})\b"


def as_words(text: pl.Expr) -> pl.Expr:
    """In lower case, with one space between words and numbers. The other functions take this form."""
    return text.str.to_lowercase().str.extract_all(r"\d+|[\p{L}\p{M}]+[+#]*").list.join(" ")


def without_term(words: pl.Expr) -> pl.Expr:
    return words.str.replace_all(_TERM, "").str.replace_all(" +", " ").str.strip_chars()


def year_in(words: pl.Expr) -> pl.Expr:
    """The last one, since an earlier one may be a product's version."""
    return words.str.extract(rf".*\b({_YEAR}){_TERM_CODE}\b").cast(pl.Int32)


def names_season(words: pl.Expr) -> pl.Expr:
    return words.str.contains(rf"\b(?:{_SEASON})\b")
