"""Where in the user's code, or their trainer's, something happens."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

import torch

_PLUMBING = (os.path.dirname(torch.__file__) + os.sep, os.path.dirname(__file__) + os.sep)


class Place(NamedTuple):
    file: str
    line: int


def frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def here() -> Place | None:
    """None on a thread of autograd's."""
    for frame in frames():
        if not frame.f_code.co_filename.startswith(_PLUMBING):
            return Place(frame.f_code.co_filename, frame.f_lineno)
    return None
