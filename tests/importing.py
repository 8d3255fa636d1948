"""Importing through the console, into stores too small to train on."""

from pages import Console, field, text_of
from servers import wait_for

CATALOGUE = "item,title\n" + "".join(f"c{number},Course {number}\n" for number in range(10))
LOG = "learner,item,time\nana,c0,2026-03-01 10:00\nana,c1,2026-03-02 10:00\nbo,c1,2026-03-03 10:00\n"


class Importer:
    def __init__(self, service):
        self.service, self.console = service, Console(service)

    def preview(self, *, options=None, **tables):
        """Each table is a file's text, or several by name."""
        named = {kind: text if isinstance(text, dict) else {f"{kind}.csv": text} for kind, text in tables.items()}
        files = [(kind, file) for kind, texts in named.items() for file in texts.items()]
        self._page = self.console.post("/import", files=files, **(options or {}))
        return text_of(self._page)

    def revise(self, **choice):
        self._page = self.console.post("/import/revise", upload=field(self._page, "upload"), **choice)
        return text_of(self._page)

    def confirm(self):
        """The import's record, once it has ended."""
        self.console.post("/import/confirm", upload=field(self._page, "upload"))
        return wait_for(lambda: (record := self.records()[0])["status"] != "importing" and record)

    def add(self, **arguments):
        self.preview(**arguments)
        return self.confirm()

    def records(self):
        return self.service.call("GET", "/v1/imports")["imports"]

    def undo(self, record):
        return self.service.call("DELETE", "/v1/imports", id=record["id"])

    def undo_all(self):
        for record in self.records():
            if record["status"] in ("done", "replaced"):
                self.undo(record)

    def history(self, learner):
        return [(each["item"], each["type"]) for each in self.service.events(learner)]

    def offered(self, learner="newcomer"):
        return set(self.service.items(learner, k=100))
