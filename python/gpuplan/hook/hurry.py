"""Brings forward a validation that is due by a count of steps or epochs, or by the clock."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType
from typing import Any

from . import channel, variables
from .clocks import NotedTimes
from .counters import OCCASIONS, Counter
from .course import PATIENCE_FOR_VALIDATION, Course
from .loops import Loops

# A count of epochs shows only in the second, and the tests that go with it are then all answered once more.
_MOST_ROUNDS = 3


class Hurry:
    def __init__(self, course: Course, batches: int, knows_of_validation: Callable[[], bool]) -> None:
        self._course = course
        self._batches = batches
        self._knows_of_validation = knows_of_validation
        self._times = NotedTimes()
        self._loops = Loops(batches, self._count_again)
        self._integers: dict[Any, int] = {}  # By path, as they were at the last step.
        self._counters: set[Any] = set()
        self._rounds = 0
        self._steps = 0  # Since it began.
        self._is_over = channel.request()["pace"] != "hurried"

    def may_have_ended_run(self) -> bool:
        """The script may have taken any of these for the end of its training."""
        return OCCASIONS.has_passed_threshold or self._times.has_moved or self._loops.has_left_one

    def has_begun(self) -> bool:
        return self._steps > 0

    def on_work(self) -> None:
        self._loops.stop()

    def on_step(self) -> None:
        if self._is_over:
            return
        self._loops.stop()
        course = self._course
        # From the last step of the first short epoch, at whose end a trainer may expect to have validated.
        self._steps += self.has_begun() or course.has_filled_short_epoch()
        self._is_over = self._steps > PATIENCE_FOR_VALIDATION
        is_awaited = self._steps > 1 and (course.validated_at() is None or self._knows_of_validation())
        OCCASIONS.is_on = self.has_begun() and not self._is_over
        OCCASIONS.step = self._steps
        OCCASIONS.last_of_epoch = course.last_indices_of_epoch()
        known = len(self._counters)
        moves_times = is_awaited and course.validated_at() is None and not self._times.is_exhausted()
        if moves_times:
            self._times.lengthen_move()
        variables.change_numbers(lambda path, value: self._changed(path, value, moves_times))
        if self._times.has_moved:
            channel.note_interference("hurried")
        if not OCCASIONS.is_on:
            return
        if is_awaited and len(self._counters) > known and self._rounds < _MOST_ROUNDS:
            self._rounds += 1
            OCCASIONS.renew()
        # A threshold may as well be the end of the run, so this waits until two epochs have shown nothing.
        if self._steps > 2 * self._batches and not OCCASIONS.passes_thresholds and course.validated_at() is None:
            OCCASIONS.passes_thresholds = self._knows_of_validation()
        if OCCASIONS.passes_thresholds and self._steps % self._batches == 1 % self._batches:
            OCCASIONS.renew()
        self._loops.follow(may_leave=course.validated_at() is None and course.has_settled())

    def _changed(self, path: Any, value: Any, moves_times: bool) -> Any:
        value = self._times.moved(path, value, moves_times)
        if type(value) not in (int, Counter):
            return value
        if int(value) > self._integers.get(path, int(value)):
            self._counters.add(path)
        self._integers[path] = int(value)
        if not OCCASIONS.is_on:
            return int(value)
        return Counter(value) if path in self._counters and type(value) is int else value

    def _count_again(self, frame: FrameType) -> None:
        with variables.writable(frame, is_traced=True) as own:
            for path in self._counters:
                if path[0] is frame.f_code and len(path) == 2 and type(own.get(path[1])) is int:
                    own[path[1]] = Counter(own[path[1]])
