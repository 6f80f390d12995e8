"""What plan asks of this launch, and the way back to it. planner/trial/hook_report.cpp reads the reports."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import os
import sys
import threading
from typing import Any, NoReturn


@functools.lru_cache(maxsize=None)
def request() -> Any:
    return json.loads(os.environ["PLAN_TRIAL"])


@functools.lru_cache(maxsize=None)
def is_simulated() -> bool:
    return hasattr(ctypes.CDLL(None), "plan_card_is_simulated")


def send(report: dict[str, Any]) -> None:
    """Takes the place of this process's earlier report."""
    path = os.path.join(os.environ["PLAN_TRIAL_REPORTS"], str(os.getpid()))
    with open(path, "w", encoding="utf-8") as file:
        file.write(json.dumps(report))
    os.replace(path, path + ".json")


@functools.lru_cache(maxsize=None)
def note_interference(pace: str) -> None:
    """If the script fails from here on, the cause may be the hook, and plan launches it again at a slower pace."""
    with open(os.path.join(os.environ["PLAN_TRIAL_REPORTS"], pace), "w", encoding="utf-8"):
        pass


def end(report: dict[str, Any]) -> NoReturn:
    """Waits for plan to end the process. Any way out of our own would run the script's handlers, or its retries."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    send(report)
    while True:
        threading.Event().wait()


def refuse(message: str) -> NoReturn:
    end({"ending": "refused", "message": message})
