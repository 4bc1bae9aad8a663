"""The read-only web application behind `streameval monitor serve`."""

import contextlib
import ipaddress
import json
import socket
from collections.abc import Callable
from importlib import resources
from typing import Any

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from streameval.cli.tree import strict
from streameval.errors import StreamEvalError
from streameval.monitor.looks import ANY, Least, Looks
from streameval.monitor.monitor import Monitor
from streameval.monitor.serve import dashboard
from streameval.monitor.serve.outlook import Outlook
from streameval.monitor.serve.overview import Overview, Trend

_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    ),
}


def application(path: str, hosts: list[str], max_series: int, least: Least = ANY) -> Starlette:
    """Build the application, which answers requests addressed to these hosts."""
    # A connection of its own, so that a scrape never waits for a page.
    registry = CollectorRegistry()
    sizes: dict[str, Any] = {"min_rows": least.rows, "min_coverage": least.coverage}
    registry.register(Monitor(path, read_only=True).collector(max_series, **sizes))
    monitor, drawn, listed = Monitor(path, read_only=True), Trend(True, least), Trend(False, least)
    script = (resources.files("streameval.monitor.serve") / "templates" / "refresh.js").read_bytes()

    def page(_: Request) -> Response:
        with monitor._reading() as store:
            overview, trend = Overview.of(store, least), drawn.read(store, dashboard.WINDOWS)
        return HTMLResponse(
            dashboard.page(monitor._access.backend.title, overview, trend), headers=_HEADERS
        )

    def status(_: Request) -> Response:
        with monitor._reading() as store:
            outlook = Outlook.of(Looks(store), least)
            return _json(Overview.of(store, least).as_tree() | outlook.as_tree())

    def history(request: Request) -> Response:
        limit = request.query_params.get("limit", "1000")
        if not (limit.isdecimal() and len(limit) < 10 and int(limit)):
            return PlainTextResponse("limit must be a positive number of windows\n", 400)
        with monitor._reading() as store:
            return _json({"windows": [each.as_tree() for each in listed.read(store, int(limit))]})

    def metrics(_: Request) -> Response:
        return Response(generate_latest(registry), 200, _HEADERS, CONTENT_TYPE_LATEST)

    def unavailable(_: Request, error: Exception) -> Response:
        return PlainTextResponse(f"{error}\n", 503, _HEADERS)

    return Starlette(
        routes=[
            Route("/", page),
            Route("/metrics", metrics),
            Route("/status.json", status),
            Route("/history.json", history),
            Route("/refresh.js", lambda _: Response(script, 200, _HEADERS, "text/javascript")),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts)],
        exception_handlers={StreamEvalError: unavailable},
    )


def _json(tree: Any) -> Response:
    return Response(json.dumps(strict(tree)), 200, _HEADERS, "application/json")


def serve(
    path: str, host: str, port: int, max_series: int, least: Least, tell: Callable[[str], None]
) -> None:
    """Serve until interrupted. `tell` is given the address once connections are accepted."""
    Monitor(path, read_only=True).close()
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address[:2], family=family)
    except OSError as error:
        raise OSError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    with contextlib.closing(listener):
        bound, port = listener.getsockname()[:2]
        name = f"[{bound}]" if family == socket.AF_INET6 else bound
        # On loopback, a web page must not reach the server by pointing its own name at it.
        is_local = ipaddress.ip_address(bound).is_loopback
        app = application(path, ["localhost", host, name] if is_local else ["*"], max_series, least)
        tell(f"http://{name}:{port}/")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off")).run([listener])
