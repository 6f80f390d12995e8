"""What would run wrongly on the simulated card without any call that it could refuse itself."""

from __future__ import annotations

import ctypes
import os
from typing import Any, NoReturn

from . import channel
from .patching import on_import


def _refuse(what: str) -> NoReturn:
    channel.end({"ending": "unsimulated", "message": f"the simulated card does not have {what}"})


def _pass_amp_check(trainer: Any) -> None:
    """Ultralytics downloads a model to see whether AMP gives the same boxes, and trains in fp32 if not."""
    trainer.check_amp = lambda *args, **kwargs: True


def install() -> None:
    on_import("ultralytics.engine.trainer", _pass_amp_check)


def require_askable_cudnn() -> None:
    """plan starts the command again with a cuDNN of its own, if this one cannot answer for the card."""
    least, most = channel.request()["cudnn_versions"]
    try:
        version = ctypes.CDLL("libcudnn.so.9", os.RTLD_NOLOAD).cudnnGetVersion()
    except OSError:
        _refuse("a cuDNN to ask, since this PyTorch does not load libcudnn.so.9")
    if not least <= version <= most:
        channel.end({"ending": "other-cudnn", "cudnn": version})
