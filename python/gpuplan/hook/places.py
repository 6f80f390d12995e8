"""Where in the user's code, or their trainer's, something happens."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

import torch

_PLUMBING = (os.path.dirname(torch.__file__) + os.sep, os.path.dirname(__file__) + os.sep)


class Place(NamedTuple):
    file: str
    line: int


@functools.lru_cache(maxsize=None)
def is_scripts(file: str) -> bool:
    """Of the user or their trainer, and not of Python, PyTorch or the hook."""
    is_pythons = file.startswith(sysconfig.get_path("stdlib")) and "-packages/" not in file
    return not is_pythons and not file.startswith((*_PLUMBING, "<frozen", "<built-in"))


def is_users_own(file: str) -> bool:
    return is_scripts(file) and "-packages/" not in file


def frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def functions() -> set[str]:
    """Those of the script and its trainer that are running, each with its module."""
    own = (frame for frame in frames() if is_scripts(frame.f_code.co_filename))
    return {f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}" for frame in own}


def here() -> Place | None:
    """None on a thread of autograd's."""
    for frame in frames():
        if not frame.f_code.co_filename.startswith(_PLUMBING):
            return Place(frame.f_code.co_filename, frame.f_lineno)
    return None
