"""The `plan` binary inside the wheel, and the command that starts it."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path


def path() -> str:
    return os.environ.get("PLAN_BINARY") or str(Path(__file__).parent / "bin" / "plan")


def environment() -> dict[str, str]:
    """Points the binary at this Python if it has PyTorch, and at the cuDNN of the `cudnn` extra."""
    variables = dict(os.environ)
    if importlib.util.find_spec("torch") is not None:
        variables.setdefault("PLAN_PYTHON", sys.executable)
    variables.setdefault("PLAN_CUDNN_FOLDER", str(Path(__file__).parent.parent))
    return variables


def main() -> None:
    os.execve(path(), ["plan", *sys.argv[1:]], environment())
