"""`nextlesson serve`."""

import os
from contextlib import closing
from typing import Annotated

from nextlesson.cli import imports
from nextlesson.cli.inputs import OptionalInputs, ReadOptions
from nextlesson.cli.store_options import RetentionDays, StoreOptions, setting
from nextlesson.cli.terminal import notice
from nextlesson.service.settings import Settings


def serve(
    inputs: OptionalInputs,
    read_options: ReadOptions,
    store_options: StoreOptions,
    host: Annotated[str, setting("host", "The address to listen on.")] = Settings.host,
    port: Annotated[int, setting("port", "The port; 0 takes a free one.", min=0, max=65_535)] = Settings.port,
    public_url: Annotated[str | None, setting("public_url", "Its address behind an HTTPS proxy.")] = None,
    workers: Annotated[int, setting("workers", "Processes that answer.", min=1, max=256)] = Settings.workers,
    retrain_hours: Annotated[
        float, setting("retrain_hours", "Retrain this often, if anything has changed. 0: never.", min=0)
    ] = Settings.retrain_hours,
    retrain_events: Annotated[
        int | None, setting("retrain_events", "Retrain after so many events. 0: never. Default: a tenth more.", min=0)
    ] = None,
    keep_models: Annotated[
        int, setting("keep_models", "Earlier models kept for rollback.", min=0, max=20)
    ] = Settings.keep_models,
    keep_days: Annotated[float, setting("keep_days", "How long they are kept.", min=0)] = Settings.keep_days,
    retention_days: RetentionDays = None,
    text_model: Annotated[str | None, setting("text_model", "As for `train`.")] = None,
) -> None:
    """Import, train, and answer over HTTP while the platform sends its events."""
    given = {name: value for name, value in locals().items() if name in Settings.__dataclass_fields__}
    settings = Settings(data=str(store_options.data), database=store_options.database, **given)

    from nextlesson.service import server
    from nextlesson.service.logs import start_logging
    from nextlesson.store import keys
    from nextlesson.store.importing.preparing import was_imported

    configured = settings.checked_key(os.environ.get(keys.FROM_ENVIRONMENT, "").strip())
    with closing(server.listen(settings)) as listener, closing(store_options.open(may_create=True)) as store:
        files, finish = inputs.files(read_options), None
        # A restart must not take back what has been changed or undone since.
        if files and was_imported(store, files):
            notice("These files have been imported before, and are not read again.")
        elif files:
            finish = imports.begin(store, files, settings.oldest())
        if secret := keys.ensure_first(store, configured):
            print(f"Admin key, shown only this once: {secret}", flush=True)
        notice(f"Serving on {server.url_of(listener)}")
        start_logging()
        if finish:
            server.import_meanwhile(finish)
        del finish  # it holds the whole log
        server.run(listener, settings)
