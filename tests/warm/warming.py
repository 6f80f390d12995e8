"""A Python whose PyTorch starts at once, for the tests that are not about the guard or about starting up."""

import atexit
import functools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import BINARY

HERE = Path(__file__).parent


def simulated_driver(folder):
    """The simulated card, under the name of NVIDIA's driver."""
    library = Path(folder, "driver.so").resolve()
    carried = (BINARY.parent / "simulated_card.so").read_bytes()
    library.write_bytes(carried.replace(b"libcublasLt.so.XX", b"libcuda.so.1".ljust(17, b"\0")))
    return library


@pytest.fixture
def cold_start(monkeypatch):
    """For a test whose command has to run under the guard, as one does that reads {config}."""
    monkeypatch.setenv("COLD_START", "1")


def python():
    return sys.executable if "COLD_START" in os.environ else warm_python()


@functools.cache
def warm_python():
    """Its path. To plan it looks like the tests' own virtual environment."""
    folder = Path(tempfile.mkdtemp(prefix="warm-"))
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(str(folder / "socket"))
    listener.listen()
    settings = {"LD_PRELOAD": str(simulated_driver(folder)), "OMP_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"}
    inherited = {name: os.environ[name] for name in ("HOME", "PATH", "PYTHONDONTWRITEBYTECODE") if name in os.environ}
    server = subprocess.Popen(
        [sys.executable, HERE / "server.py", str(listener.fileno())],
        stdin=subprocess.PIPE,
        pass_fds=[listener.fileno()],
        env=inherited | settings,
        cwd=folder,
    )
    listener.close()
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.communicate)

    (folder / "lib").symlink_to(Path(sys.prefix, "lib"))
    shutil.copy(Path(sys.prefix, "pyvenv.cfg"), folder)
    python = folder / "bin/python"
    python.parent.mkdir()
    client = f"'{sys.executable}' -I -S '{HERE}/client.py' '{sys.executable}' '{folder}/socket'"
    python.write_text(f'#!/bin/sh\nexec {client} "$@"\n')
    python.chmod(0o755)
    return str(python)
