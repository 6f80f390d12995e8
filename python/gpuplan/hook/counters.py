"""Makes whatever a script does every so many steps or epochs fall due now.

A counter keeps its true value, so schedules and limits stay as they are. Only the answer to a test such as
`step % interval == 0` changes, and at each place in the code for one step alone.
"""

from __future__ import annotations

import ast
import operator
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from . import channel, places, source

_MOST_ANSWERS_IN_STEP = 64  # A loop may turn until the answer changes.


def _ends_run(statement: ast.stmt) -> bool:
    called = getattr(getattr(statement, "value", None), "func", None)
    name = getattr(called, "attr", getattr(called, "id", ""))
    return isinstance(statement, (ast.Break, ast.Return, ast.Raise)) or name in ("exit", "quit")


def _is_limit(frame: FrameType, answer: bool) -> bool:
    """Whether that answer to the frame's test would end the training, and not start something."""
    statement = (*source.statements_around(frame), None)[0]
    if isinstance(statement, ast.If):
        return any(map(_ends_run, statement.body if answer else statement.orelse))
    return statement is None or isinstance(statement, (ast.While, ast.Assert))


class Occasions:
    """Which tests get another answer than the true one."""

    def __init__(self) -> None:
        self.step = 0
        self.is_on = False
        self.passes_thresholds = False  # As in `step >= next_validation` or `epoch > 10`.
        self.has_passed_threshold = False
        self.last_of_epoch: tuple[int, ...] = ()  # What a count of batches would be in the last one.
        self._answered: dict[tuple[CodeType, int], list[int]] = {}

    def renew(self) -> None:
        self._answered.clear()

    def is_due(self, frame: FrameType) -> bool:
        if not self.is_on or not places.is_scripts(frame.f_code.co_filename):
            return False
        steps = self._answered.setdefault((frame.f_code, frame.f_lasti), [])
        if steps and (steps[0] != self.step or len(steps) >= _MOST_ANSWERS_IN_STEP):
            return False
        steps.append(self.step)
        channel.note_interference("hurried")
        return True

    def is_passed(self, frame: FrameType, answer: bool) -> bool:
        is_passed = self.passes_thresholds and not _is_limit(frame, answer) and self.is_due(frame)
        self.has_passed_threshold |= is_passed
        return is_passed


OCCASIONS = Occasions()


class _Plain(int):
    """To anything that saves or copies it."""

    __slots__ = ()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return int, (int(self),)


class _Remainder(_Plain):
    """Equal to whatever it is compared with, as in `step % 2000 == 1999`."""

    __slots__ = ()
    __hash__ = int.__hash__

    def __bool__(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, int)

    def __ne__(self, other: object) -> bool:
        return not isinstance(other, int)


def _arithmetic(method: Callable[[int, Any], Any]) -> Callable[[Counter, Any], Any]:
    def calculate(counter: Counter, other: Any) -> Any:
        result = method(counter, other)
        return Counter(result) if OCCASIONS.is_on and result is not NotImplemented else result

    return calculate


def _comparison(compare: Callable[[Any, Any], bool], when_reached: bool) -> Callable[[Counter, Any], Any]:
    def answer(counter: Counter, other: Any) -> Any:
        if type(other) not in (int, float):
            return compare(int(counter), int(other) if isinstance(other, Counter) else other)
        true_answer, frame = compare(int(counter), other), sys._getframe(1)
        if int(counter) > other or true_answer == when_reached:
            return true_answer
        is_last_batch = compare in (operator.eq, operator.ne) and other in OCCASIONS.last_of_epoch
        if is_last_batch and not _is_limit(frame, when_reached) and OCCASIONS.is_due(frame):
            return when_reached
        return when_reached if OCCASIONS.is_passed(frame, when_reached) else true_answer

    return answer


class Counter(_Plain):
    """An integer of the script's that rises as it trains."""

    __slots__ = ()
    __hash__ = int.__hash__
    __add__ = __radd__ = _arithmetic(int.__add__)
    __mul__ = __rmul__ = _arithmetic(int.__mul__)
    __sub__ = _arithmetic(int.__sub__)
    __floordiv__ = _arithmetic(int.__floordiv__)
    __eq__ = _comparison(operator.eq, True)
    __ne__ = _comparison(operator.ne, False)
    __ge__ = _comparison(operator.ge, True)
    __gt__ = _comparison(operator.gt, True)
    __le__ = _comparison(operator.le, False)
    __lt__ = _comparison(operator.lt, False)

    def __mod__(self, period: Any) -> Any:
        remainder = int(self) % period
        if type(remainder) not in (int, float) or remainder != remainder // 1:
            return remainder
        return _Remainder(remainder) if OCCASIONS.is_due(sys._getframe(1)) else remainder
