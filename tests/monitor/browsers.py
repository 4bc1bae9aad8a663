"""Chromium and Firefox with a mouse, a finger and keys, whose events are the browser's own."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from tests import browser
from tests.browser import DESKTOP, PATIENCE
from tests.monitor.serving import eventually
from tests.support import require_program

# Each key's code in Chromium, and its character in WebDriver.
_KEYS = {
    "Tab": (9, "\ue004"),
    "Enter": (13, "\ue006"),
    "End": (35, "\ue010"),
    "Home": (36, "\ue011"),
    "ArrowLeft": (37, "\ue012"),
    "ArrowRight": (39, "\ue014"),
    "+": (187, "+"),
    "-": (189, "-"),
}
_OFFLINE = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


class User:
    """What a person does to `page`. A place is an element and a share of its width."""

    def __init__(self, page):
        self.page = page

    def place(self, selector, share=0.5):
        return self.page.evaluate(
            f"""(() => {{
                const element = document.querySelector({json.dumps(selector)});
                element.scrollIntoView({{block: "center"}});
                const box = element.getClientRects()[0];
                return [box.left + box.width * {share}, box.top + box.height / 2].map(Math.round);
            }})()"""
        )

    def point(self, selector, share):
        self._mouse([("move", self.place(selector, share))])

    def click(self, selector, share=0.5):
        self.drag(selector, share, share)

    def drag(self, selector, start, end):
        one, other = self.place(selector, start), self.place(selector, end)
        self._mouse([("move", one), ("down", one), ("move", other), ("up", other)])


class _ChromiumUser(User):
    def _mouse(self, steps):
        buttons = 0
        for step, (x, y) in steps:
            kind = {"move": "mouseMoved", "down": "mousePressed", "up": "mouseReleased"}[step]
            buttons = {"down": 1, "up": 0}.get(step, buttons)
            held = {"button": "left", "buttons": buttons} if buttons or step == "up" else {}
            self.page.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, clickCount=1, **held)

    def tap(self, selector, share=0.5):
        x, y = self.place(selector, share)
        for kind, fingers in ("touchStart", [{"x": x, "y": y}]), ("touchEnd", []):
            self.page.call("Input.dispatchTouchEvent", type=kind, touchPoints=fingers)

    def press(self, *keys):
        for key in keys:
            event = {"key": key, "windowsVirtualKeyCode": _KEYS[key][0]}
            self.page.call("Input.dispatchKeyEvent", type="keyDown", **event)
            self.page.call("Input.dispatchKeyEvent", type="keyUp", **event)


class _FirefoxUser(User):
    def _act(self, actions, **source):
        self.page.call("WebDriver:PerformActions", actions=[source | {"actions": actions}])

    def _mouse(self, steps, kind="mouse"):
        actions = [
            {"type": f"pointer{step.title()}"}
            | ({"x": x, "y": y} if step == "move" else {"button": 0})
            for step, (x, y) in steps
        ]
        self._act(actions, type="pointer", id=kind, parameters={"pointerType": kind})

    def tap(self, selector, share=0.5):
        place = self.place(selector, share)
        self._mouse([(step, place) for step in ("move", "down", "up")], "touch")

    def press(self, *keys):
        strokes = [{"type": t, "value": _KEYS[k][1]} for k in keys for t in ("keyDown", "keyUp")]
        self._act(strokes, type="key", id="keys")


class _FirefoxPage(browser.Page):
    """Speaks Marionette: JSON after its length. It does not see requests or errors."""

    def __init__(self, stream):
        self._stream, self._calls = stream, 0
        self.requests, self.errors, self.dialogs = [], [], []
        self._receive()
        self.call("WebDriver:NewSession")

    def open(self, url, width=DESKTOP):
        size = self.call("WebDriver:SetWindowRect", width=width, height=800)
        self._width = size["width"]
        self.call("WebDriver:Navigate", url=url)
        return self

    def evaluate(self, expression):
        return self.call("WebDriver:ExecuteScript", script=f"return {expression}", args=[])["value"]

    def call(self, method, **parameters):
        self._calls += 1
        text = json.dumps([0, self._calls, method, parameters]).encode()
        self._stream.write(b"%d:%b" % (len(text), text))
        self._stream.flush()
        *_, error, result = self._receive()
        assert not error, error
        return result

    def _receive(self):
        size = b""
        while (byte := self._stream.read(1)) != b":":
            if not byte:
                raise RuntimeError("Firefox has quit")
            size += byte
        return json.loads(self._stream.read(int(size)))


@contextlib.contextmanager
def chromium():
    with browser.chromium() as page:
        yield _ChromiumUser(page)


@contextlib.contextmanager
def firefox():
    """Start it with an empty profile. Marionette listens on a free port of loopback."""
    command = [require_program("firefox-esr"), "--headless", "--marionette", "--no-remote"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in _OFFLINE.items())
        Path(profile, "user.js").write_text("".join(lines))
        with subprocess.Popen(
            [*command, "--profile", profile, "about:blank"],
            env=os.environ | {"HOME": profile, "MOZ_CRASHREPORTER_DISABLE": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as process:
            try:
                port = int(eventually(Path(profile, "MarionetteActivePort").read_text))
                with (
                    socket.create_connection(("127.0.0.1", port), PATIENCE) as connection,
                    connection.makefile("rwb") as stream,
                ):
                    yield _FirefoxUser(_FirefoxPage(stream))
            finally:
                os.killpg(process.pid, signal.SIGKILL)
