"""A PostgreSQL cluster and a pooler of our own, in a temporary folder and on loopback."""

import contextlib
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support import require, require_program

PASSWORD = "s3cret-Pw"
_names = itertools.count()


def _program(name):
    """Debian keeps servers off the PATH."""
    found = [*Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), *Path("/usr/sbin").glob(name)]
    return str(max(found)) if found else require_program(name)


def _unprivileged():
    """Neither server runs as root."""
    if os.geteuid():
        return {}
    nobody = require("pwd").getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class _Server:
    def __init__(self):
        self.psycopg = require("psycopg")
        self.folder = Path(tempfile.mkdtemp(prefix="streameval-"))
        if owner := _unprivileged():
            os.chown(self.folder, owner["user"], owner["group"])
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def url(self, monitor=None, user="tester", password=PASSWORD):
        """Return the URL of a monitor, which is a new one unless it is named."""
        monitor = monitor or f"m{next(_names)}"
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/postgres?monitor={monitor}"

    def connect(self):
        return self.psycopg.connect(self.url().partition("?")[0], autocommit=True)

    def sql(self, statement):
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, stdout=log, stderr=log, **_unprivileged()
            )
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(self.psycopg.OperationalError):
                return self.sql("SELECT 1")
            time.sleep(0.05)
        self.stop()
        raise RuntimeError((self.folder / "log").read_text())

    def stop(self):
        """Stop at once. PostgreSQL then recovers from its log, as after a crash."""
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)


class Cluster(_Server):
    stop_signal = signal.SIGQUIT

    def __init__(self, **settings):
        initdb = _program("initdb")
        super().__init__()
        (self.folder / "password").write_text(PASSWORD)
        options = ["-U", "tester", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8"]
        subprocess.run(
            [initdb, "-D", "data", "--no-sync", "--no-locale", *options],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            check=True,
            **_unprivileged(),
        )
        settings |= {"listen_addresses": "127.0.0.1", "port": self.port}
        settings |= {"unix_socket_directories": ""}
        self.command = [_program("postgres"), "-D", "data"]
        self.command += [f"--{name}={value}" for name, value in settings.items()]


class Pooler(_Server):
    """PgBouncer in transaction mode, which hands its two sessions out in turn."""

    stop_signal = signal.SIGTERM

    def __init__(self, cluster):
        self.command = [_program("pgbouncer"), "pooler.ini"]
        super().__init__()
        (self.folder / "users").write_text(f'"tester" "{PASSWORD}"\n')
        lines = [
            "[databases]",
            f"postgres = host=127.0.0.1 port={cluster.port}",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            "auth_type = scram-sha-256",
            "auth_file = users",
            "pool_mode = transaction",
            "default_pool_size = 2",
            "server_round_robin = 1",
        ]
        (self.folder / "pooler.ini").write_text("\n".join(lines) + "\n")
