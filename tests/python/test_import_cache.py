"""An import is reused while nothing that it read has changed, and never after."""

import os
import sys
import tempfile
from pathlib import Path

import numpy
import pytest
import safetensors.numpy
from harness import case, run, saved
from warming import warm_python

# The width of its one layer is a sum, with a term for each thing that it reads.
NET = """\
import os, sys
from torch import nn
import parts
try:
    from optional import WIDTH
except ImportError:
    WIDTH = 0

class Net(nn.Conv2d):
    def forward(self, x):
        assert self.training
        return super().forward(x).sum()

def build(more=0):
    print("building", file=sys.stderr)
    width = parts.WIDTH + WIDTH + int(open("width.txt").read()) + int(os.environ.get("NET_WIDTH", 0))
    return Net(1, width + len(os.listdir("classes")) + os.path.exists("wide") + more, 1, bias=False)
"""


def imported(*flags, **environment):
    """The number of weights, and whether the module ran."""
    done = run("import", "net.py:build", "--input", 8, "--output", "net.yaml", *flags, **environment)
    assert "warning: " in done.stderr  # About eval mode, whether or not the module ran.
    return int(done.stdout.split(": ")[1].split()[0]), "building" in done.stderr


@pytest.fixture(autouse=True)
def module(isolated, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PLAN_PYTHON", warm_python())
    saved("net.py", NET)
    saved("parts.py", "WIDTH = 1\n")
    saved("width.txt", "1")
    saved("classes/cat", "")


def test_it_is_reused_past_changes_that_do_not_matter_and_still_guards_its_files():
    assert imported() == (3, True)
    assert len(list(Path("cache/plan").iterdir())) == 1
    saved("parts.py", "WIDTH = 1\n")
    saved("unrelated.py", "")
    assert imported(UNRELATED="1", PWD="/") == (3, False)
    assert "would overwrite" in run("import", "net.py:build", "--input", 8, "--output", "parts.py", status=2).stderr
    assert imported("--no-cache") == (3, True)
    assert imported("--set", "more=2") == (5, True)


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs /dev/shm")
def test_a_file_in_shared_memory_counts_like_any_other():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        width = Path(folder, "width.txt")
        width.write_text("1")
        saved("net.py", NET.replace("width.txt", str(width)))
        assert imported() == (3, True)
        assert imported() == (3, False)
        width.write_text("2")
        assert imported() == (4, True)


def test_each_thing_that_it_read_brings_a_new_import(monkeypatch):
    def edit_keeping_size_and_time():
        before = Path("parts.py").stat()
        saved("parts.py", "WIDTH = 2\n")
        os.utime("parts.py", ns=(before.st_atime_ns, before.st_mtime_ns))

    assert imported() == (3, True)
    changes = [
        edit_keeping_size_and_time,
        lambda: saved("width.txt", "2"),
        lambda: saved("optional.py", "WIDTH = 1\n"),
        lambda: saved("classes/dog", ""),
        lambda: saved("wide", ""),
        lambda: monkeypatch.setenv("NET_WIDTH", "1"),
    ]
    for width, change in enumerate(changes, start=4):
        change()
        assert imported() == (width, True)


@pytest.mark.parametrize("line", ["os.system('true')", "dict(os.environ)"])
def test_it_is_not_kept_if_what_it_read_cannot_be_known(line):
    saved("net.py", NET + line + "\n")
    assert imported() == (3, True)
    assert list(Path("cache/plan").iterdir()) == []


def test_a_file_that_compiled_code_reads_counts_too():
    def weights_with(classes):
        safetensors.numpy.save_file({"w": numpy.zeros(classes)}, "prototypes.safetensors")
        flags = ("--input", 8, "--output", "net.yaml", "--python", sys.executable)  # Only the guard sees such a read.
        return int(run("import", "reads_a_file.py:from_safetensors", *flags).stdout.split(": ")[1].split()[0])

    case("reads_a_file.py")
    assert weights_with(2) == 16 * 28 + 2 * 17
    assert (
        "would overwrite"
        in run(
            "import",
            "reads_a_file.py:from_safetensors",
            "--input",
            8,
            "--output",
            "prototypes.safetensors",
            "--python",
            sys.executable,
            status=2,
        ).stderr
    )
    assert weights_with(5) == 16 * 28 + 5 * 17
