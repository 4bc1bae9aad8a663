"""The dashboard's page. The server draws all of it; its script fetches it again and reads points.

A page has a fixed time for its history. What does not fit is left for the next request, which
the script sends at once, so no view keeps its reader or another tab waiting.
"""

import functools
import shlex
import threading
from collections.abc import Sequence

import jinja2

from streameval.monitor.looks import ANY, Least
from streameval.monitor.serve import wording
from streameval.monitor.serve.memory import Memory
from streameval.monitor.serve.page import Page
from streameval.monitor.serve.standing import Standing
from streameval.monitor.serve.views import EVERYTHING, BadView, Scope, View
from streameval.monitor.store.view import MonitorStore
from streameval.results.text import counted, label_text

SECONDS = 0.25  # for the windows that a page has to work out


def _as_argument(title: str) -> str:
    """Name the store in a command, if its title is a file's name."""
    return shlex.quote(title) if title.isprintable() and "." in title else "STORE"


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("streameval.monitor.serve"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "label": label_text,
        "moment": wording.moment_text,
        "share": wording.share_text,
        "counted": counted,
        "as_argument": _as_argument,
        "commas": "{:,}".format,
    }
    return environment.get_template("dashboard.html")


class Dashboard:
    """Draws pages one at a time, from one memory."""

    def __init__(self, title: str, least: Least = ANY, seconds: float = SECONDS) -> None:
        self._title, self._seconds = title, seconds
        self._memory, self._lock = Memory(least), threading.Lock()

    def page(self, store: MonitorStore, query: Sequence[tuple[str, str]] = ()) -> tuple[str, bool]:
        """Return the HTML, and whether the query was sound. If not, the page says why."""
        with self._lock:
            try:
                page, problem = self._page(store, View.of(query)), None
            except BadView as error:
                page, problem = self._page(store, View()), str(error)
            parts = {"page": page, "state": page.standing, "title": self._title}
            return _template().render(**parts, problem=problem), problem is None

    def prepare(self, store: MonitorStore) -> bool:
        """Work out some more of the history of all rows, and tell whether any is still missing."""
        with self._lock:
            page = self._page(store, View(last=EVERYTHING))
            return bool(page.board.windows and page.missing)

    def _page(self, store: MonitorStore, view: View) -> Page:
        scope = Scope(store, view)
        self._memory.note_reference(store)
        return Page(self._memory, Standing(self._memory, scope), self._seconds)
