"""Platforms send titles and summaries as HTML."""

import html
import re

_UNSEEN = re.compile(r"<(script|style)\b.*?</\1>|</?(?:a|b|i|u|em|strong|span|sub|sup)\b[^<>]*>", re.I | re.S)


def plain_text(markup: str | None) -> str | None:
    text = re.sub(r"<[^<>]*>", " ", _UNSEEN.sub("", markup or ""))
    return " ".join(html.unescape(text).replace("\0", "").split()) or None
