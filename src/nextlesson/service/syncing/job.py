"""One sync, as a process of its own, so that answers do not wait for it."""

import sys

from nextlesson.errors import InputError
from nextlesson.service.jobs import received_job
from nextlesson.service.logs import log_failure
from nextlesson.store.database import Store, address_of
from nextlesson.store.syncing.running import sync


def main() -> None:
    run, settings = received_job()
    try:
        sync(Store(address_of(settings.data, settings.database)), run, settings.oldest())
    except InputError:  # the Overview shows it
        sys.exit(1)
    except Exception as error:
        log_failure("sync failed", error)
        sys.exit(1)


if __name__ == "__main__":
    main()
