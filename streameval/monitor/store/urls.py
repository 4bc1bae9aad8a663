"""The URL of a monitor in PostgreSQL. No message here repeats it, since it may hold a password."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from streameval.errors import InputError

_SCHEMES = ("postgresql://", "postgres://")
_LOOKS_REMOTE = re.compile(r"^\W*\w[\w+:]+://|postgres(ql)?:[/\\]|(^|\s)password\s*=", re.I)
_PASSWORD = re.compile(r"(postgres(?:ql)?:[/\\]+[^:@/\s]*:).*(?=@)|([?&](?:ssl)?password=)\S+")
_PREFIX = "streameval_"
_MAX_NAME_BYTES = 63 - len(_PREFIX)  # PostgreSQL would cut a longer one short


def is_url(address: str) -> bool:
    """Tell a URL from a path. Refuse what is meant for a server but would name a file."""
    if address.startswith(_SCHEMES):
        return True
    if _LOOKS_REMOTE.search(address):
        raise InputError(
            "a store is the path of a file, or a string (not a Path) that starts with postgresql://"
        )
    return False


def without_passwords(message: str) -> str:
    """Mask a URL that a message took for something else, such as the name of a file."""
    return _PASSWORD.sub(r"\1\2...", message)


class Url(NamedTuple):
    """What libpq is given, and the value of `monitor=`, which is ours."""

    for_libpq: str
    monitor: str

    @staticmethod
    def parse(address: str) -> "Url":
        """Take the monitor's name out of a URL."""
        scheme, _, rest = address.partition("://")
        login, at, place = rest.rpartition("@")
        if re.search(r"[@/]|\?.*=", login):  # libpq would take part of a password for the host
            raise unreadable()
        place, _, query = place.partition("?")
        options = [option for option in query.split("&") if option]
        ours = [option for option in options if option.startswith("monitor=")]
        theirs = "&".join(option for option in options if option not in ours)
        name = unquote(ours[0].removeprefix("monitor=")) if ours else "default"
        if "password=" in f"{login.partition(':')[0]} {place} {name}".lower():  # after a wrong sign
            raise unreadable()
        is_text = name.isprintable() and "\N{REPLACEMENT CHARACTER}" not in name
        if len(ours) > 1 or not (is_text and 0 < len(name.encode()) <= _MAX_NAME_BYTES):
            raise InputError(
                f"monitor= in a URL takes one printable name of 1 to {_MAX_NAME_BYTES} bytes"
            )
        return Url(f"{scheme}://{login}{at}{place}{'?' * bool(theirs)}{theirs}", name)

    @property
    def schema(self) -> str:
        """The schema that holds this monitor's tables."""
        return _PREFIX + self.monitor


def unreadable() -> InputError:
    """Return the error for a URL that is not well formed."""
    return InputError(
        "the URL is not of the form postgresql://user:password@host:port/database?monitor=name, "
        "with libpq's options and no others; within a part, write @ / ? % & = and a space as "
        "%40 %2F %3F %25 %26 %3D %20"
    )
