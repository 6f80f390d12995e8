"""Makes whatever a script does every so many minutes fall due, by moving the times that it has noted into the past.

The clocks themselves stay true, since time limits in Python's own library rely on them.
"""

from __future__ import annotations

import datetime
import time
from typing import Any

_DAY_SECONDS = 86_400
# Each move is this many times the last, so that a validation falls due before a limit on the whole run does.
_GROWTH = 4
_FIRST_MOVE_SECONDS = 60
_STARTS = {clock: clock() for clock in (time.time, time.monotonic)}


def _is_time(value: Any) -> bool:
    """One that was noted in this process, or is a while after that."""
    if type(value) is datetime.datetime:
        return abs(value.timestamp() - time.time()) < _DAY_SECONDS
    # The time since the machine started is a small number, which only its many digits tell from a setting.
    clock = time.monotonic if type(value) is float and value < _STARTS[time.time] / 2 else time.time
    is_fine = clock is time.time or value != round(value, 4)
    return type(value) in (int, float) and is_fine and _STARTS[clock] - 1 <= value <= clock() + _DAY_SECONDS


class NotedTimes:
    def __init__(self) -> None:
        self.has_moved = False
        self._move_seconds = 0
        self._values: dict[Any, Any] = {}  # By path.

    def lengthen_move(self) -> None:
        self._move_seconds = self._move_seconds * _GROWTH or _FIRST_MOVE_SECONDS

    def is_exhausted(self) -> bool:
        return self._move_seconds > _DAY_SECONDS

    def moved(self, path: Any, value: Any, is_wanted: bool) -> Any:
        """A time that is noted afresh in each step only measures that step."""
        earlier = self._values.pop(path, None)
        if type(earlier) is not type(value) or earlier != value:
            if _is_time(value):
                self._values[path] = value
            return value
        if is_wanted:
            self.has_moved = True
            is_date = type(value) is datetime.datetime
            value -= datetime.timedelta(seconds=self._move_seconds) if is_date else self._move_seconds
        self._values[path] = value
        return value
