"""The platforms that can be connected."""

import ipaddress
import re
from urllib.parse import urlsplit

from nextlesson.errors import InputError
from nextlesson.sources.connectors.canvas import CanvasConnector
from nextlesson.sources.connectors.contract import Connector
from nextlesson.sources.connectors.moodle.connector import MoodleConnector
from nextlesson.sources.connectors.web import Site

CONNECTORS: dict[str, type[Connector]] = {"Moodle": MoodleConnector, "Canvas": CanvasConnector}
TIMEOUT_SECONDS = 120
# People paste the address of whichever page they have open. Moodle can be installed in a folder, and Canvas cannot.
_PAGES = {
    "Moodle": re.compile(r"/(my|admin|login|course|user|webservice|blocks|index\.php)(/.*)?$"),
    "Canvas": re.compile(r"/.*"),
}
_LOCAL_NAME = re.compile(r"[^.:]+|.+\.(localhost|local|internal|test)")


def connector_for(platform: str, address: str, token: str) -> Connector:
    if not re.fullmatch(r"[!-~]{1,1000}", token):
        raise InputError("That is not a token. Paste it whole, with no spaces in it.")
    return CONNECTORS[platform](address, token, TIMEOUT_SECONDS)


def site_address(platform: str, typed: str) -> str:
    """The address of the site's root."""
    typed = typed.strip()
    site = Site(typed if "://" in typed else f"https://{typed}", TIMEOUT_SECONDS)
    if site.origin.startswith("http:") and not _is_local(urlsplit(site.origin).hostname or ""):
        raise InputError("The address must start with https://, or the token would cross the internet unencrypted.")
    return site.origin + _PAGES[platform].sub("", site.path)


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return bool(_LOCAL_NAME.fullmatch(host))
