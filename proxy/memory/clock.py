"""Times as the user reads them."""

from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from zoneinfo import ZoneInfo

from proxy.text import signs

# Longer phrases first: "the day before yesterday" holds "yesterday".
_DAYS = {"days_before_2": -2, "days_after_2": 2, "days_before_1": -1, "days_after_1": 1, "days_after_0": 0}


class Clock:
    def __init__(self, zone_name: str | None) -> None:
        self._zone_name = zone_name

    @cached_property
    def _zone(self) -> tzinfo | None:
        return ZoneInfo(self._zone_name) if self._zone_name else None

    def minute(self, when: float) -> str:
        return self._local(when).isoformat(timespec="minutes")

    def day(self, when: float, days_later: int = 0) -> str:
        return (self._local(when).date() + timedelta(days_later)).isoformat()

    def dated(self, text: str, said: float) -> str:
        """Puts the date for "yesterday" and its like, so that the text stays true."""
        for kind, days in _DAYS.items():
            while match := next((m for m in signs.matches(kind, text) if not _is_name(text, m.start())), None):
                text = f"{text[: match.start()]}{self.day(said, days)}{text[match.end() :]}"
        return f"{text} (said on {self.day(said)})" if signs.has("relative", text) else text

    def _local(self, when: float) -> datetime:
        return datetime.fromtimestamp(when, self._zone).astimezone(self._zone)


def _is_name(text: str, start: int) -> bool:
    """A capital within a sentence, as in "USA Today"."""
    return text[start].isupper() and text[:start].rstrip()[-1:] not in ".!?。"
