"""What would run wrongly on the simulated card without any call that it could refuse itself."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any, NoReturn

import torch

from . import channel
from .patching import on_import, wrap


def _refuse(what: str) -> NoReturn:
    channel.end({"ending": "unsimulated", "message": f"the simulated card does not have {what}"})


def _compile(original: Callable[..., Any], model: Any = None, **options: Any) -> Any:
    """Libraries compile functions that a job may never call, so it is the call that is refused."""
    if options.get("disable") or "1" in map(os.environ.get, ("TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE")):
        return original(model, **options)
    if model is None:
        return functools.partial(_compile, original, **options)

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        _refuse("compiled kernels (torch.compile; with TORCHDYNAMO_DISABLE=1 the job is tried uncompiled)")

    return refuse() if isinstance(model, torch.nn.Module) else functools.wraps(model)(refuse)


def _refuse_triton(jit: Any) -> None:
    jit.JITFunction.run = lambda kernel, *args, **kwargs: _refuse(f"compiled kernels (Triton's {kernel.__name__})")


def install() -> None:
    wrap(torch, "compile", _compile)
    on_import("triton.runtime.jit", _refuse_triton)


def require_askable_cudnn() -> None:
    """plan starts the command again with a cuDNN of its own, if this one cannot answer for the card."""
    least, most = channel.request()["cudnn_versions"]
    try:
        version = ctypes.CDLL("libcudnn.so.9", os.RTLD_NOLOAD).cudnnGetVersion()
    except OSError:
        _refuse("a cuDNN to ask, since this PyTorch does not load libcudnn.so.9")
    if not least <= version <= most:
        channel.end({"ending": "other-cudnn", "cudnn": version})
