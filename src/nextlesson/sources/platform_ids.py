"""One id for each learner, course and resource of a platform, whichever way it arrives."""

import hashlib
import re
from urllib.parse import unquote

CANVAS_SHARD = 10**13

_MOODLE = re.compile(r"/(?:course/view|mod/(\w+)/view)\.php\?id=(\d+)")
_EDX_COURSE = re.compile(
    r"(?:course-v1|ccx-v1):([^+/]+)\+([^+/]+)\+|^([^/:\s]+)/([^/\s]+)/[^/\s]+$|/courses?/([^/:]+)/([^/]+)/[^/]+$"
)
_EDX_RUN = re.compile(
    r"((?:course-v1|ccx-v1):[^+/]+\+[^+/]+\+[^/?#\s]+)|^([^/:\s]+/[^/\s]+/[^/\s]+)$|/courses?/([^/:]+/[^/]+/[^/]+)$"
)
_EDX_BLOCK = re.compile(
    r"block-v1:([^+]+)\+([^+]+)\+.*type@([^+]+)\+block@([^+/?#&]+)|i4x://([^/]+)/([^/]+)/([^/]+)/([^/]+)"
)


def moodle_item(url: str) -> str | None:
    """`course-36` or `module-3364`: Moodle numbers the two separately."""
    found = _MOODLE.search(url)
    return found and f"{'module' if found[1] else 'course'}-{found[2]}"


def edx_course(key: str) -> str | None:
    """`Org+Course`, without the run, so that no one is offered a rerun of what they have taken."""
    found = _EDX_COURSE.search(unquote(key))
    return found and "+".join(filter(None, found.groups()))


def edx_run(key: str) -> str | None:
    """The key of a run, also from its address. None for a block."""
    found = None if edx_block(key) else _EDX_RUN.search(unquote(key))
    return found and (found[1] or found[2] or found[3])


def edx_block(key: str) -> str | None:
    """`Org+Course/problem/ID`, also without the run."""
    found = _EDX_BLOCK.search(unquote(key))
    return found and "{}+{}/{}/{}".format(*filter(None, found.groups()))


def canvas_id(number: object) -> str | None:
    """The local form of a global or local id."""
    return None if (whole := _whole(number)) is None else str(whole % CANVAS_SHARD)


def canvas_shard(number: object) -> int:
    """Zero for a local id."""
    return (_whole(number) or 0) // CANVAS_SHARD


def canvas_user(number: object, own_shard: int) -> str | None:
    """A visitor from another shard keeps it, as in Canvas's own short form `9999~7`."""
    local, shard = canvas_id(number), canvas_shard(number)
    return local if shard in (0, own_shard) or not own_shard else f"{shard}~{local}"


def _whole(number: object) -> int | None:
    return int(text) if (text := str(number)).isascii() and text.isdigit() and len(text) < 30 else None


def site_of(address: str) -> str:
    return re.sub(r"^https?://|/+$", "", address.lower())


def address_hashes(address: str) -> list[str]:
    """As xAPI hashes an e-mail address, and as Open edX does, without the scheme."""
    return [hashlib.sha1(each.encode(), usedforsecurity=False).hexdigest() for each in (f"mailto:{address}", address)]


def listed_item(platform: str, level: str | None, text: str) -> str:
    """Convert a catalogue's item id, in any of the platform's own forms, to the form that the log uses."""
    if platform == "Moodle":
        return (
            f"{'module' if level == 'resource' else 'course'}-{text}" if text.isdigit() else moodle_item(text) or text
        )
    if platform == "Open edX":
        return edx_block(text) or edx_course(text) or text
    return canvas_id(text) or text
