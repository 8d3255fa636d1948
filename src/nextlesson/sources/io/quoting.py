"""Quoting as people type it, rewritten as RFC 4180 has it, which is all that polars reads."""

import re

_QUOTED = r'"[^"]*+(?:""[^"]*+)*+(?:"|\Z)'


def is_standard(head: str, separator: str) -> bool:
    """Whether quotation marks only ever enclose whole cells. `head` may end inside one."""
    separator = re.escape(separator)
    return bool(re.fullmatch(rf'(?:[^"]*+(?<![^{separator}\n]){_QUOTED}(?![^{separator}\r\n]))*+[^"]*+', head))


def standardised(content: bytes, separator: str) -> bytes:
    """Remove the spaces around a quoted cell, and quote a plain cell that has a quotation mark, as in 3" pipes."""
    separator = re.escape(separator)
    quoted = rf"({_QUOTED}) *+(?![^{separator}\r\n])"
    plain = rf'([^"{separator}\n]++"[^{separator}\r\n]*+)'
    return re.sub(
        rf"(?<![^{separator}\n]) *+(?:{quoted}|{plain})".encode(),
        lambda cell: cell[1] or b'"%s"' % cell[2].replace(b'"', b'""'),
        content,
    )
