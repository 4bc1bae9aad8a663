"""Times written as text."""

import contextlib
import datetime as dt
import re
import zoneinfo

from streameval.errors import InputError, warn
from streameval.messages import remedy

# Python would also read some epoch times as dates, since it takes any character for the "T".
_STARTS_WITH_DATE = re.compile(r"\d{4}-|\d{8}T")
_ZONE = re.compile(r"(.*\d) *(?:([A-Za-z]{2}[\w/+-]*)|\[([\w/+-]+)\])")
_LOOSE_DATE = re.compile(r"^(\d{4})([-/.])(\d\d?)\2(\d\d?)(?!\d)(?:[ T]+(\d\d?)(?=:))?")
_NAMED_OFFSET = re.compile(r"(?<=\d) *(?:UTC|GMT)([+-])(\d\d?)(?::?(\d\d))?$")
_END_OF_DAY = re.compile(r"(?<=\d[T ])24(:00(?::00(?:\.0+)?)?)(?![\d:.])")
_EXPECTED = "expected datetimes or epoch seconds, or ISO 8601 text such as 2025-01-31 09:30:00"


def _padded_date(match: re.Match[str]) -> str:
    year, _, month, day, hour = match.groups()
    return f"{year}-{month:0>2}-{day:0>2}" + (f" {hour:0>2}" if hour else "")


def _padded_offset(match: re.Match[str]) -> str:
    return f"{match[1]}{match[2]:0>2}:{match[3] or '00'}"


def parse_time(text: str) -> dt.datetime:
    """Read ISO 8601, which may end in a zone such as UTC or Europe/Berlin. With none it is UTC.

    Raises
    ------
    InputError
        With the cause alone, for the caller to say where the text stood.
    """
    if text[4:5] == "-":
        with contextlib.suppress(ValueError):
            moment = dt.datetime.fromisoformat(text)
            return moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)
    text = _LOOSE_DATE.sub(_padded_date, _NAMED_OFFSET.sub(_padded_offset, text.strip()))
    if not _STARTS_WITH_DATE.match(text):
        raise InputError(_EXPECTED)
    named = None if text[-1].isdigit() and "/" not in text else _ZONE.fullmatch(text)
    clock, days = _END_OF_DAY.subn(r"00\1", named[1] if named else text)
    try:
        moment = dt.datetime.fromisoformat(clock) + dt.timedelta(days)
    except (ValueError, OverflowError):
        raise InputError(_EXPECTED) from None
    if moment.tzinfo is not None:
        return moment
    return in_zone(moment, named[2] or named[3]) if named else moment.replace(tzinfo=dt.UTC)


def in_zone(local: dt.datetime, zone: str) -> dt.datetime:
    """Place a clock's time in a zone of the tz database. Abbreviations such as BST are refused."""
    if zone.upper() in ("UTC", "GMT"):
        return local.replace(tzinfo=dt.UTC)
    advice = remedy("write an offset such as +01:00, or a zone such as Europe/London")
    try:
        moment = local.replace(tzinfo=zoneinfo.ZoneInfo(zone))
        is_repeated = moment.replace(fold=1).timestamp() > moment.timestamp()
        moment = moment.replace(fold=is_repeated)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        moment = None
    # The database has a zone called CET, whose clocks are an hour off CET all summer.
    if zone.isalpha() and len(zone) <= 5 and zone[1:].isupper():
        if moment is None or moment.tzname() != zone:
            raise InputError(f"the zone abbreviation {zone} is ambiguous" + advice)
    elif moment is None:
        raise InputError(f"the time zone {zone!r} is unknown" + advice)
    elif is_repeated:
        problem = f"some times came twice in {zone}, and count as the second"
        warn(problem + remedy("write them with their offset"))
    return moment
