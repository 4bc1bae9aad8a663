"""Headless Chromium, driven over its DevTools pipe, so that no port is opened.

with chromium() as page:
    page.open(path.as_uri(), width=PHONE)
    assert page.texts("h1") == ["Evaluation report"]
    assert not page.overflows() and not page.errors
"""

import base64
import contextlib
import json
import os
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support import require_program

DESKTOP, PHONE = 1280, 390
PATIENCE = 120  # seconds; a busy machine starts a browser slowly
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]


class Page:
    """One tab. `requests`, `errors` and `dialogs` list what happened since `open`."""

    def __init__(self, process):
        self._process = process
        self._unread = b""
        self._calls = 0
        self._session = {}
        self._loaded = False
        self.requests, self.errors, self.dialogs = [], [], []
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")

    def open(self, url, width=DESKTOP):
        """Load a page, and return once it and its images are there."""
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=800,
            deviceScaleFactor=1,
            mobile=width < 600,
        )
        self._width, self._loaded = width, False
        self.requests, self.errors, self.dialogs = [], [], []
        answer = self.call("Page.navigate", url=url)
        assert "errorText" not in answer, answer
        while not self._loaded:
            self._receive()
        return self

    def evaluate(self, expression):
        """Return the value of some JavaScript, even where the page forbids scripts."""
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer["exceptionDetails"]
        return answer["result"].get("value")

    def texts(self, selector):
        """Return the visible text of each element that matches."""
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"[...{found}].map(element => element.innerText)")

    def wait_for(self, expression, seconds=PATIENCE):
        """Return the first true value of some JavaScript. The page may reload meanwhile."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with contextlib.suppress(AssertionError):
                if value := self.evaluate(expression):
                    return value
            time.sleep(0.1)
        raise TimeoutError(f"never became true: {expression}")

    def overflows(self):
        """Tell whether the page is wider than the screen."""
        return self.evaluate("document.documentElement.scrollWidth") > self._width

    def screenshot(self, path):
        """Save the whole page as a PNG."""
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        shot = self.call(
            "Page.captureScreenshot", captureBeyondViewport=True, clip={**size, "scale": 1}
        )
        Path(path).write_bytes(base64.b64decode(shot["data"]))

    def call(self, method, **parameters):
        """Run a command of the DevTools protocol."""
        number = self._send(method, parameters)
        while (message := self._receive()).get("id") != number:
            pass
        assert "error" not in message, message
        return message["result"]

    def _send(self, method, parameters):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        return self._calls

    def _receive(self):
        output = self._process.stdout
        while b"\0" not in self._unread:
            if not select.select([output], [], [], PATIENCE)[0]:
                raise TimeoutError("Chromium does not answer")
            if not (data := os.read(output.fileno(), 2**20)):
                raise RuntimeError("Chromium has quit")
            self._unread += data
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        self._note(message.get("method"), message.get("params"))
        return message

    def _note(self, event, details):
        if event == "Page.loadEventFired":
            self._loaded = True
        elif event == "Network.requestWillBeSent":
            if not details["request"]["url"].startswith("data:"):
                self.requests.append(details["request"]["url"])
        elif event == "Runtime.exceptionThrown":
            self.errors.append(str(details["exceptionDetails"]))
        elif event == "Log.entryAdded" and details["entry"]["level"] == "error":
            self.errors.append(f"{details['entry']['text']} {details['entry'].get('url', '')}")
        elif event == "Page.javascriptDialogOpening":
            self.dialogs.append(details["message"])
            self._send("Page.handleJavaScriptDialog", {"accept": False})


@contextlib.contextmanager
def chromium():
    """Start a browser with an empty profile, and yield its tab."""
    command = [require_program("chromium"), *FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)]
    # Chromium reads commands from descriptor 3, and answers on 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        subprocess.Popen(
            [*shell, *command, f"--user-data-dir={profile}", "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield Page(process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
