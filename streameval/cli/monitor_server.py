"""The read-only web application behind `streameval monitor serve`."""

import contextlib
import gc
import ipaddress
import json
import socket
import threading
import time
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
from streameval.monitor.looks import ANY, Least
from streameval.monitor.monitor import Monitor
from streameval.monitor.serve.answers import Answers
from streameval.monitor.serve.dashboard import Dashboard
from streameval.monitor.serve.views import BadView, View
from streameval.monitor.store.view import MonitorStore

_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; "
        "img-src data:; base-uri 'none'; form-action 'self'"
    ),
}


def application(path: str, hosts: list[str], max_series: int, least: Least = ANY) -> Starlette:
    """Build the application, which answers requests addressed to these hosts."""
    # A connection of its own, so that a scrape never waits for a page.
    registry = CollectorRegistry()
    sizes: dict[str, Any] = {"min_rows": least.rows, "min_coverage": least.coverage}
    registry.register(Monitor(path, read_only=True).collector(max_series, **sizes))
    for_pages, for_json = Monitor(path, read_only=True), Monitor(path, read_only=True)
    dashboard, answers = Dashboard(for_pages._access.backend.title, least), Answers(least)

    def prepare() -> None:
        with contextlib.suppress(StreamEvalError):  # a page will say what is wrong
            is_unfinished = True
            while is_unfinished:
                with for_pages._reading() as store:
                    is_unfinished = dashboard.prepare(store)
                time.sleep(0.05)  # or a request could wait for the lock until the end

    def page(request: Request) -> Response:
        with for_pages._reading() as store:
            html, is_sound = dashboard.page(store, request.query_params.multi_items())
        return HTMLResponse(html, 200 if is_sound else 400, _HEADERS)

    def json_route(name: str, answer: Callable[[MonitorStore, View], Any]) -> Route:
        def respond(request: Request) -> Response:
            with for_json._reading() as store:
                tree = answer(store, View.of(request.query_params.multi_items()))
            return Response(json.dumps(strict(tree)), 200, _HEADERS, "application/json")

        return Route(f"/{name}.json", respond)

    def metrics(_: Request) -> Response:
        return Response(generate_latest(registry), 200, _HEADERS, CONTENT_TYPE_LATEST)

    def refuse(_: Request, error: Exception) -> Response:
        return PlainTextResponse(f"{error}\n", 400 if isinstance(error, BadView) else 503, _HEADERS)

    threading.Thread(target=prepare, daemon=True).start()
    return Starlette(
        routes=[
            Route("/", page),
            Route("/metrics", metrics),
            json_route("status", answers.status),
            json_route("history", answers.history),
            *map(_script_route, ("refresh.js", "points.js")),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts)],
        exception_handlers={StreamEvalError: refuse},
    )


def _script_route(name: str) -> Route:
    script = (resources.files("streameval.monitor.serve") / "templates" / name).read_bytes()
    return Route(f"/{name}", lambda _: Response(script, 200, _HEADERS, "text/javascript"))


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
        gc.freeze()  # a full collection of all that is imported would stall a page
        tell(f"http://{name}:{port}/")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off")).run([listener])
