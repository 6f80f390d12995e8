"""Under the guard a program must see what it would on the real file system, and change nothing there."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from guarding import GUARDED, STATIC_WORKER, assert_same_under_guard, guarded, make_tree, output_of, state_of

RANDOM_WORK = Path(__file__).with_name("random_work.py")
SEEDS = range(int(os.environ.get("PLAN_GUARD_SEEDS", 6)))
NOBODY = 65534


def ways_seen_by(guard):
    return "libc,children,direct" if guard == "seccomp" else "libc,children"


@pytest.mark.parametrize("seed", SEEDS)
def test_random_work(guard, seed):
    assert_same_under_guard(sys.executable, "-S", RANDOM_WORK, seed, ways_seen_by(guard), STATIC_WORKER)


@pytest.mark.parametrize("guard", ["landlock"], indirect=True)
@pytest.mark.parametrize("seed", SEEDS)
def test_landlock_refuses_what_gets_past_the_library(guard, seed):
    make_tree("tree")
    before = state_of("tree")
    said = guarded(sys.executable, "-S", RANDOM_WORK, seed, "direct", STATIC_WORKER, cwd="tree")
    assert state_of("tree") == before and "EACCES" in said and "EPERM" in said


@pytest.mark.skipif(os.geteuid() != 0 or not os.path.exists("/usr/bin/python3"), reason="it has to change its user")
@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_random_work_of_a_user_whom_modes_bind(guard, seed):
    with tempfile.TemporaryDirectory() as top:
        os.chmod(top, 0o755)
        program, work, worker = (shutil.copy(path, top) for path in (GUARDED, RANDOM_WORK, STATIC_WORKER))
        command = ["/usr/bin/python3", "-S", work, 1000 + seed, ways_seen_by(guard), worker]
        for tree in ("watched", "real"):
            make_tree(f"{top}/{tree}")
            subprocess.run(["chown", "-R", str(NOBODY), f"{top}/{tree}"], check=True)
        before = state_of(f"{top}/watched")
        seen = output_of(program, *command, cwd=f"{top}/watched", user=NOBODY)
        assert state_of(f"{top}/watched") == before
        assert seen.splitlines() == output_of(*command, cwd=f"{top}/real", user=NOBODY).splitlines()


def test_the_tools_of_a_start_script(guard):
    lines = [
        "echo bash itself > f; mkdir -p run/x; cp -r a run/x; cd run; echo new > x/a/f; cat x/a/f ../a/f; cd ..",
        "sed -i s/old/new/ f; echo more | tee -a g /dev/stderr; mv b c; chmod -R g+w a; rm -rf a/b; ln -sf g link",
        "touch a/f; tar cf saved.tar c; mkdir d; tar xf saved.tar -C d; find . | sort; cat f g link d/c/g",
        "printf '#!/bin/sh\\necho made here' > d/tool; chmod +x d/tool; d/tool; cp /bin/echo d; PATH=d:$PATH env echo 1",
        "mkfifo pipe; echo piped > pipe & cat pipe <(echo substituted); rm pipe; gzip g; zcat g.gz",
    ]
    assert "made here" in assert_same_under_guard(shutil.which("bash"), "-ec", "\n".join(lines))


def test_a_database(guard):
    program = "import sqlite3; db = sqlite3.connect('a/runs.db'); db.execute('create table t(x)'); db.commit(); print(*db.iterdump())"
    assert "CREATE TABLE" in assert_same_under_guard(sys.executable, "-c", program)


def test_processes_share_memory_locks_and_sockets(guard):
    Path("shares.py").write_text("""
import multiprocessing, os, socket
from multiprocessing import shared_memory

def fill(name, queue):
    block = shared_memory.SharedMemory(name)
    block.buf[0] = 7
    queue.put("filled")

if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    block, queue = shared_memory.SharedMemory(create=True, size=1), context.Queue()
    context.Process(target=fill, args=(block.name, queue)).start()
    print(queue.get(), block.buf[0])
    block.unlink()
    with multiprocessing.Manager() as manager:
        print(manager.dict(a=1)["a"])
    os.mkdir("x" * 90)
    server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    server.bind("x" * 90 + "/socket"), server.listen(), client.connect("x" * 90 + "/socket")
    print(os.listdir("x" * 90))
""")
    assert assert_same_under_guard(sys.executable, "../shares.py") == "filled 7\n1\n['socket']\n"


def test_devices_threads_and_job_control_work(guard):
    program = """
import ctypes, mmap, os, pty, signal
print(mmap.mmap(os.open("/dev/zero", os.O_RDWR), 4096)[0])
outer, inner = pty.openpty()
os.write(os.open(os.ttyname(inner), os.O_WRONLY), b"typed"), print(os.read(outer, 5))
if (child := os.fork()) == 0:
    os.kill(os.getpid(), signal.SIGSTOP), os._exit(3)
print(os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])), os.kill(child, signal.SIGCONT), print(os.wait()[1] >> 8)
libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
libc.pthread_create(ctypes.byref(thread), None, libc.read, ctypes.c_long(os.pipe()[0]))
print(libc.pthread_cancel(thread), libc.pthread_join(thread, None))
"""
    assert assert_same_under_guard(sys.executable, "-c", program) == "0\nb'typed'\nTrue\n3\n0 0\n"


def test_a_long_listing_is_whole_while_its_folder_is_emptied(guard):
    def make_crowd(folder):
        Path(folder, "images").mkdir(parents=True)
        for number in range(2000):
            Path(folder, f"images/{number:040}").touch()

    lister = f"{STATIC_WORKER} list" if guard == "seccomp" else "ls -a"
    line = f"touch images/new; {lister} images | cksum; find images -type f -delete; ls -a images"
    assert assert_same_under_guard("sh", "-ec", line, make=make_crowd).endswith("\n.\n..\n")


def test_a_job_that_empties_its_temporary_folder_keeps_its_guard(guard, monkeypatch):
    make_tree("temporary")
    monkeypatch.setenv("TMPDIR", os.path.abspath("temporary"))
    assert guarded("sh", "-ec", 'rm -r "$TMPDIR"/*; echo x > "$TMPDIR"/new; ls "$TMPDIR"') == "new\n"
    assert sorted(os.listdir("temporary")) == ["a", "b", "f", "g", "link"]


def test_a_signal_reaches_only_the_jobs_own_processes(guard):
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as training:
        line = f"kill {training.pid}; kill -- -{training.pid}; sleep 60 & kill $!; wait $!; echo $?"
        said = guarded("bash", "-c", line)
        is_running = training.poll() is None
        training.kill()
    assert is_running and said.endswith("143\n")
