"""The numbers that a training loop can reach: its variables, and those of the objects in them."""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import datetime
import functools
import sys
import types
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import torch

from . import places

# Lightning keeps its count of epochs four steps from the loop's own variables.
_MOST_DEPTH = 5
_MOST_OBJECTS = 3000
_MOST_ITEMS = 256  # Anything longer is data.
_NUMBERS = (int, float, datetime.datetime)
# What runs on the card or in a worker is left as it is.
_PASSED_OVER = (
    torch.Tensor,
    torch.nn.Module,
    torch.optim.Optimizer,
    torch.optim.lr_scheduler.LRScheduler,
    torch.utils.data.Dataset,
    torch.utils.data.Sampler,
    type,
)


def scripts_frames() -> list[types.FrameType]:
    """Those of the script and its trainer that are running now, the innermost first."""
    return [frame for frame in places.frames() if places.is_scripts(frame.f_code.co_filename)]


@contextlib.contextmanager
def writable(frame: types.FrameType, is_traced: bool = False) -> Iterator[Any]:
    """Before Python 3.13 a function's f_locals is a copy, which has to be written back, and emptied too, or it would
    keep tensors alive. Before 3.11 the tracer writes it back once more."""
    variables = frame.f_locals
    yield variables
    if sys.version_info < (3, 13) and frame.f_code.co_flags & 1:  # CO_OPTIMIZED
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
        for name in frame.f_code.co_varnames if not is_traced or sys.version_info >= (3, 11) else ():
            variables.pop(name, None)


@functools.lru_cache(maxsize=None)
def _is_scripts_class(kind: type) -> bool:
    if kind in (argparse.Namespace, types.SimpleNamespace) or kind.__module__ == "__main__":
        return True
    return places.is_scripts(vars(sys.modules.get(kind.__module__, sys)).get("__file__") or "<built-in>")


def _holders_in(value: Any, is_running: bool) -> Iterator[Any]:
    """None of the script's code runs for this. `is_running` is for the `self` of a frame."""
    kind: Any = type(value)
    if issubclass(kind, (dict, list)):
        yield value
    if _is_scripts_class(kind) and (is_running or not issubclass(kind, _PASSED_OVER)):
        with contextlib.suppress(AttributeError):
            attributes = object.__getattribute__(value, "__dict__")
            if type(attributes) is dict:
                yield attributes


def change_numbers(change: Callable[[tuple[Any, ...], Any], Any]) -> None:
    """`change` gets the path and value of each, and gives the value that it is to have.

    A path is a frame's code, and then each name or index on the way. It holds none of the script's objects.
    """
    with contextlib.ExitStack() as stack:
        waiting: deque[tuple[tuple[Any, ...], Any]] = deque()
        for frame in scripts_frames():
            waiting.append(((frame.f_code,), stack.enter_context(writable(frame))))
            if places.is_users_own(frame.f_code.co_filename):
                waiting.append(((frame.f_code.co_filename,), frame.f_globals))
        seen: set[int] = set()
        while waiting and len(seen) < _MOST_OBJECTS:
            path, holder = waiting.popleft()
            if id(holder) in seen:
                continue
            seen.add(id(holder))
            base: Any = next((kind for kind in (dict, list) if issubclass(type(holder), kind)), type(holder))
            if len(path) > 1 and base.__len__(holder) > _MOST_ITEMS:
                continue
            for name, value in list(enumerate(list.__iter__(holder)) if base is list else base.items(holder)):
                if type(name) not in (str, int) or name == "__builtins__":
                    continue
                if issubclass(type(value), _NUMBERS):
                    changed = change((*path, name), value)
                    if changed is not value:
                        base.__setitem__(holder, name, changed)
                elif len(path) < _MOST_DEPTH:
                    waiting.extend(((*path, name), inner) for inner in _holders_in(value, name == "self"))
