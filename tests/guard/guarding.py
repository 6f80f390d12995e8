"""What the tests of the guard share."""

import http.server
import os
import subprocess
import threading
from pathlib import Path

import pytest
from harness import BINARY

GUARDED = BINARY.parent / "tests/guarded"
STATIC_WORKER = BINARY.parent / "tests/static_worker"
GUARDS = ("seccomp", "landlock", "preload")
LONG_AGO_SECONDS = 1_000_000


def require_guard(name):
    probe = subprocess.run([GUARDED, "true"], env={**os.environ, "PLAN_GUARD": name}, capture_output=True, text=True)
    if "does not offer" in probe.stderr:
        pytest.skip(probe.stderr)


@pytest.fixture(params=GUARDS)
def guard(request, monkeypatch):
    """Each guard that this machine offers, forced."""
    require_guard(request.param)
    monkeypatch.setenv("PLAN_GUARD", request.param)
    return request.param


@pytest.fixture
def server():
    """It serves this folder's `served` on loopback, and lists what it was asked."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(f"{self.command} {self.path}")

    folder = os.path.abspath("served")
    with http.server.HTTPServer(("127.0.0.1", 0), lambda *given: Handler(*given, directory=folder)) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{listening.server_port}", asked
        listening.shutdown()


def output_of(*command, **options):
    done = subprocess.run([*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:]
    return done.stdout


def guarded(*command, **options):
    return output_of(GUARDED, *command, **options)


def state_of(folder="."):
    """The time of the last change of any kind is in it, and no program can set that back."""
    state = {}
    for path in [Path(folder), *Path(folder).rglob("*")]:
        status = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        state[path] = (content, status.st_mode, status.st_uid, status.st_mtime_ns, status.st_ctime_ns)
    return state


def make_tree(folder):
    for name in ("f", "g", "a/f", "a/b/f", "a/b/g", "b/g"):
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(f"old {name}")
    Path(folder, "link").symlink_to("a/b")
    for path in [Path(folder), *Path(folder).rglob("*")]:
        os.utime(path, (LONG_AGO_SECONDS, LONG_AGO_SECONDS), follow_symlinks=False)


def assert_same_under_guard(*command, make=make_tree):
    """Runs it in two like trees, once guarded, and gives what it printed."""
    make("guarded"), make("real")
    before = state_of("guarded")
    seen = guarded(*command, cwd="guarded")
    assert state_of("guarded") == before
    assert seen.splitlines() == output_of(*command, cwd="real").splitlines()
    return seen
