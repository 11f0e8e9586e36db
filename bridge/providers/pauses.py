"""How long a reply's headers ask us to wait."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

LONGEST_PAUSE = 86400.0
_NUMBER = re.compile(r"[0-9]{1,20}(?:\.[0-9]{1,20})?")
_UNIX_TIMES_START = 1e9


def pause_asked(headers: Mapping[str, str]) -> float | None:
    seconds = _retry_after(headers.get("retry-after", ""))
    if seconds is None and _number(headers.get("ratelimit-remaining", "")) == 0:
        seconds = _number(headers.get("ratelimit-reset", ""))
        if seconds is not None and seconds >= _UNIX_TIMES_START:
            seconds -= time.time()
    return None if seconds is None or seconds < 0 else min(seconds, LONGEST_PAUSE)


def _number(text: str) -> float | None:
    return float(text) if _NUMBER.fullmatch(text.strip()) else None


def _retry_after(text: str) -> float | None:
    if (seconds := _number(text)) is not None:
        return seconds
    try:
        date = parsedate_tz(text)
        return mktime_tz(date) - time.time() if date else None
    except (ValueError, OverflowError, IndexError):
        return None
