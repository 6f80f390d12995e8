"""A large file that is opened for writing is neither copied nor refused, and reads back as it should."""

import os
import sys
from pathlib import Path

import pytest
from guarding import STATIC_WORKER, guarded, output_of
from harness import GIB, MIB

# It stays within a few blocks of three places, so that its steps overlap.
RANDOM_WORK = """
import mmap, numpy, os, random, shutil, sys, zlib
chance = random.Random(int(sys.argv[1]))
size = os.path.getsize("data")
def place():
    return chance.choice([0, size // 2, size - 300_000]) + chance.randrange(200_000)
def junk():
    return chance.randbytes(chance.choice([1, 100, 5000, 70_000]))
file = open("data", "r+b", buffering=0)
views = [mmap.mmap(file.fileno(), 0), mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)]
def store():
    at, data = place(), junk()
    views[0][at : at + len(data)] = data
def write_by_stream():
    file.seek(place())
    numpy.frombuffer(junk(), "u1").tofile(file)
def map_again():
    views[0].close()
    views[0] = mmap.mmap(file.fileno(), 0)
def in_child():
    at, data = place(), junk()
    if os.fork() == 0:
        os.pwrite(os.open("data", os.O_WRONLY), data, at)
        os._exit(0)
    os.wait()
    map_again()
    return os.pread(file.fileno(), 9, at)
def read_view():
    at = place()
    return views[0][at : at + 70_000]
def read_other_view():
    at = place()
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
        return view[at : at + 70_000]
work = [
    store, write_by_stream, map_again, in_child, read_view, read_other_view, lambda: views[0].flush(),
    lambda: os.pwrite(file.fileno(), junk(), place()), lambda: os.pread(file.fileno(), 90_000, place()),
    lambda: numpy.fromfile("data", "u1", 70_000, offset=place()).tobytes(),
    lambda: open("data", "ab").write(junk()),
]
for step in range(80):
    result = chance.choice(work)()
    print(step, zlib.crc32(result) if isinstance(result, bytes) else result)
views[0].close()
os.truncate("data", 100_000), file.truncate(400_000), os.rename("data", "moved"), shutil.copy("moved", "copy")
print(zlib.crc32(open("copy", "rb").read()))
"""
MOST_WRITTEN_BYTES = 32 * MIB


def make_data(path, size_bytes, filled_bytes=MIB):
    """With bytes at its start, in its middle and at its end."""
    Path(path).parent.mkdir(exist_ok=True)
    with open(path, "wb") as file:
        for start in (0, size_bytes // 2, size_bytes - filled_bytes):
            file.seek(start)
            file.write(bytes(range(1, 252)) * (filled_bytes // 251) + b"e" * (filled_bytes % 251))


def stamp_of(path):
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def with_bytes_kept(program):
    """The program ends by printing how much of the disk its guard has taken."""
    scratch = "os.path.dirname(os.environ['LD_PRELOAD'].split(':')[0])"
    return f"import os\n{program}\nos.system('du -sB1 ' + {scratch} + '/notes | cut -f1')"


@pytest.mark.parametrize("seed", range(int(os.environ.get("PLAN_GUARD_SEEDS", 2))))
def test_random_work(guard, seed):
    for folder in ("guarded", "real"):
        make_data(f"{folder}/data", 100 * MIB + 123)
    before = stamp_of("guarded/data")
    seen = guarded(sys.executable, "-c", RANDOM_WORK, seed, cwd="guarded")
    assert seen.splitlines() == output_of(sys.executable, "-c", RANDOM_WORK, seed, cwd="real").splitlines()
    assert stamp_of("guarded/data") == before


def test_a_memory_map_of_100_gib(guard):
    make_data("data", 100 * GIB, filled_bytes=MOST_WRITTEN_BYTES)
    before = stamp_of("data")
    program = """
import numpy
images = numpy.memmap("data", "u1")
print(images[:3], images[50 << 30], images[-1])
images[1] = images[70 << 30] = 99
images.flush()
again = numpy.memmap("data", "u1", "r")
print(again[:3], again[70 << 30])
"""
    *lines, kept_bytes = guarded(sys.executable, "-c", with_bytes_kept(program)).splitlines()
    assert lines == [f"[1 2 3] 1 {ord('e')}", "[ 1 99  3] 99"]
    assert 0 < int(kept_bytes) < MIB and stamp_of("data") == before


def test_an_lmdb(guard):
    import lmdb

    with lmdb.open("set", map_size=100 * GIB) as made, made.begin(write=True) as change:
        for number in range(80):
            change.put(b"%d" % number, bytes([number]) * MIB)
    before = stamp_of("set/data.mdb"), stamp_of("set/lock.mdb")
    program = """
import lmdb
for writes_through_map in (False, True):
    with lmdb.open("set", map_size=100 << 30, writemap=writes_through_map) as data:
        with data.begin(write=True) as change:
            change.put(b"new %d" % writes_through_map, b"value"), change.delete(b"3")
        with data.begin() as view:
            print(view.get(b"79")[-1], view.get(b"new 0"), view.get(b"3"), view.stat()["entries"])
"""
    *lines, kept_bytes = guarded(sys.executable, "-c", with_bytes_kept(program)).splitlines()
    assert lines == ["79 b'value' None 80", "79 b'value' None 81"]
    assert 0 < int(kept_bytes) < 4 * MIB and (stamp_of("set/data.mdb"), stamp_of("set/lock.mdb")) == before


def test_a_checkpoint_is_renamed_and_a_log_appended_to_without_a_copy(guard):
    make_data("runs/last.pt", 3 * MOST_WRITTEN_BYTES, filled_bytes=MOST_WRITTEN_BYTES)
    line = "mv runs old; mv old/last.pt x; chmod 600 x; cp x y; cmp x y; echo more >> x; tail -c 7 x; cp x z; cmp x z"
    said, kept_bytes = guarded(
        sys.executable, "-c", with_bytes_kept(f"assert os.system('set -e; {line}') == 0")
    ).split()
    assert said == "eemore" and int(kept_bytes) < MIB


@pytest.mark.parametrize("guard", ["seccomp"], indirect=True)
def test_a_static_program_gets_a_whole_copy(guard):
    make_data("data", 100 * MIB)
    said = guarded(
        "sh",
        "-ec",
        f"printf first | dd of=data seek=1 bs=6 conv=notrunc status=none; {STATIC_WORKER} r+ data; head -c 12 data",
    )
    assert said == "staticfirst\x0c"
