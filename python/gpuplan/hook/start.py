"""Runs at the start of every Python process of a trial or an import, as its `sitecustomize`."""

from __future__ import annotations

import ctypes
import glob
import importlib.util
import os
import sys
import traceback
from importlib.machinery import PathFinder
from typing import Any

from . import channel, downloads, saving, trackers
from .patching import on_import

OLDEST_PYTORCH = (2, 4)


def start() -> None:
    if "PLAN_TRIAL" in os.environ:
        if not hasattr(ctypes.CDLL(None), "plan_files_are_guarded"):
            channel.refuse("a static program of the command replaces LD_PRELOAD. Add to that variable instead")
        on_import("torch", _watch_pytorch, before=_load_spare_cudnn)
    for part in (trackers, downloads, saving):
        part.install()
    _run_users_sitecustomize()


def _run_users_sitecustomize() -> None:
    ours = os.path.dirname(os.path.dirname(__file__))
    spec = PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != ours])
    if spec is not None and spec.loader is not None:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


def _load_spare_cudnn() -> None:
    """The loader gives PyTorch a library that is already there under the same name."""
    library = channel.request()["spare_cudnn"]
    if not library:
        return
    parts = glob.glob(os.path.join(glob.escape(os.path.dirname(library)), "libcudnn_*.so.9"))
    needed_first = ("libcudnn_graph.so.9", "libcudnn_ops.so.9")
    for part in [*(part for name in needed_first for part in parts if part.endswith(name)), *parts, library]:
        ctypes.CDLL(part)
    os.environ["PYTORCH_SKIP_CUDNN_COMPATIBILITY_CHECK"] = "1"


def _watch_pytorch(torch: Any) -> None:
    name = f"the PyTorch {torch.__version__} of {sys.executable}"
    if torch.version.cuda is None:
        channel.refuse(f"{name} is CPU-only. Install a CUDA build, which needs no GPU for this: pip install torch")
    if torch.__version__ < OLDEST_PYTORCH:
        channel.refuse(f"{name} is too old for a trial, which needs 2.4 or later. Plan it with --model instead")
    if channel.is_simulated() and torch.version.cuda.split(".")[0] not in ("12", "13"):
        channel.refuse(f"{name} is built for CUDA {torch.version.cuda}, and the simulated card has CUDA 12 and 13")
    try:
        from .watcher import Watcher

        Watcher().install()
    except Exception as error:  # A script that guards its import of PyTorch would go on unwatched.
        traceback.print_exc()
        channel.refuse(f"plan cannot watch {name}: {error}")
