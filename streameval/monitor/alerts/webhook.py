"""Posting alerts as JSON. The address is a secret, so no message repeats any of it."""

import base64
import http.client
import json
import os
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import unquote, urlsplit

from streameval.errors import InputError, StreamEvalError


class Undelivered(StreamEvalError):
    """A webhook did not confirm an alert."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirected POST loses its body, and the answer would pass for a delivery."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Webhook:
    """An HTTP or HTTPS address. A user and a password in it are sent as basic authentication."""

    def __init__(self, url: str, timeout: float) -> None:
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not (is_valid and url.isascii() and url.isprintable() and " " not in url):
            raise InputError("the webhook must be an http:// or https:// address, percent-encoded")
        credentials, _, host = parts.netloc.rpartition("@")
        self._url, self._timeout = parts._replace(netloc=host).geturl(), timeout
        self._headers = {"Content-Type": "application/json", "User-Agent": "streameval"}
        if credentials:
            pair = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"

    def post(self, tree: Any) -> None:
        """Send a JSON value, and raise `Undelivered` unless the answer's status is 2xx."""
        request = urllib.request.Request(self._url, json.dumps(tree).encode(), self._headers)
        try:
            urllib.request.build_opener(_NoRedirects).open(request, timeout=self._timeout).close()
        except urllib.error.HTTPError as error:
            error.close()
            raise Undelivered(f"the webhook answered with status {error.code}") from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Undelivered(f"the webhook {self._failure(error)}") from None

    def _failure(self, error: Exception) -> str:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, TimeoutError):
            return f"did not answer within {self._timeout:g} s"
        if isinstance(cause, ConnectionError) and cause.errno:
            return f"failed: {os.strerror(cause.errno)}"
        return f"failed with {type(cause).__name__}"
