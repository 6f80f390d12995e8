"""Starts plan and PyTorch for the checks on a real card."""

import json
import os
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
SIDE = 96  # Of the images that networks.py trains on.
# The checks are of PyTorch's defaults, whatever this shell has set.
SETTINGS = ("PYTORCH_", "CUBLAS", "CUDNN_CONV_", "TORCH_CUDNN_", "CUDA_MODULE_LOADING")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}


class Broken(Exception):
    """A program failed, so that the check has no result."""


def json_from(*command, statuses=(0,)):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, env=ENVIRONMENT)
    if done.returncode not in statuses or not done.stdout:
        raise Broken(f"{' '.join(map(str, command))} ended with status {done.returncode}:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout)


def plan(options, command, *arguments):
    return json_from(options.plan, command, "--json", *arguments, statuses=(0, 1, 4))


def plan_on_card(options, command, *arguments):
    return plan(options, command, "--python", options.python, "--device=0", *options.plan_flags, *arguments)


def pytorch(options, *arguments):
    """In a new process, since a process that has run out of memory keeps other engines."""
    return json_from(options.python, HERE / "networks.py", *arguments)
