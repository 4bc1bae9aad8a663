"""The `streameval monitor` commands as processes, on loopback."""

import contextlib
import subprocess
import sys
import time
import urllib.request

from tests.support import ROOT

_MAIN = "import sys; from streameval.cli import main; sys.exit(main())"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), cwd=ROOT, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def started(*arguments, **options):
    command = [sys.executable, "-c", _MAIN, "monitor", *arguments]
    return running(command, stdout=subprocess.PIPE, **options)


@contextlib.contextmanager
def served(path):
    """Yield the address of a server for this store."""
    with started("serve", path, "--port", 0) as server:
        yield server.stdout.readline().strip()


def fetch(url, **request):
    with _DIRECT.open(urllib.request.Request(url, **request), timeout=120) as response:
        return response.read().decode()


def eventually(read, seconds=120):
    """Return the first true value of a function."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if value := read():
                return value
        time.sleep(0.1)
    raise TimeoutError(f"never became true: {read}")
