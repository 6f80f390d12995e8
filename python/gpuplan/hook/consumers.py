"""Whether the code that asks a loader for a batch is ready to hear that there is none."""

from __future__ import annotations

import ast
import dis
import inspect
from types import FrameType

from . import source

_CATCHING = ("StopIteration", "Exception", "BaseException")


def is_in_loop(frame: FrameType) -> bool:
    names = (dis.opname[code] for code in frame.f_code.co_code[frame.f_lasti :: 2])
    return next(name for name in names if name != "EXTENDED_ARG") in ("FOR_ITER", "SEND", "YIELD_FROM")


def _is_generator(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & inspect.CO_GENERATOR)


def _catches_end(handler: ast.ExceptHandler) -> bool:
    is_caught = handler.type is None or any(getattr(each, "id", "") in _CATCHING for each in ast.walk(handler.type))
    last = handler.body[-1]
    return is_caught and not (isinstance(last, ast.Raise) and last.exc is None)


def _is_guarded(frame: FrameType, statements: tuple[ast.stmt, ...]) -> bool:
    return any(
        isinstance(each, ast.Try)
        and frame.f_lineno in source.lines_of(*each.body)
        and any(map(_catches_end, each.handlers))
        for each in statements
    )


def _calls_bare_next(frame: FrameType, statement: ast.stmt) -> bool:
    """Any other call, such as list(), takes the end in its stride."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Call) and frame.f_lineno in source.lines_of(node):
            name = getattr(node.func, "id", getattr(node.func, "attr", ""))
            if name in ("next", "__next__") and len(node.args) < 2:
                return True
    return False


def takes_end(frame: FrameType | None) -> bool:
    """A generator or an iterator in between passes the end on to whatever asked it."""
    while frame is not None:
        statements = source.statements_around(frame)
        is_taken = is_in_loop(frame) or _is_guarded(frame, statements)
        is_taken = is_taken or (bool(statements) and not _calls_bare_next(frame, statements[0]))
        is_iterator = frame.f_code.co_name in ("__next__", "next")
        if not _is_generator(frame) and not is_iterator:
            return is_taken
        if not is_taken and not is_iterator:
            return False  # Python makes an error of that.
        frame = frame.f_back
    return False


def takes_one_by_one(frame: FrameType | None) -> bool:
    """A plain loop, perhaps behind a progress bar. Anything else may be gathering batches for later."""
    while frame is not None and is_in_loop(frame):
        if not _is_generator(frame):
            return True
        body = getattr((*source.statements_around(frame), None)[0], "body", [])
        if body and not any(isinstance(getattr(each, "value", None), ast.Yield) for each in body):
            return False
        frame = frame.f_back
    return False
