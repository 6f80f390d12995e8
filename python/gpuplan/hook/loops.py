"""Follows the script's loops from the end of one step to the start of the next.

A `for` statement gives its variable a new value each time round, and a loop such as `for _ in range(250)` has no loader
that could end it.
"""

from __future__ import annotations

import ast
import collections
import contextlib
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from . import channel, source, variables

_LOOPS = (ast.For, ast.While)


def _loops_around(frame: FrameType) -> list[ast.stmt]:
    return [each for each in source.statements_around(frame) if isinstance(each, _LOOPS)]


def _line_after(frame: FrameType, loop: ast.stmt) -> int | None:
    """Of the statement that follows it in the same block."""
    for node in ast.walk(source.tree_of(frame.f_code.co_filename)):
        for block in (getattr(node, "body", None), getattr(node, "orelse", None)):
            if isinstance(block, list) and loop in block[:-1]:
                return int(block[block.index(loop) + 1].lineno)
    return None


class Loops:
    def __init__(self, most_turns: int, on_line: Callable[[FrameType], None]) -> None:
        self.has_left_one = False
        self._most_turns = most_turns
        self._on_line = on_line
        self._turns: collections.Counter[ast.stmt] = collections.Counter()
        self._may_leave = False
        self._is_following = False

    def follow(self, may_leave: bool) -> None:
        """A loop that lies inside another is an epoch, and may be left. The outermost one is the whole run."""
        if sys.gettrace() is not None:
            return
        self._may_leave, self._is_following = may_leave, True
        is_inside_loop = False
        for frame in reversed(variables.scripts_frames()):
            loops = _loops_around(frame)
            if loops:
                frame.f_trace = self._tracer(loops, loops if is_inside_loop else loops[:-1])
                is_inside_loop = True
        sys.settrace(_trace_no_call)

    def stop(self) -> None:
        if self._is_following and sys.gettrace() is _trace_no_call:
            self._is_following = False
            sys.settrace(None)
            for frame in variables.scripts_frames():
                frame.f_trace = None
                with variables.writable(frame):
                    pass

    def _tracer(self, loops: list[ast.stmt], epochs: list[ast.stmt]) -> Any:
        running = list(loops)  # Until each has come round or ended.

        def trace(frame: FrameType, event: str, _: Any) -> Any:
            if event == "line":
                self._on_line(frame)
            for loop in list(running) if event in ("line", "return") else []:
                if event == "return" or frame.f_lineno not in source.lines_of(loop):
                    running.remove(loop)
                    del self._turns[loop]
                elif frame.f_lineno == loop.lineno:
                    self._turns[loop] += loop not in turned
                    turned.add(loop)
                    if self._may_leave and loop in epochs and self._turns[loop] > self._most_turns:
                        self._leave(frame, loop)
            return trace

        turned: set[ast.stmt] = set()
        return trace

    def _leave(self, frame: FrameType, loop: ast.stmt) -> None:
        line = _line_after(frame, loop)
        with contextlib.suppress(ValueError):  # Python does not allow every jump.
            if line is not None:
                channel.note_interference("hurried")
                frame.f_lineno = line  # type: ignore[misc]
                self.has_left_one = True
                del self._turns[loop]


def _trace_no_call(frame: FrameType, event: str, argument: Any) -> None:
    return None
