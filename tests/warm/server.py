"""A Python that has imported PyTorch, and forks to run each command that client.py hands it.

Its children are outside plan's guard, so they write real files and do not see a config that is laid over.
"""

import atexit
import contextlib
import ctypes
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import warnings
from pathlib import Path
from unittest import mock

MODULES = ("torch._dynamo", "torchvision", "timm", "yaml", "mmengine.runner", "mmcv", "scipy.optimize")


def warm_up():
    # MMEngine looks for a card as it is imported, and CUDA cannot be started again after a fork.
    with warnings.catch_warnings(), mock.patch("torch.cuda.is_available", return_value=False):
        warnings.simplefilter("ignore")
        for name in MODULES:
            importlib.import_module(name)
    nvidia = Path(sys.modules["torch"].__file__).parents[1] / "nvidia"
    for library in sorted(nvidia.glob("cudnn/lib/libcudnn_*.so.9")):
        ctypes.CDLL(library)
    gc.freeze()


def start_hook():
    """As its sitecustomize would, but for its check that the guard is there."""
    with contextlib.suppress(ModuleNotFoundError):
        start = importlib.import_module("gpuplan_hook.start")
        with mock.patch.object(start, "ctypes"):
            start.start()


def run(request, streams):
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    first, *rest = request["arguments"]
    sys.path[:1] = filter(None, os.environ.get("PYTHONPATH", "").split(":"))
    start_hook()
    sys.path.insert(0, "" if first == "-c" else os.path.dirname(os.path.abspath(first)))
    status = 0
    try:
        if first == "-c":
            sys.argv = [first, *rest[1:]]
            exec(rest[0], {"__name__": "__main__"})
        else:
            sys.argv = [first, *rest]
            runpy.run_path(os.path.abspath(first), run_name="__main__")
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException as error:
        sys.last_value, status = error, 1
        sys.excepthook(type(error), error, error.__traceback__)
    atexit._run_exitfuncs()
    os._exit(status)


def serve(connection):
    """The command lives no longer than its client, which is the process that plan ends."""
    message, streams, _, _ = socket.recv_fds(connection, 1 << 20, 3)
    child = os.fork()
    if child == 0:
        run(json.loads(message), streams)
    for stream in streams:
        os.close(stream)
    select.select([connection, os.pidfd_open(child)], [], [])
    with contextlib.suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with contextlib.suppress(OSError):
        connection.send(str(status).encode())


def main():
    listener = socket.socket(fileno=int(sys.argv[1]))
    warm_up()
    # Its standard input ends with the test run.
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        with contextlib.suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
        if os.fork() == 0:
            serve(connection)
            os._exit(0)
        connection.close()
    os._exit(0)


if __name__ == "__main__":
    main()
