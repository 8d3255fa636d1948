"""How the service runs. The command line fills these in from flags, the environment and a file."""

import math
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from nextlesson.days import DAY
from nextlesson.errors import InputError

SHORTEST_NETWORK_KEY = 20


@dataclass(frozen=True)
class Settings:
    data: str = "nextlesson-data"
    database: str | None = None
    host: str = "127.0.0.1"
    port: int = 8000
    public_url: str | None = None
    workers: int = 1
    retrain_hours: float = 24
    retrain_events: int | None = None
    keep_models: int = 3
    keep_days: float = 14
    retention_days: float | None = None
    text_model: str | None = None

    def __post_init__(self) -> None:
        if self.public_url is not None:
            url = urlsplit(self.public_url)
            if url.scheme not in ("http", "https") or not url.netloc or url.path.strip("/") or url.query:
                raise InputError("--public-url takes an address with no path, such as https://next.example.org.")

    def oldest(self) -> float:
        """Events from before this time are not kept."""
        return -math.inf if self.retention_days is None else time.time() - self.retention_days * DAY

    def checked_key(self, configured: str) -> str:
        """A valid key is never locked out, so only its length stands in the way of guessing it."""
        is_local = self.host in ("127.0.0.1", "::1", "localhost") and self.public_url is None
        if configured and not is_local and len(configured) < SHORTEST_NETWORK_KEY:
            raise InputError(
                f"On a network, NEXTLESSON_ADMIN_KEY needs {SHORTEST_NETWORK_KEY} characters or more. "
                "Choose a longer one, or unset it to have one made."
            )
        return configured
