"""Under the guard a program must see what it would on the real file system, and change nothing there."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BINARY, saved

# It prints how each of a seeded series of operations went, and then the whole tree.
RANDOM_WORK = """
import os, pathlib, random, shutil, sys
chance = random.Random(int(sys.argv[1]))
def name():
    return "/".join(chance.choices(["a", "b", "f", "g", "link"], k=chance.choice([1, 1, 2, 2, 3])))
def write(path, mode):
    with open(path, mode) as file:
        file.write(str(chance.random()))
work = [
    lambda p: write(p, "w"), lambda p: write(p, "a"), lambda p: write(p, "x"), lambda p: write(p, "r+"),
    lambda p: open(p).read(), lambda p: sorted(os.listdir(p)), os.path.lexists, os.path.isdir,
    os.mkdir, os.makedirs, os.remove, os.rmdir, shutil.rmtree, lambda p: os.truncate(p, 2), lambda p: os.chmod(p, 0o750),
    lambda p: os.replace(p, name()), lambda p: shutil.copy2(p, name()), lambda p: os.symlink("f", p),
    lambda p: os.path.relpath(os.path.realpath(p)),
]
for number in range(150):
    path, index = name(), chance.randrange(len(work))
    try:
        print(number, index, path, work[index](path))
    except OSError:
        print(number, index, path, "failed")
for path in sorted(pathlib.Path().rglob("*")):
    print(path, os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_text())
"""


def make_tree(folder):
    for name in ("f", "g", "a/f", "a/b/f", "a/b/g", "b/g"):
        saved(f"{folder}/{name}", f"old {name}")
    Path(folder, "link").symlink_to("a/b")


def state_of(folder):
    paths = Path(folder).rglob("*")
    return {
        path: (path.lstat().st_mode, path.lstat().st_mtime_ns, path.is_file() and path.read_text()) for path in paths
    }


def assert_same_under_guard(*command):
    make_tree("guarded"), make_tree("real")
    Path("scratch/changes").mkdir(parents=True)
    guard = {"LD_PRELOAD": str(BINARY.parent / "file_guard.so"), "PLAN_TRIAL_SCRATCH": os.path.realpath("scratch")}
    before = state_of("guarded")
    seen = subprocess.check_output(command, cwd="guarded", env={**os.environ, **guard}, text=True)
    assert seen.splitlines() == subprocess.check_output(command, cwd="real", text=True).splitlines()
    assert state_of("guarded") == before


@pytest.mark.parametrize("seed", range(20))
def test_random_work_in_python(seed):
    assert_same_under_guard(sys.executable, "-c", RANDOM_WORK, str(seed))


def test_the_tools_of_a_start_script():
    lines = [
        "echo bash itself > f; mkdir -p run/x; cp -r a run/x; cd run; echo new > x/a/f; cat x/a/f ../a/f; cd ..",
        "sed -i s/old/new/ f; echo more | tee -a g; mv b c; rm -rf a/b; ln -sf g link; touch a/f",
        "tar cf saved.tar c; mkdir d; tar xf saved.tar -C d; find . | sort; cat f g link d/c/g",
    ]
    assert_same_under_guard(shutil.which("bash"), "-ec", "\n".join(lines))


def test_a_database():
    program = "import sqlite3; db = sqlite3.connect('a/runs.db'); db.execute('create table t(x)'); db.commit(); print(*db.iterdump())"
    assert_same_under_guard(sys.executable, "-c", program)
